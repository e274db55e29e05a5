package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
)

func tagCommand() *cli.Command {
	return &cli.Command{
		Name:  "tag",
		Usage: "Create, list, advance and import counters",
		Description: `These go straight to the store, so give the store flags of the nodes.

Examples:
  firn tag create orders
  firn tag list --zk zk1:2181`,
		Subcommands: []*cli.Command{{
			Name:      "create",
			Usage:     "Create a counter, which nodes serve at once as /seq/NAME",
			ArgsUsage: "NAME",
			Description: `Examples:
  firn tag create orders --start 10000
  firn tag create users --delta 2 --remainder 1`,
			Flags: append(flags.Stores(),
				cli.ValueFlag("start", "1", "the least `NUMBER` to serve"),
				cli.ValueFlag("step", "1000", "the least `NUMBER` of values that a node reserves at a time"),
				cli.ValueFlag("delta", "1", "the `NUMBER` from one value to the next"),
				cli.ValueFlag("remainder", "0", "the `NUMBER` that every value leaves when divided by --delta"),
				cli.SwitchFlag("strict", "take every request to the store, so that values rise across all nodes"),
			),
			Action: createTag,
		}, {
			Name:  "list",
			Usage: "List the counters",
			Description: `NEXT is the least number that no node has reserved. A warning follows for each row that firn cannot
serve, or would serve differently from Leaf.

Example:
  firn tag list --json`,
			Flags:  append(flags.Stores(), cli.SwitchFlag("json", "print a line of JSON for each tag")),
			Action: listTags,
		}, {
			Name:      "advance",
			Usage:     "Move a counter up",
			ArgsUsage: "NAME",
			Description: `Running nodes first serve what they have reserved already.

Example:
  firn tag advance orders --to 5000000`,
			Flags:  append(flags.Stores(), cli.ValueFlag("to", "", "the least `NUMBER` to reserve from now on")),
			Action: advanceTag,
		}, {
			Name:  "import",
			Usage: "Create or advance a counter for each row of Tinyid's tiny_id_info",
			Description: `Each tag goes to max_id + 1 + the gap, and never down, so the command can be repeated.
Run it for each of Tinyid's databases.

Example:
  FIRN_FROM=mysql://tinyid:password@db/tinyid firn tag import --gap 1000000 --zk zk1:2181`,
			Flags: append(flags.Stores(),
				cli.ValueFlag("from", "", "the `URL` of Tinyid's database, which is only read"),
				cli.ValueFlag("gap", "0", "the `NUMBER` to skip, as room for a Tinyid that is still running"),
				cli.ValueFlag("tokens-to", "", "a tokens `FILE` to add the tokens of tiny_id_token to, for --tokens-file"),
				cli.SwitchFlag("json", "print a line of JSON for each row"),
			),
			Action: importTags,
		}},
	}
}

func readTagName(c *cli.Context, example string) string {
	if c.NArg() != 1 {
		c.Refuse(fmt.Errorf("tag %s takes one name, as in: firn tag %[1]s %s", c.Command.Name, example))
	}
	c.Refuse(segment.CheckName(c.Args().First()))
	return c.Args().First()
}

func createTag(c *cli.Context) error {
	tag := segment.Tag{
		Name:      readTagName(c, "orders"),
		Next:      cli.Read(c, "start", 1, cli.ParseNumber[int64]),
		Step:      cli.Read(c, "step", 1000, cli.ParseNumber[int64]),
		Delta:     cli.Read(c, "delta", 1, cli.ParseNumber[int64]),
		Remainder: cli.Read(c, "remainder", 0, cli.ParseNumber[int64]),
		Strict:    c.Bool("strict"),
	}
	c.Refuse(admin.CheckNewTag(tag))
	return admin.RunOrCreate(c, func(stores *cluster.Stores) error {
		if err := admin.Call(c.Context, func(ctx context.Context) error { return stores.Catalog().CreateTag(ctx, tag) }); err != nil {
			return fmt.Errorf("cannot create tag %s: %w", tag.Name, err)
		}
		_, err := fmt.Printf("created tag %s at %d\n", tag.Name, tag.Next)
		admin.WarnOfDottedClashes(c.Context, stores.Catalog(), tag.Name)
		return err
	})
}

func advanceTag(c *cli.Context) error {
	name, to := readTagName(c, "orders --to 5000000"), cli.Read(c, "to", -1, cli.ParseNumber[int64])
	if to < 0 {
		c.Refuse(errors.New("tag advance needs --to, with the least number to reserve from now on"))
	}
	return admin.Run(c, func(stores *cluster.Stores) error {
		if err := admin.Call(c.Context, func(ctx context.Context) error { return segment.Advance(ctx, stores.Catalog(), name, to) }); err != nil {
			return fmt.Errorf("cannot advance tag %s: %w", name, err)
		}
		_, err := fmt.Printf("tag %s is at %d\n", name, to)
		return err
	})
}

func listTags(c *cli.Context) error {
	return admin.Run(c, func(stores *cluster.Stores) error {
		tags, unread, err := admin.ReadTags(c.Context, stores.Catalog())
		switch {
		case err != nil:
			return err
		case len(tags) == 0:
			cli.Note("there are no tags; make one with firn tag create NAME")
			return nil
		}
		if err := report.Tags(tags, c.Bool("json")); err != nil || unread == 0 {
			return err
		}
		return fmt.Errorf("%d of %d tags cannot be read", unread, len(tags))
	})
}

func importTags(c *cli.Context) error {
	from, gap := flags.ReadDatabase(c, "from"), cli.Read(c, "gap", 0, cli.ParseNumber[int64])
	if from == "" || strings.HasPrefix(from, "redis") {
		c.Refuse(errors.New("tag import needs --from, with the URL of the SQL database that has tiny_id_info"))
	}
	if gap < 0 {
		c.Refuse(fmt.Errorf("--gap %d: want 0 or more", gap))
	}
	tokensFile := cli.Read(c, "tokens-to", "", func(path string) (string, error) { return path, nil })
	if flags.ReadStores(c); c.Err() != nil {
		return c.Err()
	}
	tinyid, err := admin.ReadTinyid(c.Context, from, tokensFile != "")
	if err != nil {
		return err
	}
	if len(tinyid.Rows) == 0 {
		cli.Note("tiny_id_info has no rows")
		return nil
	}
	return admin.RunOrCreate(c, func(stores *cluster.Stores) error {
		return tinyid.Import(c.Context, stores.Catalog(), gap, tokensFile, c.Bool("json"))
	})
}
