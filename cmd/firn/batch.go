package main

import (
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/daemon"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
)

// batchCommands are those of firn code that work on many codes at once.
func batchCommands() []*cli.Command {
	return []*cli.Command{{
		Name:      "issue",
		Usage:     "Issue codes, and print them one a line",
		ArgsUsage: "SPACE",
		Description: `If it is interrupted, every code that it made is in the batch.

Examples:
  firn code issue coupons --count 100000 --batch spring > spring.txt
  firn code issue vouchers --count 500 --batch fair --value 10% --ttl 720h`,
		Flags: append(flags.Stores(),
			cli.ValueFlag("count", "", "the `NUMBER` of codes, up to 10 million"),
			cli.ValueFlag("batch", "", "the `NAME` by which to export and revoke them; one that exists is added to"),
			cli.ValueFlag("value", "", "the `TEXT` that each code of a stored space has"),
			cli.ValueFlag("ttl", "for good", "the `DURATION` after which codes of a stored space expire"),
			blocklistFlag(),
		),
		Action: issueCodes,
	}, {
		Name:      "export",
		Usage:     "Print a space's codes with their states, as CSV",
		ArgsUsage: "SPACE",
		Description: `Example:
  firn code export coupons --batch spring > spring.csv`,
		Flags: append(flags.Stores(),
			cli.ValueFlag("batch", "all codes", "the `NAME` of the batch to print"),
			cli.SwitchFlag("json", "print a line of JSON for each code, with its text unchanged"),
		),
		Action: exportCodes,
	}, {
		Name:      "revoke",
		Usage:     "Revoke a batch, or the codes in a file",
		ArgsUsage: "SPACE [FILE]",
		Description: `It cannot be undone. Redeemed codes stay redeemed. The file, or - for stdin, holds one code a
line or a table, such as an export.

Examples:
  firn code revoke coupons --batch spring
  firn code revoke coupons leaked.csv`,
		Flags: append(flags.Stores(),
			cli.ValueFlag("batch", "", "the `NAME` of the batch to revoke"),
			cli.ValueFlag("column", "the only one, or code", "the `COLUMN` with the codes: a header's name, a number from 1, a JSON key, or all"),
		),
		Action: revokeCodes,
	}}
}

func readSpaceName(c *cli.Context, mostArgs int, example string) string {
	if c.NArg() < 1 || c.NArg() > mostArgs {
		c.Refuse(fmt.Errorf("code %s takes the name of one space, as in: firn code %[1]s %s", c.Command.Name, example))
	}
	c.Refuse(shortcode.CheckName(c.Args().First()))
	return c.Args().First()
}

func issueCodes(c *cli.Context) error {
	space := readSpaceName(c, 1, "coupons --count 1000")
	order := cluster.CodeOrder{
		Count: cli.Read(c, "count", 0, cli.ParseNumber[int64]),
		Batch: cli.Read(c, "batch", "", cli.ParseText),
		Value: []byte(cli.Read(c, "value", "", cli.ParseText)),
		TTL:   cli.Read(c, "ttl", 0, cli.ParseDuration),
	}
	switch {
	case order.Count < 1 || order.Count > cluster.MaxCodes:
		c.Refuse(fmt.Errorf("code issue needs --count, from 1 to %d", cluster.MaxCodes))
	case !utf8.Valid(order.Value):
		c.Refuse(errors.New("--value: want UTF-8"))
	case c.IsSet("ttl") && order.TTL == 0:
		c.Refuse(errors.New("--ttl: want 1ms or more, or leave it out for codes that do not expire"))
	}
	blocklist := cli.Read(c, "blocklist", daemon.Blocklist{}, daemon.LoadBlocklist)
	return admin.RunOnCodes(c, space, blocklist.All(), cli.NewProgressBarBesideOutput(), func(codes admin.Codes) error { return codes.Issue(c.Context, order) })
}

func exportCodes(c *cli.Context) error {
	space, batch := readSpaceName(c, 1, "coupons"), cli.Read(c, "batch", "", cli.ParseText)
	return admin.RunOnCodes(c, space, nil, cli.NewProgressBarBesideOutput(), func(codes admin.Codes) error {
		return codes.Export(c.Context, batch, c.Bool("json"))
	})
}

func revokeCodes(c *cli.Context) error {
	space, batch := readSpaceName(c, 2, "coupons --batch spring"), cli.Read(c, "batch", "", cli.ParseText)
	path, selector := c.Args().Get(1), readColumn(c)
	if (batch == "") == (path == "") {
		c.Refuse(errors.New("code revoke needs either --batch NAME or a file of codes"))
	}
	return admin.RunOnCodes(c, space, nil, cli.NewProgressBar(), func(codes admin.Codes) error {
		switch path {
		case "":
			return codes.RevokeBatch(c.Context, batch)
		case "-":
			return codes.RevokeList(c.Context, "stdin", os.Stdin, selector)
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return codes.RevokeList(c.Context, path, file, selector)
	})
}
