package daemon

import (
	"fmt"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	day = 24 * time.Hour
	// shortLifeYears is the least life that an advised epoch may leave the layout without a warning.
	shortLifeYears = 10
)

// checkAbove returns an error, with advice, unless every ID of the layout from now on is above id.
func checkAbove(id snowflake.ID, layout snowflake.Layout, now time.Time) error {
	least, _, err := layout.Bounds(now, now)
	if err != nil || least > id {
		return err
	}
	problem := fmt.Sprintf("--above %d: the layout's IDs now start at %d", id, least)
	const otherWays = "a new column for firn's IDs, or another --layout for a first cluster"
	parts, err := layout.Decode(id)
	passesAt := parts.Time.Add(layout.Unit())
	if err != nil || !passesAt.Before(layout.End()) {
		return fmt.Errorf("%s, and no epoch would do, as the layout ends before it passes that ID; check the ID, or use %s", problem, otherWays)
	}
	problem += fmt.Sprintf(", and pass that ID only at %s. Check the ID and the clock; if its generator still runs, use that one's --layout and --epoch",
		passesAt.Format(cli.TimeFormat))

	earlier, found := withEarlierEpoch(layout, passesAt, now)
	if !found {
		return fmt.Errorf("%s. Otherwise no epoch would do with a day to spare; wait, or use %s", problem, otherWays)
	}
	life := "which lasts until " + earlier.End().Format(time.DateOnly)
	if earlier.End().Before(now.AddDate(shortLifeYears, 0, 0)) {
		life = fmt.Sprintf("but that runs out as soon as %s, so prefer %s", earlier.End().Format(time.DateOnly), otherWays)
	}
	return fmt.Errorf("%s. An existing cluster cannot change its epoch: keep its store, and wait or use a new column. "+
		"For a first cluster, stop the old generator for good, and give every node --epoch %s, %s",
		problem, earlier.Epoch().Format(time.DateOnly), life)
}

// withEarlierEpoch returns the layout with an epoch by which it issues now what it would have issued
// after passesAt. The epoch is a date, with a day or two to spare for nodes whose clocks are behind.
func withEarlierEpoch(layout snowflake.Layout, passesAt, now time.Time) (_ snowflake.Layout, found bool) {
	shortfallMs := passesAt.UnixMilli() - now.UnixMilli() // a Duration holds only 292 years
	epoch := time.UnixMilli(layout.Epoch().UnixMilli() - shortfallMs).Add(-day).Truncate(day)
	earlier, err := layout.WithEpoch(epoch)
	return earlier, err == nil && earlier.CheckTime(now) == nil
}
