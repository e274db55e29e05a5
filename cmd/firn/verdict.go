package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/repeats"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server"
)

func writeVerdictText(to io.Writer, layout snowflake.Layout, result repeats.Result) error {
	out := bufio.NewWriter(to)
	if result.Duplicates == 0 {
		fmt.Fprintln(out, "no duplicates in", cli.Counted(result.IDs, "ID"))
	}
	for _, duplicate := range result.Listed {
		if writeDecodedText(out, layout, duplicate.ID) != nil { // a failed write fails Flush too
			fmt.Fprintln(out, duplicate.ID, "(not an ID of this --layout)")
		}
		for _, place := range duplicate.Places {
			item := ""
			if place.Item > 1 {
				item = fmt.Sprintf(" (item %d)", place.Item)
			}
			fmt.Fprintf(out, "  %s:%d%s\n", cli.Printable(place.File), place.Line, item)
		}
		if more := duplicate.Count - int64(len(duplicate.Places)); more > 0 {
			fmt.Fprintf(out, "  and %s\n", cli.Counted(more, "more place"))
		}
	}
	if more := result.Duplicates - int64(len(result.Listed)); more > 0 {
		fmt.Fprintf(out, "%s not listed; --limit all lists every one\n", cli.Counted(more, "duplicate"))
	}
	return out.Flush()
}

func writeVerdictJSON(out io.Writer, layout snowflake.Layout, result repeats.Result) error {
	type listed struct {
		ID              snowflake.ID    `json:"id"`
		*server.Decoded                 // nil for an ID that the layout cannot have made
		Count           int64           `json:"count"`
		Places          []repeats.Place `json:"places"`
	}
	list := make([]listed, len(result.Listed))
	for i, duplicate := range result.Listed {
		list[i] = listed{ID: duplicate.ID, Count: duplicate.Count, Places: duplicate.Places}
		if decoded, err := server.Decode(layout, duplicate.ID); err == nil {
			list[i].Decoded = &decoded
		}
	}
	return json.NewEncoder(out).Encode(struct {
		IDs        int64    `json:"total"`
		Duplicates int64    `json:"duplicates"`
		Repeats    int64    `json:"repeats"`
		Listed     []listed `json:"listed"`
	}{result.IDs, result.Duplicates, result.Repeats, list})
}

func failureOf(result repeats.Result) error {
	if result.Duplicates == 0 {
		return nil
	}
	hint := ""
	if len(result.Listed) > 0 && !slices.ContainsFunc(result.Listed, isExact) {
		hint = "; those listed end in zeros after 15 digits, so a spreadsheet may have rounded them"
	}
	return fmt.Errorf("%s in %s (%s)%s",
		cli.Counted(result.Duplicates, "duplicate"), cli.Counted(result.IDs, "ID"), cli.Counted(result.Repeats, "repeat"), hint)
}

// isExact tells whether the ID cannot be the result of a spreadsheet's rounding.
func isExact(duplicate repeats.Duplicate) bool {
	const keptDigits = 15
	digits := duplicate.ID.String()
	return len(digits) <= keptDigits || len(strings.TrimRight(digits, "0")) > keptDigits
}
