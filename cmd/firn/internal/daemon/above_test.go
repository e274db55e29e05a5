package daemon

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/pkg/snowflake"
)

var (
	noon         = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	advisedEpoch = regexp.MustCompile(`--epoch (\d[\d-]+)`)
)

func layoutOf(t *testing.T, spec string) snowflake.Layout {
	t.Helper()
	layout, err := snowflake.ParseLayout(spec)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestAbove(t *testing.T) {
	least, _, _ := snowflake.DefaultLayout().Bounds(noon, noon)
	for _, c := range []struct {
		layout string
		id     snowflake.ID
		want   string // in the error; empty for none
	}{
		{"default", 0, ""},
		{"default", least - 1, ""},
		{"default", least, "only at 2026-06-01T12:00:00.001Z"},
		{"default", least, "--epoch 2019-12-30, which lasts until 2089-09-04"},
		{"default", least, "existing cluster cannot change its epoch"},
		{"default", 8e18, "no epoch would do with a day to spare"}, // it would be before 1970
		{"default", math.MaxInt64, "no epoch would do, as the layout ends"},
		{"js53", 1 << 53, "no epoch would do, as the layout ends"},
		{"instagram", 8e18, "runs out as soon as 2031-"},
		{"instagram", math.MaxInt64 - 1<<23, "no epoch would do with a day to spare"},
	} {
		err := checkAbove(c.id, layoutOf(t, c.layout), noon)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d in %s: got %v, want %q", c.id, c.layout, err, c.want)
		}
	}
}

func TestTheAdvisedEpochWorksWithADayToSpare(t *testing.T) {
	random, followed := rand.New(rand.NewPCG(1, 2)), 0
	for _, preset := range snowflake.Presets() {
		layout := layoutOf(t, preset)
		for range 500 {
			id := snowflake.ID(random.Int64() >> random.IntN(14))
			err := checkAbove(id, layout, noon)
			if err == nil || !advisedEpoch.MatchString(err.Error()) {
				continue
			}
			followed++
			epoch, _ := cli.ParseTime(advisedEpoch.FindStringSubmatch(err.Error())[1])
			advised, _ := layout.WithEpoch(epoch)
			for _, now := range []time.Time{noon, noon.Add(-day)} {
				if least, _, again := advised.Bounds(now, now); least <= id {
					t.Fatalf("%s: after %q, IDs start at %d: %v", preset, err, least, again)
				}
			}
		}
	}
	if followed < 500 {
		t.Errorf("only %d epochs were advised", followed)
	}
}
