package report

import (
	"fmt"
	"math"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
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

// Spaces prints the code spaces, and warns of those that are nearly full.
func Spaces(usages []shortcode.Usage, asJSON bool) (err error) {
	if asJSON {
		err = cli.PrintJSONLines(usages, spaceRecord)
	} else {
		err = printSpacesTable(usages)
	}
	for _, usage := range usages {
		if isCrowded(usage) {
			cli.Notef("warning: code space %s %s", usage.Name, advice.CrowdedSpace)
		}
	}
	return err
}

func printSpacesTable(usages []shortcode.Usage) error {
	table := cli.NewTable()
	table.Row("SPACE", "KIND", "SCHEME", "LENGTH", "CHECK", "PREFIX", "COOLDOWN", "CAPACITY", "RESERVED", "USED")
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
		table.Row(u.Name, u.Kind, f.Scheme, f.Length, f.Check, f.Prefix, cooldown, Capacity(u.Space), reserved, used)
	}
	return table.Flush()
}

func spaceRecord(u shortcode.Usage) any {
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
	}{u.Name, u.Kind, f.Scheme, f.Length, f.Check, f.Prefix, u.Cooldown.Milliseconds(), Capacity(u.Space), u.Reserved, u.Share(), isCrowded(u)}
}

// Capacity returns the number of codes in a space. It is unsigned because the longest spaces hold 2^63 codes.
func Capacity(space shortcode.Space) uint64 { return uint64(space.Format.MaxNumber()) + 1 }

func isCrowded(usage shortcode.Usage) bool { return usage.Share() >= shortcode.CrowdedShare }
