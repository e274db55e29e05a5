package main

import (
	"fmt"
	"os"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/server"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "Make bearer tokens",
		Description: `Example:
  firn token new web >> tokens`,
		Subcommands: []*cli.Command{{
			Name:      "new",
			Usage:     "Print a line for --tokens-file to stdout, and the token's secret to stderr",
			ArgsUsage: "NAME",
			Description: `The line holds only a hash, so the secret cannot be shown again. Nodes read the file again at SIGHUP.

Examples:
  firn token new admin >> tokens
  firn token new shop --scope ids --scope seq:orders >> tokens`,
			Flags:  []cli.Flag{cli.ListFlag("scope", "everything", "a `SCOPE` that the token may use")},
			Action: newToken,
		}},
	}
}

func newToken(c *cli.Context) error {
	if c.NArg() != 1 {
		return cli.Usagef("token new takes one name, as in: firn token new web --scope ids")
	}
	line, secret, err := server.NewToken(c.Args().First(), c.StringSlice("scope"))
	if err != nil {
		return cli.Usagef("%w", err)
	}
	if _, err := fmt.Println(line); err != nil {
		return err
	}
	// Nothing else goes to stderr, so that 2>FILE makes a file for --token-file.
	_, err = fmt.Fprintln(os.Stderr, secret)
	return err
}
