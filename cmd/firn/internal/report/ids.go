package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/verify"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server"
)

// Decoded writes a line with the parts of an ID.
func Decoded(out io.Writer, id snowflake.ID, layout snowflake.Layout, asJSON bool) error {
	if asJSON {
		decoded, err := server.Decode(layout, id)
		if err != nil {
			return err
		}
		return json.NewEncoder(out).Encode(decoded)
	}
	parts, err := layout.Decode(id)
	if err != nil {
		return err
	}
	datacenter := ""
	if layout.Datacenters() > 1 {
		datacenter = fmt.Sprintf(" datacenter=%d", parts.Datacenter)
	}
	_, err = fmt.Fprintf(out, "%s %s%s worker=%d sequence=%d\n", id, parts.Time.Format(cli.TimeFormat), datacenter, parts.Worker, parts.Sequence)
	return err
}

// Duplicates prints the result of a search, and returns an error if it found any.
func Duplicates(result verify.Result, layout snowflake.Layout, asJSON bool) error {
	if asJSON {
		return cmp.Or(printDuplicatesJSON(result, layout), failureOf(result))
	}
	return cmp.Or(printDuplicates(result, layout), failureOf(result))
}

func printDuplicates(result verify.Result, layout snowflake.Layout) error {
	out := bufio.NewWriter(os.Stdout)
	if result.Duplicates == 0 {
		fmt.Fprintln(out, "no duplicates in", cli.Counted(result.IDs, "ID"))
	}
	for _, duplicate := range result.Listed {
		if Decoded(out, duplicate.ID, layout, false) != nil { // a failed write fails Flush too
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

func printDuplicatesJSON(result verify.Result, layout snowflake.Layout) error {
	type listed struct {
		ID              snowflake.ID   `json:"id"`
		*server.Decoded                // nil for an ID that the layout cannot have made
		Count           int64          `json:"count"`
		Places          []verify.Place `json:"places"`
	}
	list := make([]listed, len(result.Listed))
	for i, duplicate := range result.Listed {
		list[i] = listed{ID: duplicate.ID, Count: duplicate.Count, Places: duplicate.Places}
		if decoded, err := server.Decode(layout, duplicate.ID); err == nil {
			list[i].Decoded = &decoded
		}
	}
	return cli.PrintJSON(struct {
		IDs        int64    `json:"total"`
		Duplicates int64    `json:"duplicates"`
		Repeats    int64    `json:"repeats"`
		Listed     []listed `json:"listed"`
	}{result.IDs, result.Duplicates, result.Repeats, list})
}

func failureOf(result verify.Result) error {
	if result.Duplicates == 0 {
		return nil
	}
	hint := ""
	isExact := func(duplicate verify.Duplicate) bool { return !verify.LooksRounded(duplicate.ID) }
	if len(result.Listed) > 0 && !slices.ContainsFunc(result.Listed, isExact) {
		hint = "; those listed end in zeros, so JavaScript or a spreadsheet may have rounded them"
	}
	return fmt.Errorf("%s in %s (%s)%s",
		cli.Counted(result.Duplicates, "duplicate"), cli.Counted(result.IDs, "ID"), cli.Counted(result.Repeats, "repeat"), hint)
}
