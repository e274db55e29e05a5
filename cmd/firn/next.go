package main

import (
	"bytes"
	"fmt"
	"net/url"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/cmd/firn/internal/idlist"
)

const maxCount = 100_000

func nextCommand() *cli.Command {
	return &cli.Command{
		Name:  "next",
		Usage: "Fetch IDs from a node",
		Description: `Prints one ID a line, in rising order.

Examples:
  firn next
  firn next --count 1000 --url http://10.0.0.5:8080`,
		Flags:  []cli.Flag{valueFlag("count", "1", "the `NUMBER` of IDs, up to 100000"), urlFlag()},
		Action: next,
	}
}

func next(c *cli.Context) error {
	flags := flagReader{Context: c}
	node, count := flags.remote(), read(&flags, "count", 1, parseNumber)
	if count < 1 || count > maxCount {
		flags.refuse(fmt.Errorf("--count %d: want 1 to %d", count, maxCount))
	}
	if flags.err != nil {
		return flags.err
	}
	body, err := node.get(c.Context, "ids", url.Values{"count": {strconv.Itoa(count)}})
	if err != nil {
		return err
	}
	// A script must never take another server's page for an ID.
	for _, err := range idlist.Read("the answer", bytes.NewReader(body)) {
		if err != nil {
			return node.notANode(string(body))
		}
		count--
	}
	if count != 0 {
		return node.notANode(string(body))
	}
	_, err = c.App.Writer.Write(body)
	return err
}
