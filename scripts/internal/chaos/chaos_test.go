//go:build unix

package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/snowflake"
)

func TestTwentySecondsOfChaos(t *testing.T) {
	r, err := run(t.Context(), options{duration: 20 * time.Second, seed: 1, verbose: true, progress: t.Output()})
	if errors.Is(err, storetest.ErrNotInstalled) && os.Getenv("FIRN_TEST_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	if r != nil {
		r.print(t.Output())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range lanes {
		var injected int64
		for _, f := range l.faults {
			injected += r.faults[f.name]
		}
		if injected == 0 {
			t.Errorf("no fault in the lane of %q", l.faults[0].name)
		}
	}
	if total(r.failures) == 0 || r.answers <= int64(len(roles)) {
		t.Error("the load did not meet the faults")
	}
}

func consecutive(first snowflake.ID, count int) []snowflake.ID {
	ids := make([]snowflake.ID, count)
	for i := range ids {
		ids[i] = first + snowflake.ID(i)
	}
	return ids
}

func serve(t *testing.T, counts *tally, node string, ids ...snowflake.ID) {
	t.Helper()
	if err := counts.served(node, ids); err != nil {
		t.Fatal(err)
	}
}

func TestPlantedDuplicateFailsTheRun(t *testing.T) {
	counts := newTally(snowflake.DefaultLayout(), time.Now)
	for tick := range snowflake.ID(1000) {
		serve(t, counts, "spare", consecutive(tick<<22, 1000)...)
	}
	if r := counts.report(); r.verdict() != nil || r.reusedWorkers != 0 || len(counts.set.settled) != 1000 {
		t.Fatalf("a million distinct IDs gave %+v in %d spans", r, len(counts.set.settled))
	}
	const planted snowflake.ID = 17<<22 + 500
	serve(t, counts, "reject", planted)
	r := counts.report()
	if err := r.verdict(); r.duplicates != 1 || r.reusedWorkers != 1 || err == nil || !strings.Contains(err.Error(), planted.String()) {
		t.Errorf("got %+v and the verdict %v; want %s named as the one duplicate", r, err, planted)
	}
}

func TestIDSetAgreesWithAMap(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var set idSet
		seen, received := map[snowflake.ID]bool{}, 0
		for range 20 {
			for range rng.IntN(5) {
				ids := consecutive(snowflake.ID(rng.IntN(500)), 1+rng.IntN(20))
				set.add(ids)
				received += len(ids)
				for _, id := range ids {
					seen[id] = true
				}
			}
			set.settle()
			if want := int64(received - len(seen)); set.duplicates != want {
				t.Fatalf("seed %d: got %d duplicates, want %d", seed, set.duplicates, want)
			}
		}
	}
}

func TestGapsCountFromTheStartAndToTheEnd(t *testing.T) {
	var now time.Time
	counts := newTally(snowflake.DefaultLayout(), func() time.Time { return now })
	for i, node := range []string{"spare", "spare", "spare", "reject"} {
		now = now.Add(time.Second)
		serve(t, counts, node, snowflake.ID(i))
	}
	now = now.Add(2 * time.Second)
	gaps := counts.report().gaps
	for name, seconds := range map[string]float64{anyNode: 2, "spare": 3, "reject": 4, "continue": 6} {
		if gaps[name].Seconds() != seconds {
			t.Errorf("the gap of %s is %s, want %vs", name, gaps[name], seconds)
		}
	}
}
