package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	defaultCodeLength = 6
	defaultCooldown   = 168 * time.Hour
)

func codeCommand() *cli.Command {
	return &cli.Command{
		Name:  "code",
		Usage: "Manage spaces of short codes, and batches of codes",
		Description: `These go straight to the store, so give the store flags of the nodes.

Examples:
  firn code create invites
  firn code list --zk zk1:2181`,
		Subcommands: append([]*cli.Command{{
			Name:      "create",
			Usage:     "Create a code space, which nodes serve at once as /codes/NAME",
			ArgsUsage: "NAME",
			Description: `Nothing about a space can be changed later.

Examples:
  firn code create invites --length 8 --check
  firn code create orders --kind encoded --length 13
  firn code create links --kind stored --cooldown 720h`,
			Flags: append(flags.Stores(),
				cli.ValueFlag("kind", "issued", "the `KIND`: issued numbers its own codes, encoded takes your numbers, stored keeps a value per code"),
				cli.ValueFlag("length", "6, or 3 with t3", "the `NUMBER` of characters, 3 to 13, without prefix and check character"),
				cli.ValueFlag("scheme", "keyed", "the `SCHEME`: keyed, under a random secret, or t3, which is public"),
				cli.SwitchFlag("check", "add a character that catches typing mistakes"),
				cli.ValueFlag("prefix", "", "the `TEXT` that starts every code: up to 8 letters, digits and _"),
				cli.ValueFlag("cooldown", "168h", "the `DURATION` that a stored code rests after it has ended, before it may be reused"),
			),
			Action: createSpace,
		}, {
			Name:      "list",
			Usage:     "List the code spaces and how full they are, or the batches of one",
			ArgsUsage: "[SPACE]",
			Description: `RESERVED counts the codes that were issued, skipped or are held by a node.

Examples:
  firn code list --json
  firn code list coupons`,
			Flags:  append(flags.Stores(), cli.SwitchFlag("json", "print a line of JSON for each space or batch")),
			Action: listSpaces,
		}}, batchCommands()...),
	}
}

// readSpace returns a valid space, with a new key if its scheme needs one.
func readSpace(c *cli.Context) shortcode.Space {
	if c.NArg() != 1 {
		c.Refuse(errors.New("code create takes one name, as in: firn code create invites"))
	}
	space := shortcode.Space{
		Name: c.Args().First(),
		Kind: cli.Read(c, "kind", shortcode.KindIssued, cli.ParseText),
		Format: shortcode.Format{
			Scheme: cli.Read(c, "scheme", shortcode.SchemeKeyed, cli.ParseText),
			Length: shortcode.MinLength,
			Check:  c.Bool("check"),
			Prefix: strings.ToLower(cli.Read(c, "prefix", "", cli.ParseText)),
		},
	}
	space.Format.CheckPrefix = space.Format.Check && space.Format.Prefix != ""
	if space.Format.Scheme == shortcode.SchemeKeyed {
		space.Format.Length, space.Format.Key = defaultCodeLength, shortcode.NewKey()
	}
	space.Format.Length = cli.Read(c, "length", space.Format.Length, cli.ParseNumber)
	if space.Kind == shortcode.KindStored {
		space.Cooldown = cli.Read(c, "cooldown", defaultCooldown, cli.ParseDuration)
	}
	c.Refuse(space.Validate())
	switch {
	case space.Kind != shortcode.KindStored && c.IsSet("cooldown"):
		c.Refuse(fmt.Errorf("--cooldown is for --kind stored only, as an %s space never reuses a code: leave it out", space.Kind))
	case space.Kind == shortcode.KindStored && flags.ReadStores(c).Database == "":
		c.Refuse(errors.New("--kind stored needs --db, as ZooKeeper keeps no values: give the nodes and this command a database"))
	}
	return space
}

func createSpace(c *cli.Context) error {
	space := readSpace(c)
	return admin.RunOrCreate(c, func(stores *cluster.Stores) error {
		err := admin.Call(c.Context, func(ctx context.Context) error { return stores.CreateSpace(ctx, space) })
		if err != nil {
			return fmt.Errorf("cannot create code space %s: %w", space.Name, err)
		}
		if space.Format.Scheme == shortcode.SchemeT3 {
			cli.Note("warning: t3 codes are guessable, as the scheme is public and has no key; use them for nothing of value")
		}
		_, err = fmt.Printf("created %s space %s: %d codes of %d characters\n",
			space.Kind, space.Name, report.Capacity(space), space.Format.Width())
		return err
	})
}

func listSpaces(c *cli.Context) error {
	if c.NArg() > 0 {
		return admin.RunOnCodes(c, readSpaceName(c, 1, "coupons"), nil, cli.NewProgressBar(), func(codes admin.Codes) error {
			return codes.ListBatches(c.Context, c.Bool("json"))
		})
	}
	return admin.Run(c, func(stores *cluster.Stores) error { return admin.ListSpaces(c.Context, stores, c.Bool("json")) })
}
