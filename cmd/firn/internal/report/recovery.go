package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
)

// easyGuess is the share of a space's codes in use at which guessing one becomes easy. A jump gets a
// warning if it ends above this share and at least doubles the odds.
const easyGuess = 0.001

// Plans prints what a recovery would do to each store.
func Plans(plans []cluster.Recovery, gapGiven bool) error {
	table := cli.NewTable()
	for i, plan := range plans {
		if i > 0 {
			table.Row()
		}
		table.Row("plan for", plan.Store)
		writeFenceRows(table, plan.Fence, plan.Witnesses)
		writeRecovery(table, plan, gapGiven)
	}
	return table.Flush()
}

// Outcomes prints what was really done, which differs from the plan if more nodes have signed.
func Outcomes(outcomes []cluster.Recovery, gapGiven bool) error {
	table := cli.NewTable()
	for _, outcome := range outcomes {
		table.Row()
		if outcome.Lifted {
			table.Row("recovered", outcome.Store)
			table.Row("state", StateOpen)
		} else {
			table.Row("unfinished", outcome.Store)
		}
		writeRecovery(table, outcome, gapGiven)
	}
	return table.Flush()
}

func writeRecovery(table cli.Table, r cluster.Recovery, gapGiven bool) {
	var counters, serials, spaces [][]any
	warnings := lossWarnings(r, gapGiven)
	for _, jump := range r.Jumps {
		switch {
		case jump.Damage != nil:
			warnings = append(warnings, fmt.Sprintf("tag %q cannot be moved: %v; once it is mended it repeats values, unless it is set above all that it has served",
				jump.Tag.Name, jump.Damage))
		case jump.AllKeys:
			serials = append(serials, []any{jump.Serial, "each key, and any period that was lost", jump.Missing, jump.To - jump.Tag.Next})
			if jump.Room > 0 && jump.To-jump.Tag.Next >= jump.Room-jump.Missing {
				warnings = append(warnings, fmt.Sprintf("the jump exhausts tag %s until its next reset, or for good if it has none; a tag in its place needs other text in its format", jump.Serial))
			}
		case jump.Serial != "":
			serials = append(serials, []any{jump.Serial, periodOf(jump.Tag.Name), jump.Missing, jump.To - jump.Tag.Next})
		case jump.Space == nil && jump.Tag.Next == math.MaxInt64: // retired or used up, so it stays
		case jump.Space == nil:
			counters = append(counters, []any{jump.Tag.Name, jump.Missing, jump.Tag.Next, jump.To})
			if math.MaxInt64-jump.To < jump.Tag.Delta && jump.To > jump.Tag.Next {
				warnings = append(warnings, fmt.Sprintf("the jump leaves tag %s no values, for good", jump.Tag.Name))
			}
		default:
			spaces = append(spaces, spaceJumpRow(jump))
			warnings = append(warnings, spaceWarnings(jump)...)
		}
	}
	writeSection(table, counters, "TAG", "WRITTEN BACK", "FROM", "TO")
	writeSection(table, serials, "BUSINESS NUMBERS", "COUNTER", "WRITTEN BACK", "SKIPPED")
	writeSection(table, spaces, "SPACE", "KIND", "WRITTEN BACK", "SKIPPED", "CODES LEFT", "A GUESS HITS")
	table.Row()
	for _, warning := range warnings {
		table.Row("warning: " + warning)
	}
}

// periodOf words the name of a counter of business numbers, which has its period between colons.
func periodOf(counter string) string {
	if period, _ := strconv.ParseInt(strings.Split(counter, ":")[1], 10, 32); period != 0 {
		return "the period from " + serial.Date(period).String()
	}
	return "its only one"
}

func writeSection(table cli.Table, rows [][]any, heading ...any) {
	if len(rows) == 0 {
		return
	}
	table.Row()
	table.Row(heading...)
	for _, row := range rows {
		table.Row(row...)
	}
}

// lossWarnings says what no jump can mend, and what the margin may not cover.
func lossWarnings(r cluster.Recovery, gapGiven bool) (warnings []string) {
	span := "since the backup was taken"
	if !r.LostFrom.IsZero() && len(r.Unsigned) == 0 && !r.Unobserved {
		span = fmt.Sprintf("between %s and %s", cli.FormatTime(r.LostFrom), cli.FormatTime(r.LostUntil))
	} else if !r.KeptUntil.IsZero() {
		span = fmt.Sprintf("between %s and the failover or restore", cli.FormatTime(r.KeptUntil))
	}
	warnings = append(warnings, "idempotency keys that were finished, refs and batches that were made, and codes that were stored or revoked, "+span+" cannot be brought back")

	cover := "give a --gap above it if the margin may be too small"
	if gapGiven {
		cover = "--gap must be above it"
	}
	if len(r.Unsigned) > 0 {
		warnings = append(warnings, fmt.Sprintf("no signature from %s, so what was served there in the lost span is unknown; %s",
			strings.Join(r.Unsigned, ", "), cover))
	}
	if r.Unobserved {
		warnings = append(warnings, "the store shows no node as running when its history ends, as after an import, so check that every node that has run since has signed; what others served is unknown, and "+cover)
	}
	return warnings
}

func spaceJumpRow(jump cluster.Jump) []any {
	space := *jump.Space
	if space.Kind == shortcode.KindEncoded { // it has no counter to move
		return []any{space.Name, space.Kind, "", "", "", "as before"}
	}
	odds := "as before" // only codes that were stored resolve
	if space.Kind == shortcode.KindIssued {
		odds = oddsOfGuess(space, jump.Tag.Next) + " -> " + oddsOfGuess(space, jump.To)
	}
	return []any{space.Name, space.Kind, jump.Missing, jump.To - jump.Tag.Next,
		fmt.Sprint(codesLeft(space, jump.Tag.Next), " -> ", codesLeft(space, jump.To)), odds}
}

func spaceWarnings(jump cluster.Jump) []string {
	space := *jump.Space
	switch {
	case jump.To == jump.Tag.Next:
		return nil
	case codesLeft(space, jump.To) == 0:
		return []string{fmt.Sprintf("the jump exhausts code space %s, for good; create a longer one with another --prefix", space.Name)}
	case isCrowded(shortcode.Usage{Space: space, Reserved: jump.To}):
		return []string{fmt.Sprintf("after the jump, code space %s %s", space.Name, advice.CrowdedSpace)}
	case space.Kind == shortcode.KindIssued && jump.To/2 > jump.Tag.Next && float64(jump.To) > easyGuess*float64(Capacity(space)):
		return []string{fmt.Sprintf("after the jump, a guess at code space %s hits %s; if its codes are worth something, see \"Choosing a gap\" in docs/reference/recovery.md",
			space.Name, oddsOfGuess(space, jump.To))}
	}
	return nil
}

// codesLeft counts the numbers from next on. No counter serves the greatest int64.
func codesLeft(space shortcode.Space, next int64) int64 {
	return max(int64(min(Capacity(space), math.MaxInt64))-next, 0)
}

// oddsOfGuess is for an issued space, in which every reserved number resolves.
func oddsOfGuess(space shortcode.Space, reserved int64) string {
	if reserved <= 0 {
		return "never"
	}
	codes := math.Pow(float64(len(shortcode.Alphabet)), float64(space.Format.Length))
	if share := min(float64(reserved)/codes, 1); share >= 0.1 {
		return fmt.Sprintf("%.0f%%", 100*share)
	}
	return fmt.Sprintf("1 in %.0f", codes/float64(reserved))
}
