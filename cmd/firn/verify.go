package main

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/term"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/cmd/firn/internal/verify"
)

const defaultLimit = 100

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "Find duplicates in lists of IDs, offline",
		ArgsUsage: "[FILE...]",
		Description: `Searches all the files as one list; - or no file means stdin. A file holds one ID a line, a
CSV or TSV table, what psql or mysql prints, or JSON. Exits 1 if an ID is repeated, and says
where it stood.

Examples:
  firn verify node1.txt node2.txt
  firn verify --column order_id orders.csv
  firn next --count 100000 | firn verify`,
		Flags: append(flags.Layout(), columnFlag(),
			cli.ValueFlag("limit", fmt.Sprint(defaultLimit), "list at most `N` duplicates, or all"),
			cli.SwitchFlag("json", "print the result as JSON")),
		Action: findDuplicates,
	}
}

func findDuplicates(c *cli.Context) error {
	layout, selector := flags.ReadLayout(c), readColumn(c)
	limit := cli.Read(c, "limit", defaultLimit, parseLimit)
	if c.Err() != nil {
		return c.Err()
	}
	paths := c.Args().Slice()
	if len(paths) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return cli.Usagef("verify needs IDs, in files or piped in: firn verify ids.txt")
	} else if len(paths) == 0 {
		paths = []string{"-"}
	}
	result, err := verify.Files(paths, selector, verify.Limits{Duplicates: limit, Places: max(limit, defaultLimit)})
	if err != nil {
		return err
	}
	return report.Duplicates(result, layout, c.Bool("json"))
}

func parseLimit(text string) (int, error) {
	if text == "all" {
		return math.MaxInt, nil
	}
	limit, err := cli.ParseNumber[int](text)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("%.40q is not a limit: want a number from 0, or all", text)
	}
	return limit, nil
}
