package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/idlist"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server"
)

func decodeCommand() *cli.Command {
	return &cli.Command{
		Name:      "decode",
		Usage:     "Show the time, worker and sequence of IDs, offline",
		ArgsUsage: "[ID...]",
		Description: `Without arguments, reads stdin: one ID a line, a CSV or TSV table, or firn's JSON.
Times are in UTC.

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
	layout, column := flags.ReadLayout(c), readColumn(c)
	if c.Err() != nil {
		return c.Err()
	}
	out := bufio.NewWriter(os.Stdout)
	ids := idlist.Args(c.Args().Slice())
	if c.NArg() == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return cli.Usagef("decode needs IDs, as arguments or piped in: firn next | firn decode")
	} else if c.NArg() == 0 || (c.NArg() == 1 && c.Args().First() == "-") {
		options := idlist.Options{Column: column, Note: cli.Note}
		ids = idlist.ReadSaved("stdin", flushingReader{os.Stdin, out}, options)
	}
	write := writeDecodedText
	if c.Bool("json") {
		write = writeDecodedJSON
	}
	for entry, err := range ids {
		if err == nil {
			if err = write(out, layout, entry.ID); entry.Line > 0 && errors.Is(err, snowflake.ErrInvalidID) {
				err = fmt.Errorf("stdin, line %d: %w", entry.Line, err)
			}
		}
		if err != nil {
			return cmp.Or(out.Flush(), err)
		}
	}
	return out.Flush()
}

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

func writeDecodedJSON(out io.Writer, layout snowflake.Layout, id snowflake.ID) error {
	decoded, err := server.Decode(layout, id)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(decoded)
}

func writeDecodedText(out io.Writer, layout snowflake.Layout, id snowflake.ID) error {
	parts, err := layout.Decode(id)
	if err != nil {
		return err
	}
	datacenter := ""
	if layout.Datacenters() > 1 {
		datacenter = fmt.Sprintf(" datacenter=%d", parts.Datacenter)
	}
	_, err = fmt.Fprintf(out, "%s %s%s worker=%d sequence=%d\n", id, parts.Time.Format(cli.TimeFormat), datacenter, parts.Worker, parts.Sequence)
	return err
}

func columnFlag() cli.Flag {
	return cli.ValueFlag("column", "the only one, or id", "the `COLUMN` with the IDs: a header's name, a number from 1, or a JSON key")
}

func readColumn(c *cli.Context) idlist.Column {
	return cli.Read(c, "column", idlist.Column{}, idlist.ParseColumn)
}
