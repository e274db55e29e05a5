package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

const (
	defaultStep = 1000
	// defaultKeyedStep is small, as it only sets how far keys skip after a loss.
	defaultKeyedStep = 100
	maxKeep          = 100 * 365 * 24 * time.Hour
)

func tagCommand() *cli.Command {
	return &cli.Command{
		Name:  "tag",
		Usage: "Manage counters and business numbers",
		Description: `These go straight to the store, so give the store flags of the nodes.

Examples:
  firn tag create orders
  firn tag list --zk zk1:2181`,
		Subcommands: []*cli.Command{{
			Name:      "create",
			Usage:     "Create a counter, which nodes serve at once as /seq/NAME",
			ArgsUsage: "NAME",
			Description: `A format is text with one of {n}, {n:6} (padded with zeros) and {scrambled:8} (in a secret order),
and any of {key}, {yyyy}, {yy}, {mm} and {dd}. Only the step can be changed later.

Examples:
  firn tag create tickets --start 10000
  firn tag create users --delta 2 --remainder 1
  firn tag create orders --format 'ORD-{yyyy}{mm}{dd}-{n:6}' --reset daily --tz Asia/Shanghai
  firn tag create invoices --keyed --format '{key}/{yyyy}/{n:5}' --reset yearly --tz Europe/Berlin`,
			Flags: append(flags.Stores(),
				cli.ValueFlag("start", "1", "the least `NUMBER` to serve"),
				cli.ValueFlag("step", "1000, or 100 with --keyed", "the least `NUMBER` of values that a node reserves at a time"),
				cli.ValueFlag("delta", "1", "the `NUMBER` from one value to the next"),
				cli.ValueFlag("remainder", "0", "the `NUMBER` that every value leaves when divided by --delta"),
				cli.SwitchFlag("strict", "take every request to the store, so that values rise across all nodes"),
				cli.ValueFlag("format", "{n}", "the `TEXT` of each number"),
				cli.ValueFlag("reset", "never", "the `PERIOD` after which numbers start again: daily, monthly or yearly"),
				cli.ValueFlag("tz", "UTC", "the time `ZONE` of dates and resets, such as Asia/Shanghai"),
				cli.SwitchFlag("keyed", "count for each key by itself, with no gaps; needs a database"),
				cli.ValueFlag("keep", "for good", "the `DURATION` for which a keyed tag remembers a ref, such as 720h for 30 days"),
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
			Description: `Running nodes first serve what they have reserved already. Of a tag that resets, it moves the present period.

Examples:
  firn tag advance orders --to 5000000
  firn tag advance invoices --key acme --to 1200`,
			Flags: append(flags.Stores(),
				cli.ValueFlag("to", "", "the least `NUMBER` to reserve from now on"),
				cli.ValueFlag("key", "", "the `KEY` to move, of a keyed tag"),
			),
			Action: advanceTag,
		}, {
			Name:      "set",
			Usage:     "Change a counter's step",
			ArgsUsage: "NAME",
			Description: `Nodes use it from their next fetch on.

Example:
  firn tag set orders --step 100`,
			Flags:  append(flags.Stores(), cli.ValueFlag("step", "", "the least `NUMBER` of values that a node reserves at a time")),
			Action: setTag,
		}, {
			Name:      "retire",
			Usage:     "End a counter for good",
			ArgsUsage: "NAME",
			Description: `Within seconds nodes answer 410 for it. It cannot be undone, and the name cannot be used again.

Example:
  firn tag retire orders`,
			Flags:  flags.Stores(),
			Action: retireTag,
		}, {
			Name:      "keys",
			Usage:     "Export a keyed tag's keys, or its refs, as CSV",
			ArgsUsage: "NAME",
			Description: `Examples:
  firn tag keys invoices
  firn tag keys invoices --refs > invoices.csv`,
			Flags: append(flags.Stores(),
				cli.SwitchFlag("refs", "print which ref has which number"),
				cli.SwitchFlag("json", "print a line of JSON for each row, with its text unchanged"),
			),
			Action: exportKeys,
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
	if c.Bool("keyed") || slices.ContainsFunc([]string{"format", "reset", "keep"}, c.IsSet) {
		return createSerial(c)
	}
	if c.IsSet("tz") && c.Source("tz") == "--tz" { // FIRN_TZ may be meant for other commands
		c.Refuse(errors.New("--tz is for a tag with dates: add --format, or leave it out"))
	}
	tag := segment.Tag{
		Name:      readTagName(c, "orders"),
		Next:      cli.Read(c, "start", 1, cli.ParseNumber[int64]),
		Step:      cli.Read(c, "step", defaultStep, cli.ParseNumber[int64]),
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

func readSerial(c *cli.Context) serial.Definition {
	d := serial.Definition{
		Name:   readTagName(c, "orders"),
		Format: cli.Read(c, "format", "", cli.ParseText),
		Reset:  cli.Read(c, "reset", serial.Never, cli.ParseText),
		Zone:   cli.Read(c, "tz", "", cli.ParseText),
		Keyed:  c.Bool("keyed"),
		Keep:   cli.Read(c, "keep", 0, cli.DurationBetween(time.Second, maxKeep)),
		Start:  cli.Read(c, "start", 1, cli.ParseNumber[int64]),
		Step:   defaultStep,
		Strict: c.Bool("strict"),
	}
	if d.Keyed {
		d.Step = defaultKeyedStep
	}
	if d.Reset == "never" {
		d.Reset = serial.Never
	}
	d.Step = cli.Read(c, "step", d.Step, cli.ParseNumber[int64])
	if c.IsSet("delta") || c.IsSet("remainder") {
		c.Refuse(errors.New("--delta and --remainder are for plain counters; to keep two stores apart, give each its own text in --format"))
	}
	c.Refuse(cmp.Or(admin.CheckOwnName(d.Name), d.Validate()))
	return d
}

func createSerial(c *cli.Context) error {
	d := readSerial(c)
	return admin.RunOrCreate(c, func(stores *cluster.Stores) error {
		if err := admin.ChangeTags(c.Context, stores, func(ctx context.Context, tags cluster.Tags) error { return tags.CreateSerial(ctx, d) }); err != nil {
			return fmt.Errorf("cannot create tag %s: %w", d.Name, err)
		}
		d.Secret = make([]byte, serial.SecretBytes) // any will do for an example
		printer, err := serial.NewPrinter(d)
		if err != nil {
			return err
		}
		if printer.Dated() && d.Zone == "" {
			cli.Note("its dates are in UTC, as no --tz was given")
		}
		_, err = fmt.Printf("created tag %s, with numbers like %s\n", d.Name, printer.Print("KEY", printer.Date(time.Now()), d.Start))
		return err
	})
}

func advanceTag(c *cli.Context) error {
	name, to := readTagName(c, "orders --to 5000000"), cli.Read(c, "to", -1, cli.ParseNumber[int64])
	key := cli.Read(c, "key", "", cli.ParseText)
	if to < 0 {
		c.Refuse(errors.New("tag advance needs --to, with the least number to reserve from now on"))
	}
	return admin.Run(c, func(stores *cluster.Stores) error {
		var period serial.Date
		err := admin.Call(c.Context, func(ctx context.Context) (err error) {
			if period, err = stores.Tags().AdvanceSerial(ctx, name, key, to); errors.Is(err, segment.ErrUnknownTag) && key == "" {
				return segment.Advance(ctx, stores.Catalog(), name, to)
			}
			return err
		})
		if errors.Is(err, segment.ErrUnknownTag) && key != "" {
			return fmt.Errorf("cannot advance tag %s: %s needs a keyed tag, and none has that name", name, c.Source("key"))
		} else if err != nil {
			return fmt.Errorf("cannot advance tag %s: %w", name, err)
		}
		line := fmt.Sprintf("tag %s is at %d", name, to)
		if key != "" {
			line += fmt.Sprintf(" for key %q", key)
		}
		if period != 0 {
			line += " in the period from " + period.String()
		}
		_, err = fmt.Println(line)
		return err
	})
}

func setTag(c *cli.Context) error {
	name, step := readTagName(c, "orders --step 100"), cli.Read(c, "step", 1, cli.ParseNumber[int64])
	if !c.IsSet("step") {
		c.Refuse(errors.New("tag set needs --step, the one setting that can change"))
	}
	c.Refuse(admin.CheckNewTag(segment.Tag{Name: name, Step: step, Delta: 1}))
	return admin.Run(c, func(stores *cluster.Stores) error {
		if err := admin.ChangeTags(c.Context, stores, func(ctx context.Context, tags cluster.Tags) error { return tags.SetStep(ctx, name, step) }); err != nil {
			return fmt.Errorf("cannot change tag %s: %w", name, err)
		}
		_, err := fmt.Printf("tag %s has a step of %d\n", name, step)
		return err
	})
}

func retireTag(c *cli.Context) error {
	name := readTagName(c, "orders")
	c.Refuse(admin.CheckOwnName(name))
	return admin.Run(c, func(stores *cluster.Stores) error {
		if err := admin.ChangeTags(c.Context, stores, func(ctx context.Context, tags cluster.Tags) error { return tags.Retire(ctx, name) }); err != nil {
			return fmt.Errorf("cannot retire tag %s: %w", name, err)
		}
		_, err := fmt.Printf("retired tag %s\n", name)
		return err
	})
}

func exportKeys(c *cli.Context) error {
	name, export := readTagName(c, "invoices"), admin.ExportKeys
	if c.Bool("refs") {
		export = admin.ExportRefs
	}
	return admin.Run(c, func(stores *cluster.Stores) error {
		err := export(c.Context, stores.Tags(), name, c.Bool("json"))
		if errors.Is(err, segment.ErrUnknownTag) {
			return fmt.Errorf("no keyed tag has the name %s; see firn tag list", name)
		}
		return err
	})
}

func listTags(c *cli.Context) error {
	return admin.Run(c, func(stores *cluster.Stores) error { return admin.ListTags(c.Context, stores, c.Bool("json")) })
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
