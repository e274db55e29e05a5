package main

import (
	"fmt"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/pkg/snowflake"
)

func boundsCommand() *cli.Command {
	return &cli.Command{
		Name:      "bounds",
		Usage:     "Print the least and the greatest ID of a time span, for BETWEEN queries",
		ArgsUsage: "FROM TO",
		Description: `FROM and TO are dates (UTC), RFC 3339 times or Unix ms. Both are included: a date as TO
means the whole of that day.

Examples:
  firn bounds 2026-01-01 2026-01-31
  firn bounds --layout twitter 2026-01-01T09:00:00+01:00 1767258000000`,
		Flags:  append(flags.Layout(), cli.SwitchFlag("json", "print JSON")),
		Action: bounds,
	}
}

func bounds(c *cli.Context) error {
	if c.NArg() != 2 {
		return cli.Usagef("bounds takes two times, as in: firn bounds 2026-01-01 2026-01-31")
	}
	layout := flags.ReadLayout(c)
	from, err := cli.ParseTime(c.Args().Get(0))
	c.Refuse(err)
	to, err := cli.ParseEnd(c.Args().Get(1))
	c.Refuse(err)
	least, greatest, err := layout.Bounds(from, to)
	c.Refuse(err)
	if c.Err() != nil {
		return c.Err()
	}
	if c.Bool("json") {
		return cli.PrintJSON(struct {
			Least    snowflake.ID `json:"least"`
			Greatest snowflake.ID `json:"greatest"`
		}{least, greatest})
	}
	_, err = fmt.Println(least, greatest)
	return err
}
