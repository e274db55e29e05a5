package backfill

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/snowflake"
)

func TestEachRowGetsItsOwnIDWithItsTime(t *testing.T) {
	const startMs = 1709547300000
	rapid.Check(t, func(t *rapid.T) {
		layout, _ := snowflake.ParseLayout(rapid.SampledFrom([]string{"time:41,worker:6,seq:4", "time:41,seq:5,worker:6", "time:41,datacenter:2,worker:6,seq:3"}).Draw(t, "fields"))
		layout, _ = layout.WithUnit(rapid.SampledFrom([]time.Duration{time.Millisecond, 10 * time.Millisecond}).Draw(t, "unit"))
		times := rapid.SliceOfN(rapid.Int64Range(startMs, startMs+12), 1, 120).Draw(t, "times")
		var input, output strings.Builder
		for _, unixMs := range times {
			fmt.Fprintln(&input, unixMs)
		}
		job := Job{Past: coordinator.Past{Layout: layout, UntilMs: startMs + 20}, Progress: new(cli.ProgressBar)}
		readErr := job.Read("times", strings.NewReader(input.String()), column.Selector{}, Reading{})
		needed, err := job.WorkersNeeded()
		var workers []int64
		for worker := range int64(needed) {
			workers = append(workers, 60-worker)
		}
		if readErr != nil || err != nil || job.Write(workers, &output) != nil {
			t.Fatal(readErr, err)
		}
		lines, seen := strings.Fields(output.String()), map[snowflake.ID]bool{}
		for i, unixMs := range times {
			id, _ := snowflake.ParseID(lines[i])
			if parts, _ := layout.Decode(id); seen[id] || !parts.Time.Equal(time.UnixMilli(unixMs).Truncate(layout.Unit())) {
				t.Fatalf("row %d has %+v", i, parts)
			}
			seen[id] = true
		}
	})
}
