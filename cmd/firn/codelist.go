package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
)

var crowdedAdvice = fmt.Sprintf("has passed %.0f%% of its codes; create a longer one with another --prefix", 100*shortcode.CrowdedShare)

func isCrowded(usage shortcode.Usage) bool { return usage.Share() >= shortcode.CrowdedShare }

func listSpaces(c *cli.Context) error {
	return administer(&flagReader{Context: c}, storeChoice.openExisting, func(stores *cluster.Stores) error {
		var usages []shortcode.Usage
		err := askStore(c, func(ctx context.Context) (err error) {
			usages, err = shortcode.ListSpaces(ctx, stores.Catalog())
			return err
		})
		unlisted := err
		switch {
		case len(usages) == 0 && err != nil:
		case len(usages) == 0:
			printNote(c, "there are no code spaces; make one with firn code create NAME")
		case c.Bool("json"):
			err = writeSpacesJSON(c.App.Writer, usages)
		default:
			err = writeSpacesTable(c.App.Writer, usages)
		}
		for _, usage := range usages {
			if isCrowded(usage) {
				printNote(c, fmt.Sprintf("warning: code space %s %s", usage.Name, crowdedAdvice))
			}
		}
		return cmp.Or(unlisted, err)
	})
}

func writeSpacesTable(out io.Writer, usages []shortcode.Usage) error {
	table := newTable(out)
	table.row("SPACE", "KIND", "SCHEME", "LENGTH", "CHECK", "PREFIX", "COOLDOWN", "CAPACITY", "RESERVED", "USED")
	for _, u := range usages {
		var cooldown, reserved, used string
		if u.Kind == shortcode.KindStored {
			cooldown = u.Cooldown.String()
		}
		if u.Kind != shortcode.KindEncoded {
			// Rounded down, so that 100% means that nothing is left.
			reserved, used = fmt.Sprint(u.Reserved), fmt.Sprintf("%.1f%%", math.Floor(1000*u.Share())/10)
		}
		f := u.Format
		table.row(u.Name, string(u.Kind), string(f.Scheme), fmt.Sprint(f.Length), fmt.Sprint(f.Check), f.Prefix,
			cooldown, fmt.Sprint(capacityOf(u.Space)), reserved, used)
	}
	return table.Flush()
}

func writeSpacesJSON(out io.Writer, usages []shortcode.Usage) error {
	type record struct {
		Name       string           `json:"space"`
		Kind       shortcode.Kind   `json:"kind"`
		Scheme     shortcode.Scheme `json:"scheme"`
		Length     int              `json:"length"`
		Check      bool             `json:"check"`
		Prefix     string           `json:"prefix"`
		CooldownMs int64            `json:"cooldownMs"`
		Capacity   uint64           `json:"capacity,string"`
		Reserved   int64            `json:"reserved,string"`
		Share      float64          `json:"share"`
		Crowded    bool             `json:"crowded"`
	}
	encoder := json.NewEncoder(out)
	for _, u := range usages {
		f := u.Format
		err := encoder.Encode(record{u.Name, u.Kind, f.Scheme, f.Length, f.Check, f.Prefix,
			u.Cooldown.Milliseconds(), capacityOf(u.Space), u.Reserved, u.Share(), isCrowded(u)})
		if err != nil {
			return err
		}
	}
	return nil
}
