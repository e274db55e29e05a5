package dial

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFirst(t *testing.T) {
	errRefused := errors.New("refused")
	for _, test := range []struct {
		targets         []string
		winner, failure string
		took            time.Duration
		discarded       []string
	}{
		{targets: []string{"quick", "slow"}, winner: "quick"},
		{targets: []string{"down", "quick"}, winner: "quick"},
		{targets: []string{"silent", "silent", "quick"}, winner: "quick", took: 2 * time.Second},
		{targets: []string{"slow", "quick"}, winner: "quick", took: 3 * time.Second, discarded: []string{"slow"}},
		{targets: []string{"gone", "down"}, failure: "down,gone: refused"},
		{targets: []string{"silent", "down"}, failure: "down: refused; silent: context deadline exceeded", took: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var discarded []string
			race, began := Race[string]{time.Second, func(late string) { discarded = append(discarded, late) }}, time.Now()
			winner, err := race.First(ctx, test.targets, func(ctx context.Context, i int) (string, error) {
				switch test.targets[i] {
				case "down", "gone":
					return "", errRefused
				case "silent":
					<-ctx.Done()
					return "", ctx.Err()
				case "slow":
					time.Sleep(3 * time.Second)
				}
				return test.targets[i], nil
			})
			if winner != test.winner || time.Since(began) != test.took || !slices.Equal(discarded, test.discarded) {
				t.Errorf("%v: %q won after %v, and %v were discarded", test.targets, winner, time.Since(began), discarded)
			}
			if (err != nil) != (test.failure != "") || err != nil && (err.Error() != test.failure || !errors.Is(err, errRefused)) {
				t.Errorf("%v: got error %v, want %q", test.targets, err, test.failure)
			}
		})
	}
}
