//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestSixFailovers(t *testing.T) {
	tallies, err := runFailovers(t.Context(), options{failovers: 6, seed: 1, progress: t.Output()})
	printFailovers(t.Output(), tallies)
	storetest.Require(t, err)
	for _, tally := range tallies {
		if tally.incidents[lossyPromotion] != 2 || tally.refusals["store_fenced"] == 0 {
			t.Errorf("the load on %s did not meet two losses: %v, %v", tally.database, tally.incidents, tally.refusals)
		}
	}
}

func TestPlantedRepeatOfACodeFailsTheRun(t *testing.T) {
	tally := newFailoverTally("Redis")
	serve := func(kind, body string) {
		values, err := parseValues([]byte(body), 36)
		if err != nil {
			t.Fatal(err)
		}
		tally.served(kind, values)
	}
	serve("issued codes", "k7m2xq\nk7m2xr\n")
	serve("stored codes", "k7m2xq\n")
	if err := tally.verdict(); err != nil {
		t.Fatalf("two spaces may have the same code: %v", err)
	}
	serve("issued codes", "k7m2xr\n")
	if err := tally.verdict(); err == nil || !strings.Contains(err.Error(), "1 issued codes") {
		t.Errorf("got the verdict %v", err)
	}
}
