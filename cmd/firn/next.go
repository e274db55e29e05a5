package main

import (
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/snowflake"
)

// nextBatchCount is how many IDs are in memory at once.
const nextBatchCount = 100_000

func nextCommand() *cli.Command {
	return &cli.Command{
		Name:  "next",
		Usage: "Fetch IDs from a node",
		Description: `Prints one ID a line. It asks the first node that works; the IDs of one node rise.

Examples:
  firn next
  firn next --count 1000000 --url http://10.0.0.5:8080 --url http://10.0.0.6:8080`,
		Flags:  append(remoteFlags(), valueFlag("count", "1", "the `NUMBER` of IDs")),
		Action: next,
	}
}

func next(c *cli.Context) error {
	flags := flagReader{Context: c}
	count := read(&flags, "count", 1, parseNumber[int64])
	if count < 1 {
		flags.refuse(fmt.Errorf("--count %d: want 1 or more", count))
	}
	nodes := flags.client(flags.remote())
	if flags.err != nil {
		return flags.err
	}
	defer nodes.Close()

	ids := make([]snowflake.ID, min(count, nextBatchCount))
	var text []byte
	for left := count; left > 0; left -= int64(len(ids)) {
		ids, text = ids[:min(left, nextBatchCount)], text[:0]
		if err := nodes.Fill(c.Context, ids); err != nil {
			if left < count {
				err = fmt.Errorf("after %d of %d IDs: %w", count-left, count, err)
			}
			return withAdvice(err)
		}
		for _, id := range ids {
			text = append(strconv.AppendInt(text, int64(id), 10), '\n')
		}
		if _, err := c.App.Writer.Write(text); err != nil {
			return err
		}
	}
	return nil
}
