package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/cmd/firn/internal/idlist"
)

func columnFlag() cli.Flag {
	return valueFlag("column", "the only one, or id", "the `COLUMN` with the IDs: a header's name, a number from 1, or a JSON key")
}

func (r *flagReader) column() idlist.Column {
	return read(r, "column", idlist.Column{}, idlist.ParseColumn)
}

// printNote tells the user how a list was read.
func printNote(c *cli.Context, message string) {
	fmt.Fprintln(c.App.ErrWriter, "firn:", printable(message))
}
