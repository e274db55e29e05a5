package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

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
		Flags:  append(layoutFlags(), switchFlag("json", "print JSON")),
		Action: bounds,
	}
}

func bounds(c *cli.Context) error {
	if c.NArg() != 2 {
		return usagef("bounds takes two times, as in: firn bounds 2026-01-01 2026-01-31")
	}
	flags := flagReader{Context: c}
	layout := flags.layout()
	from, err := parseTime(c.Args().Get(0))
	flags.refuse(err)
	to, err := parseEnd(c.Args().Get(1))
	flags.refuse(err)
	least, greatest, err := layout.Bounds(from, to)
	flags.refuse(err)
	if flags.err != nil {
		return flags.err
	}
	if c.Bool("json") {
		return json.NewEncoder(c.App.Writer).Encode(struct {
			Least    snowflake.ID `json:"least"`
			Greatest snowflake.ID `json:"greatest"`
		}{least, greatest})
	}
	_, err = fmt.Fprintln(c.App.Writer, least, greatest)
	return err
}

// parseEnd is parseTime, but takes a date for its last millisecond.
func parseEnd(text string) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, 1).Add(-time.Millisecond), nil
	}
	return parseTime(text)
}
