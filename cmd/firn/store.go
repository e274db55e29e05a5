package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
)

func storeCommand() *cli.Command {
	return &cli.Command{
		Name:  "store",
		Usage: "Look after the stores through failovers, restores and moves",
		Description: `These go straight to the store, so give the store flags of the nodes.

Examples:
  firn store status
  firn store recover --zk zk1:2181`,
		Subcommands: []*cli.Command{{
			Name:  "status",
			Usage: "Show what each store holds, its durability settings and its fence",
			Description: `It changes nothing, and exits 0 if it could read the stores, fenced or not.

Example:
  firn store status --json`,
			Flags:  append(flags.Stores(), cli.SwitchFlag("json", "print a line of JSON for each store")),
			Action: showStores,
		}, {
			Name:  "recover",
			Usage: "Move every counter past what a store has lost, and lift its fence",
			Description: `Without --yes it prints the plan and changes nothing. It works on the stores that are fenced, or
on all if none is, as after a restore that nothing noticed. Start the nodes first, so that they sign.

Examples:
  firn store recover
  firn store recover --yes
  firn store recover --gap 50000000 --yes`,
			Flags: append(flags.Stores(),
				cli.ValueFlag("gap", "a margin, from what the nodes report", "the `NUMBER` of values that every counter and code space skips"),
				cli.SwitchFlag("yes", "carry the plan out"),
				flags.FailoverGrace(),
			),
			Action: recoverStores,
		}, {
			Name:      "export",
			Usage:     "Write everything in the stores to a file, as a backup",
			ArgsUsage: "FILE",
			Description: `Nodes may be running. The file has the secret keys of the code spaces, so only its owner may read it.
A FILE of - is stdout.

Examples:
  firn store export firn.export
  firn store export - --zk zk1:2181 | gzip > firn.export.gz`,
			Flags:  flags.Stores(),
			Action: exportStores,
		}, {
			Name:      "import",
			Usage:     "Fill an empty store from an export, and leave it fenced",
			ArgsUsage: "FILE",
			Description: `The store may be of any kind. A backup is behind, so start the nodes afterwards, and then run
firn store recover. If the import is interrupted, run it again. A FILE of - is stdin.

Examples:
  firn store import firn.export --db postgres://firn@db/firn
  gunzip < firn.export.gz | firn store import - --zk zk1:2181`,
			Flags:  flags.Stores(),
			Action: func(c *cli.Context) error { return admin.Import(c, readExportPath(c)) },
		}, {
			Name:  "move",
			Usage: "Fence the stores for good, copy them to new ones, and open those",
			Description: `The store flags name the old stores, and the --to- flags all that the nodes will have from now on.
Running nodes serve IDs and little else until you restart them with the new flags. If the move is
interrupted, run it again.

Examples:
  FIRN_TO_DB=postgres://firn:password@db/firn firn store move
  firn store move --zk zk1:2181 --to-db redis://cache:6379/0
  firn store move --zk zk1:2181 --db mysql://firn@old/firn --to-zk zk1:2181 --to-db mysql://firn@new/firn`,
			Flags: slices.Concat(flags.Stores(), flags.ZooKeeper("to-"), flags.Database("to-db", "the `URL` of the new database"),
				[]cli.Flag{flags.FailoverGrace()}),
			Action: moveStores,
		}},
	}
}

func showStores(c *cli.Context) error {
	return admin.Run(c, func(stores *cluster.Stores) error {
		statuses, err := stores.Status(c.Context)
		return cmp.Or(advice.ForStore(err), report.Stores(statuses, c.Bool("json")))
	})
}

func recoverStores(c *cli.Context) error {
	config := cluster.RecoverConfig{Gap: cli.Read(c, "gap", nil, parseGap), Grace: flags.ReadFailoverGrace(c)}
	return admin.Run(c, func(stores *cluster.Stores) error { return admin.Recover(c.Context, stores, config, c.Bool("yes")) })
}

func parseGap(text string) (*int64, error) {
	gap, err := cli.ParseNumber[int64](text)
	if err == nil && gap < 0 {
		err = fmt.Errorf("%d is negative: want the number of values to skip", gap)
	}
	return &gap, err
}

func exportStores(c *cli.Context) error {
	path := readExportPath(c)
	c.Refuse(admin.CheckExportPath(path, flags.SQLitePath(flags.ReadStores(c).Database)))
	return admin.Run(c, func(stores *cluster.Stores) error { return admin.Export(c.Context, stores, path) })
}

func readExportPath(c *cli.Context) string {
	if c.NArg() != 1 || c.Args().First() == "" {
		c.Refuse(fmt.Errorf("store %s takes one file, or -, as in: firn store %[1]s firn.export", c.Command.Name))
	}
	if strings.Contains(c.Args().First(), "://") { // a URL may hold a password, so the error leaves it out
		c.Refuse(fmt.Errorf("store %s takes a file, and not a URL: name the store with --db, or use firn store move", c.Command.Name))
	}
	return c.Args().First()
}

func moveStores(c *cli.Context) error {
	to := cluster.Config{ZooKeeper: flags.ReadZooKeeper(c, "to-")}
	to.Database, to.DatabaseTLS = flags.ReadDatabaseAndTLS(c, "to-db")
	if !c.IsSet("to-zk") && !c.IsSet("to-db") {
		c.Refuse(errors.New("store move needs --to-zk, --to-db or both, with the stores that the nodes will have"))
	}
	grace := flags.ReadFailoverGrace(c)
	return admin.Run(c, func(from *cluster.Stores) error { return admin.Move(c.Context, from, to, grace) })
}
