package main

import (
	"fmt"
	"os"
	"strconv"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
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
		Flags:  append(flags.Client(), cli.ValueFlag("count", "1", "the `NUMBER` of IDs")),
		Action: next,
	}
}

func next(c *cli.Context) error {
	count := cli.Read(c, "count", 1, cli.ParseNumber[int64])
	if count < 1 {
		c.Refuse(fmt.Errorf("--count %d: want 1 or more", count))
	}
	nodes := flags.NewClient(c, flags.ReadClient(c))
	if c.Err() != nil {
		return c.Err()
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
			return advice.ForClient(err)
		}
		for _, id := range ids {
			text = append(strconv.AppendInt(text, int64(id), 10), '\n')
		}
		if _, err := os.Stdout.Write(text); err != nil {
			return err
		}
	}
	return nil
}
