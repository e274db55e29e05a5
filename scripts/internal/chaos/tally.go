//go:build unix

package main

import (
	"maps"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// anyNode is the key of the whole cluster's gap.
const anyNode = "any node"

// tally gathers what happens in an experiment. It is safe for concurrent use.
type tally struct {
	layout snowflake.Layout
	now    func() time.Time
	began  time.Time

	mu               sync.Mutex
	set              idSet
	ids, answers     int64
	faults, failures map[string]int64 // by name, and by error code
	gaps             map[string]gap   // by node
	firstUser        map[int64]string // by worker
	reused           map[int64]bool   // the workers that a second node has issued from
}

// gap follows the stretches without IDs. Its times count from the start of the load.
type gap struct{ lastServed, longest time.Duration }

func (g gap) endedAt(at time.Duration) gap { return gap{at, max(g.longest, at-g.lastServed)} }

func newTally(layout snowflake.Layout, now func() time.Time) *tally {
	t := &tally{
		layout: layout, now: now, began: now(), faults: map[string]int64{}, failures: map[string]int64{},
		gaps: map[string]gap{anyNode: {}}, firstUser: map[int64]string{}, reused: map[int64]bool{},
	}
	for _, role := range roles {
		t.gaps[role.name] = gap{}
	}
	return t
}

func (t *tally) injected(fault string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults[fault]++
}

func (t *tally) failed(code string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures[code]++
}

// served records one answer, and fails if an ID does not fit the layout.
func (t *tally) served(node string, ids []snowflake.ID) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set.add(ids)
	t.ids += int64(len(ids))
	t.answers++
	at := t.now().Sub(t.began)
	t.gaps[node], t.gaps[anyNode] = t.gaps[node].endedAt(at), t.gaps[anyNode].endedAt(at)
	for i, id := range ids {
		if i > 0 && id == ids[i-1]+1 && int64(id)%t.layout.Sequences() != 0 {
			continue // the same worker as before
		}
		parts, err := t.layout.Decode(id)
		if err != nil {
			return err
		}
		if first, used := t.firstUser[parts.Worker]; !used {
			t.firstUser[parts.Worker] = node
		} else if first != node {
			t.reused[parts.Worker] = true
		}
	}
	return nil
}

// report covers all that has happened so far, gaps that have not ended included.
func (t *tally) report() *report {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set.settle()
	r := &report{
		layout: t.layout, elapsed: t.now().Sub(t.began), ids: t.ids, answers: t.answers,
		duplicates: t.set.duplicates, examples: t.set.examples, reusedWorkers: len(t.reused),
		faults: maps.Clone(t.faults), failures: maps.Clone(t.failures), gaps: map[string]time.Duration{},
	}
	for name, g := range t.gaps {
		r.gaps[name] = g.endedAt(r.elapsed).longest
	}
	return r
}
