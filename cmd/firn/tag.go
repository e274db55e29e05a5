package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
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
			Flags: append(storeFlags(),
				valueFlag("start", "1", "the least `NUMBER` to serve"),
				valueFlag("step", "1000", "the least `NUMBER` of values that a node reserves at a time"),
				valueFlag("delta", "1", "the `NUMBER` from one value to the next"),
				valueFlag("remainder", "0", "the `NUMBER` that every value leaves when divided by --delta"),
				switchFlag("strict", "take every request to the store, so that values rise across all nodes"),
			),
			Action: createTag,
		}, {
			Name:  "list",
			Usage: "List the counters",
			Description: `NEXT is the least number that no node has reserved.

Example:
  firn tag list --json`,
			Flags:  append(storeFlags(), switchFlag("json", "print a line of JSON for each tag")),
			Action: listTags,
		}, {
			Name:      "advance",
			Usage:     "Move a counter up",
			ArgsUsage: "NAME",
			Description: `Running nodes first serve what they have reserved already.

Example:
  firn tag advance orders --to 5000000`,
			Flags:  append(storeFlags(), valueFlag("to", "", "the least `NUMBER` to reserve from now on")),
			Action: advanceTag,
		}, importCommand()},
	}
}

// administerTags runs a job on the counters that the flags lead to, unless one of them is wrong.
func administerTags(flags *flagReader, open storeOpener, job func(segment.Source) error) error {
	return administer(flags, open, func(stores *cluster.Stores) error { return job(stores.Catalog()) })
}

func isSpaceTag(name string) bool { return strings.HasPrefix(name, shortcode.CounterPrefix) }

// checkNewTag also minds other cases of the spaces' prefix: tags may not differ only in case, so such
// a tag would take the name of a space's.
func checkNewTag(tag segment.Tag) error {
	if isSpaceTag(strings.ToLower(tag.Name)) {
		return fmt.Errorf("%w tag name %.40q: names that start with %s are kept for code spaces", segment.ErrInvalid, tag.Name, shortcode.CounterPrefix)
	}
	return tag.Validate()
}

func isAboutTag(err error) bool {
	return errors.Is(err, segment.ErrInvalid) || errors.Is(err, segment.ErrUnknownTag) || errors.Is(err, segment.ErrTagExists)
}

func (r *flagReader) tagName(example string) string {
	if r.NArg() != 1 {
		r.refuse(fmt.Errorf("tag %s takes one name, as in: firn tag %[1]s %s", r.Command.Name, example))
	}
	r.refuse(segment.CheckName(r.Args().First()))
	return r.Args().First()
}

func createTag(c *cli.Context) error {
	flags := flagReader{Context: c}
	tag := segment.Tag{
		Name:      flags.tagName("orders"),
		Next:      read(&flags, "start", 1, parseNumber[int64]),
		Step:      read(&flags, "step", 1000, parseNumber[int64]),
		Delta:     read(&flags, "delta", 1, parseNumber[int64]),
		Remainder: read(&flags, "remainder", 0, parseNumber[int64]),
		Strict:    c.Bool("strict"),
	}
	flags.refuse(checkNewTag(tag))
	return administerTags(&flags, storeChoice.open, func(source segment.Source) error {
		if err := askStore(c, func(ctx context.Context) error { return source.CreateTag(ctx, tag) }); err != nil {
			return fmt.Errorf("cannot create tag %s: %w", tag.Name, err)
		}
		_, err := fmt.Fprintf(c.App.Writer, "created tag %s at %d\n", tag.Name, tag.Next)
		return err
	})
}

func advanceTag(c *cli.Context) error {
	flags := flagReader{Context: c}
	name, to := flags.tagName("orders --to 5000000"), read(&flags, "to", -1, parseNumber[int64])
	if to < 0 {
		flags.refuse(errors.New("tag advance needs --to, with the least number to reserve from now on"))
	}
	return administerTags(&flags, storeChoice.openExisting, func(source segment.Source) error {
		if err := askStore(c, func(ctx context.Context) error { return segment.Advance(ctx, source, name, to) }); err != nil {
			return fmt.Errorf("cannot advance tag %s: %w", name, err)
		}
		_, err := fmt.Fprintf(c.App.Writer, "tag %s is at %d\n", name, to)
		return err
	})
}

func listTags(c *cli.Context) error {
	return administerTags(&flagReader{Context: c}, storeChoice.openExisting, func(source segment.Source) error {
		tags, unread, err := readTags(c, source)
		switch {
		case err != nil:
			return err
		case len(tags)+unread == 0:
			printNote(c, "there are no tags; make one with firn tag create NAME")
		case c.Bool("json"):
			err = writeTagsJSON(c.App.Writer, tags)
		default:
			err = writeTagsTable(c.App.Writer, tags)
		}
		if err == nil && unread > 0 {
			err = fmt.Errorf("%d of %d tags cannot be read", unread, len(tags)+unread)
		}
		return err
	})
}

// readTags goes on past a tag that cannot be read, as long as the store answers.
func readTags(c *cli.Context, source segment.Source) (tags []segment.Tag, unread int, err error) {
	var names []string
	list := func(ctx context.Context) (err error) {
		names, err = source.TagNames(ctx)
		return err
	}
	if err := askStore(c, list); err != nil {
		return nil, 0, err
	}
	for _, name := range slices.Sorted(slices.Values(slices.DeleteFunc(names, isSpaceTag))) {
		var tag segment.Tag
		failure := askStore(c, func(ctx context.Context) (err error) {
			tag, err = segment.Read(ctx, source, name)
			return err
		})
		if failure == nil {
			tags = append(tags, tag)
			continue
		}
		if err := askStore(c, list); err != nil {
			return nil, 0, err
		}
		unread++
		printNote(c, fmt.Sprintf("tag %q: %v", name, failure))
	}
	return tags, unread, nil
}

func writeTagsTable(out io.Writer, tags []segment.Tag) error {
	table := newTable(out)
	table.row("TAG", "NEXT", "STEP", "DELTA", "REMAINDER", "STRICT")
	for _, t := range tags {
		table.row(t.Name, fmt.Sprint(t.Next), fmt.Sprint(t.Step), fmt.Sprint(t.Delta), fmt.Sprint(t.Remainder), fmt.Sprint(t.Strict))
	}
	return table.Flush()
}

func writeTagsJSON(out io.Writer, tags []segment.Tag) error {
	type record struct {
		Name      string `json:"tag"`
		Next      int64  `json:"next,string"`
		Step      int64  `json:"step"`
		Delta     int64  `json:"delta"`
		Remainder int64  `json:"remainder"`
		Strict    bool   `json:"strict"`
	}
	encoder := json.NewEncoder(out)
	for _, tag := range tags {
		if err := encoder.Encode(record(tag)); err != nil {
			return err
		}
	}
	return nil
}
