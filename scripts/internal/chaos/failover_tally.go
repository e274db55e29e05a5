//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// failoverTally gathers what happens at one site. It is safe for concurrent use.
type failoverTally struct {
	database string

	mu        sync.Mutex
	sets      map[string]*idSet        // by kind of value
	values    map[string]int64         // the same
	refusals  map[string]int64         // by error code
	incidents map[string]int64         // by name
	pauses    map[string]time.Duration // the longest, by name of incident
	failedIDs int64                    // requests for IDs that a running node failed
	fault     error                    // the first that fails the run, other than a repeat
}

func newFailoverTally(database string) *failoverTally {
	t := &failoverTally{
		database: database, sets: map[string]*idSet{}, values: map[string]int64{},
		refusals: map[string]int64{}, incidents: map[string]int64{}, pauses: map[string]time.Duration{},
	}
	for _, d := range demands {
		t.sets[d.kind] = &idSet{}
	}
	return t
}

func (t *failoverTally) served(kind string, values []snowflake.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sets[kind].add(values)
	t.values[kind] += int64(len(values))
}

func (t *failoverTally) refused(code string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusals[code]++
}

// failedID calls explain, which reads a whole log, only for the first fault.
func (t *failoverTally) failedID(explain func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failedIDs++; t.fault == nil {
		t.fault = explain()
	}
}

func (t *failoverTally) broke(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fault == nil {
		t.fault = err
	}
}

func (t *failoverTally) survived(incident string, pause time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.incidents[incident]++
	t.pauses[incident] = max(t.pauses[incident], pause)
}

// verdict returns an error if a value was repeated, or a request failed that must not.
func (t *failoverTally) verdict() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(t.sets)) {
		set := t.sets[kind]
		if set.settle(); set.duplicates > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %s %s were repeats", t.database, grouped(set.duplicates), kind))
		}
	}
	if t.fault != nil {
		err = errors.Join(err, fmt.Errorf("%s: %w", t.database, t.fault))
	}
	return err
}

// printFailovers prints a column for each database. The load must have ended, and the verdicts been taken.
func printFailovers(w io.Writer, tallies []*failoverTally) {
	if len(tallies) == 0 {
		return
	}
	row := func(name string, cell func(*failoverTally) string) {
		fmt.Fprintf(w, "%-32s", name)
		for _, t := range tallies {
			fmt.Fprintf(w, " %13s", cell(t))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
	row("", func(t *failoverTally) string { return t.database })
	for _, name := range []string{lossyPromotion, switchover, restoredDump, restoredFiles} {
		row(name, func(t *failoverTally) string { return grouped(t.incidents[name]) })
		row("  longest wait for all nodes", func(t *failoverTally) string { return t.pauses[name].Round(time.Millisecond).String() })
	}
	for _, kind := range slices.Sorted(maps.Keys(tallies[0].sets)) {
		row(kind, func(t *failoverTally) string { return grouped(t.values[kind]) })
		row("  repeats", func(t *failoverTally) string { return grouped(t.sets[kind].duplicates) })
	}
	row("failed /id on running nodes", func(t *failoverTally) string { return grouped(t.failedIDs) })
	row("refused requests of any kind", func(t *failoverTally) string { return grouped(total(t.refusals)) })
	codes := map[string]int64{}
	for _, t := range tallies {
		maps.Copy(codes, t.refusals)
	}
	for _, code := range slices.Sorted(maps.Keys(codes)) {
		row("  "+code, func(t *failoverTally) string { return grouped(t.refusals[code]) })
	}
}
