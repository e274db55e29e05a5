package main

import (
	"bufio"
	"cmp"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/cmd/firn/internal/verify"
	"github.com/firn-id/firn/pkg/snowflake"
)

func decodeCommand() *cli.Command {
	return &cli.Command{
		Name:      "decode",
		Usage:     "Show the time, worker and sequence of IDs, offline",
		ArgsUsage: "[ID...]",
		Description: `Without arguments, reads stdin: one ID a line, a CSV or TSV table, what psql or mysql
prints, or JSON. Times are in UTC.

Examples:
  firn decode 924365445136396295
  firn decode --layout twitter --json 1541815603606036480
  firn next --count 3 | firn decode
  firn decode --column order_id < orders.csv`,
		Flags:  append(flags.Layout(), columnFlag(), cli.SwitchFlag("json", "print a line of JSON for each ID")),
		Action: decode,
	}
}

func decode(c *cli.Context) error {
	layout, selector := flags.ReadLayout(c), readColumn(c)
	if c.Err() != nil {
		return c.Err()
	}
	out := bufio.NewWriter(os.Stdout)
	asJSON := c.Bool("json")
	write := func(id snowflake.ID, _ int64) error { return report.Decoded(out, id, layout, asJSON) }
	if c.NArg() == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return cli.Usagef("decode needs IDs, as arguments or piped in: firn next | firn decode")
	} else if c.NArg() == 0 || (c.NArg() == 1 && c.Args().First() == "-") {
		err := verify.ReadIDs("stdin", flushingReader{os.Stdin, out}, column.Options{Column: selector, Note: cli.Note}, write)
		return cmp.Or(out.Flush(), err)
	}
	for _, arg := range c.Args().Slice() {
		id, err := parseID(arg)
		if err == nil {
			err = write(id, 0)
		}
		if err != nil {
			return cmp.Or(out.Flush(), err)
		}
	}
	return out.Flush()
}

// parseID reads an ID from the command line, where it may have been pasted from a spreadsheet.
func parseID(text string) (snowflake.ID, error) { return verify.ParseID(column.Unwrap(text)) }

// flushingReader flushes before it may block, so that a slow stream is decoded as it arrives.
type flushingReader struct {
	in  io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}

func columnFlag() cli.Flag {
	return cli.ValueFlag("column", "the only one, or id", "the `COLUMN` with the IDs: a header's name, a number from 1, a JSON key, or all")
}

func readColumn(c *cli.Context) column.Selector {
	return cli.Read(c, "column", column.Selector{}, column.ParseSelector)
}
