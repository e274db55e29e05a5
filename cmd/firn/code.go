package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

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
		Usage: "Create and list spaces of short codes",
		Description: `These go straight to the store, so give the store flags of the nodes.

Examples:
  firn code create invites
  firn code list --zk zk1:2181`,
		Subcommands: []*cli.Command{{
			Name:      "create",
			Usage:     "Create a code space, which nodes serve at once as /codes/NAME",
			ArgsUsage: "NAME",
			Description: `Nothing about a space can be changed later.

Examples:
  firn code create invites --length 8 --check
  firn code create orders --kind encoded --length 13
  firn code create links --kind stored --cooldown 720h`,
			Flags: append(storeFlags(),
				valueFlag("kind", "issued", "the `KIND`: issued numbers its own codes, encoded takes your numbers, stored keeps a value per code"),
				valueFlag("length", "6, or 3 with t3", "the `NUMBER` of characters, 3 to 13, without prefix and check character"),
				valueFlag("scheme", "keyed", "the `SCHEME`: keyed, under a random secret, or t3, which is public"),
				switchFlag("check", "add a character that catches typing mistakes"),
				valueFlag("prefix", "", "the `TEXT` that starts every code: up to 8 letters and digits"),
				valueFlag("cooldown", "168h", "the `DURATION` that a stored code rests after it has ended, before it may be reused"),
			),
			Action: createSpace,
		}, {
			Name:  "list",
			Usage: "List the code spaces, and how full they are",
			Description: `RESERVED counts the codes that were issued, skipped or are held by a node.

Example:
  firn code list --json`,
			Flags:  append(storeFlags(), switchFlag("json", "print a line of JSON for each space")),
			Action: listSpaces,
		}},
	}
}

// space returns a valid space, with a new key if its scheme needs one.
func (r *flagReader) space() shortcode.Space {
	if r.NArg() != 1 {
		r.refuse(errors.New("code create takes one name, as in: firn code create invites"))
	}
	space := shortcode.Space{
		Name: r.Args().First(),
		Kind: shortcode.Kind(read(r, "kind", string(shortcode.KindIssued), parseText)),
		Format: shortcode.Format{
			Scheme: shortcode.Scheme(read(r, "scheme", string(shortcode.SchemeKeyed), parseText)),
			Length: shortcode.MinLength,
			Check:  r.Bool("check"),
			Prefix: strings.ToLower(read(r, "prefix", "", parseText)),
		},
	}
	if space.Format.Scheme == shortcode.SchemeKeyed {
		space.Format.Length, space.Format.Key = defaultCodeLength, shortcode.NewKey()
	}
	space.Format.Length = read(r, "length", space.Format.Length, parseNumber)
	if space.Kind == shortcode.KindStored {
		space.Cooldown = read(r, "cooldown", defaultCooldown, parseDuration)
	}
	r.refuse(space.Validate())
	switch {
	case space.Kind != shortcode.KindStored && r.IsSet("cooldown"):
		r.refuse(fmt.Errorf("--cooldown is for --kind stored only, as an %s space never reuses a code: leave it out", space.Kind))
	case space.Kind == shortcode.KindStored && r.store().db == (database{}):
		r.refuse(errors.New("--kind stored needs --db, as ZooKeeper keeps no values: give the nodes and this command a database"))
	}
	return space
}

func createSpace(c *cli.Context) error {
	flags := flagReader{Context: c}
	space := flags.space()
	return administer(&flags, storeChoice.open, func(stores *cluster.Stores) error {
		err := askStore(c, func(ctx context.Context) error { return stores.CreateSpace(ctx, space) })
		if err != nil {
			return fmt.Errorf("cannot create code space %s: %w", space.Name, err)
		}
		if space.Format.Scheme == shortcode.SchemeT3 {
			printNote(c, "warning: t3 codes are guessable, as the scheme is public and has no key; use them for nothing of value")
		}
		_, err = fmt.Fprintf(c.App.Writer, "created %s space %s: %d codes of %d characters\n",
			space.Kind, space.Name, capacityOf(space), space.Format.Width())
		return err
	})
}

// capacityOf is unsigned because the longest spaces hold 2^63 codes.
func capacityOf(space shortcode.Space) uint64 { return uint64(space.Format.MaxNumber()) + 1 }
