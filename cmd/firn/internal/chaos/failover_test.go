//go:build unix

package main

import (
	"strings"
	"testing"
)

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
