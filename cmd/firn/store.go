package main

import "github.com/urfave/cli/v2"

func storeCommand() *cli.Command {
	return &cli.Command{
		Name:  "store",
		Usage: "Look after the stores through failovers, restores and moves",
		Description: `These go straight to the store, so give the store flags of the nodes.

Examples:
  firn store status
  firn store recover --zk zk1:2181`,
		Subcommands: []*cli.Command{
			storeStatusCommand(),
			storeRecoverCommand(),
			storeExportCommand(),
			storeImportCommand(),
			storeMoveCommand(),
		},
	}
}
