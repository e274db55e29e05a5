package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Tag is a counter as it is listed.
type Tag struct {
	segment.Tag
	Unread   bool // only its name is known
	Retired  bool
	Problems []string
}

// Tags prints the counters, and warns of their problems.
func Tags(tags []Tag, asJSON bool) (err error) {
	if asJSON {
		err = cli.PrintJSONLines(tags, tagRecord)
	} else {
		err = printTagsTable(tags)
	}
	for _, tag := range tags {
		for _, problem := range tag.Problems {
			cli.Notef("warning: tag %q: %s", tag.Name, problem)
		}
	}
	return err
}

func printTagsTable(tags []Tag) error {
	table := cli.NewTable()
	table.Row("TAG", "NEXT", "STEP", "DELTA", "REMAINDER", "STRICT")
	for _, t := range tags {
		switch {
		case t.Unread:
			table.Row(t.Name, "", "", "", "", "")
		case t.Retired:
			table.Row(t.Name, "retired", t.Step, t.Delta, t.Remainder, t.Strict)
		default:
			table.Row(t.Name, t.Next, t.Step, t.Delta, t.Remainder, t.Strict)
		}
	}
	return table.Flush()
}

func tagRecord(t Tag) any {
	if t.Unread {
		return struct {
			Name     string   `json:"tag"`
			Problems []string `json:"problems"`
		}{t.Name, t.Problems}
	}
	return struct {
		Name      string   `json:"tag"`
		Next      int64    `json:"next,string"`
		Step      int64    `json:"step"`
		Delta     int64    `json:"delta"`
		Remainder int64    `json:"remainder"`
		Strict    bool     `json:"strict"`
		Retired   bool     `json:"retired,omitempty"`
		Problems  []string `json:"problems,omitempty"`
	}{t.Name, t.Next, t.Step, t.Delta, t.Remainder, t.Strict, t.Retired, t.Problems}
}

// Space is a code space as it is listed.
type Space struct {
	shortcode.Usage
	shortcode.Tally
}

// Spaces prints the code spaces, and warns of those that are nearly full.
func Spaces(usages []Space, asJSON bool) (err error) {
	if asJSON {
		err = cli.PrintJSONLines(usages, spaceRecord)
	} else {
		err = printSpacesTable(usages)
	}
	for _, usage := range usages {
		if isCrowded(usage.Usage) {
			cli.Notef("warning: code space %s %s", usage.Name, advice.CrowdedSpace)
		}
	}
	return err
}

func printSpacesTable(usages []Space) error {
	table := cli.NewTable()
	heading := []any{"SPACE", "KIND", "SCHEME", "LENGTH", "CHECK", "PREFIX", "COOLDOWN", "CAPACITY", "RESERVED", "USED"}
	if slices.ContainsFunc(usages, func(u Space) bool { return u.Batched+u.Redeemed > 0 }) {
		heading = append(heading, "BATCHED", "REDEEMED")
	}
	table.Row(heading...)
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
		cells := []any{u.Name, u.Kind, f.Scheme, f.Length, f.Check, f.Prefix, cooldown, Capacity(u.Space), reserved, used, u.Batched, u.Redeemed}
		table.Row(cells[:len(heading)]...)
	}
	return table.Flush()
}

func spaceRecord(u Space) any {
	f := u.Format
	return struct {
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
		Batched    int64            `json:"batched,omitempty"`
		Redeemed   int64            `json:"redeemed,omitempty"`
	}{u.Name, u.Kind, f.Scheme, f.Length, f.Check, f.Prefix, u.Cooldown.Milliseconds(), Capacity(u.Space), u.Reserved, u.Share(), isCrowded(u.Usage), u.Batched, u.Redeemed}
}

// Batches prints those of one space.
func Batches(batches []cluster.Batch, asJSON bool) error {
	if asJSON {
		return cli.PrintJSONLines(batches, func(b cluster.Batch) any {
			return struct {
				Name     string `json:"batch"`
				Issued   int64  `json:"issued"`
				Redeemed int64  `json:"redeemed"`
			}(b)
		})
	}
	table := cli.NewTable()
	table.Row("BATCH", "ISSUED", "REDEEMED")
	for _, b := range batches {
		table.Row(b.Name, b.Issued, b.Redeemed)
	}
	return table.Flush()
}

// Capacity returns the number of codes in a space. It is unsigned because the longest spaces hold 2^63 codes.
func Capacity(space shortcode.Space) uint64 { return uint64(space.Format.MaxNumber()) + 1 }

func isCrowded(usage shortcode.Usage) bool { return usage.Share() >= shortcode.CrowdedShare }
