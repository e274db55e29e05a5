//go:build unix

package e2e

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// smallPool is a cluster with 32 workers, of which a steady node holds two.
type smallPool struct {
	t      *testing.T
	store  []string
	steady *node
}

func newSmallPool(t *testing.T) smallPool {
	p := smallPool{t: t, store: []string{"--db", storetest.NewRedis(t).NewURL(t)}}
	p.steady = p.node("steady").start()
	return p
}

func (p smallPool) node(name string, flags ...string) *node {
	return newNode(p.t, name, slices.Concat(p.store, timingFlags(shortGrace), []string{"--layout", "js53"}, flags)...)
}

// tryID takes an ID, unless the node refuses with one of the codes.
func (n *node) tryID(codes ...string) {
	n.t.Helper()
	ids, err := n.IDs(n.t.Context(), 1)
	n.issued = append(n.issued, ids...)
	if refusal, refused := errors.AsType[*harness.Refusal](err); !refused || !slices.Contains(codes, refusal.Code) {
		must(n.t, err)
	}
}

// wantRoomForOthers demands that a node kept to its share, and that a healthy one can still start.
func (p smallPool) wantRoomForOthers(greedy *node) {
	const share = 32/8 + 2 // and the worker and the spare that it may be using
	kept := 0
	workers, err := workersIn(p.t, p.store)
	must(p.t, err)
	for _, w := range workers {
		isFree := (w.State == "released" || w.State == "expired") && time.Until(w.Timestamp) < time.Minute
		if w.Holder == greedy.Name && !isFree {
			kept++
		}
	}
	if kept > share {
		p.t.Errorf("%s keeps %d of the 32 workers from others, want %d at most", greedy.Name, kept, share)
	}
	healthy := p.node("healthy").start()
	healthy.awaitSpare()
	healthy.tryID()
	p.steady.tryID()
	wantUnique(p.t, greedy, healthy, p.steady)
}

// crashLoop starts and kills a node more often than it takes to empty the pool.
func (p smallPool) crashLoop(n *node) {
	for range 22 {
		must(p.t, n.Start(bounded(p.t)))
		if n.awaitState("ready", "no_worker") == "ready" {
			n.tryID()
		}
		n.kill()
		must(p.t, os.RemoveAll(n.DataDir()))
	}
	p.wantRoomForOthers(n)
}

func testCrashLoopLosingItsJournal(t *testing.T) {
	p := newSmallPool(t)
	p.crashLoop(p.node("crashing"))
}

func testCrashLoopWithoutDataFolder(t *testing.T) {
	p := newSmallPool(t)
	n := p.node("crashing", "--data-dir", "")
	p.crashLoop(n)

	// Its leases were short, so it gets a worker again. That lease grows as the process lives on.
	first := n.start().awaitStatus("a lease", func(s harness.Status) bool { return s.LeaseSeconds > 0 }).LeaseSeconds
	if first > time.Hour.Seconds()/2 {
		t.Fatalf("a process with no journal starts with a lease of %.0f s", first)
	}
	n.awaitStatus("a longer lease", func(s harness.Status) bool { return s.LeaseSeconds > 2*first })
}

// testFlappingClock leaves each worker that the node gives up with a past that is minutes ahead.
func testFlappingClock(t *testing.T) {
	const flap = 5 * time.Minute
	p := newSmallPool(t)
	n := p.node("flapping", "--heartbeat", "200ms").start()
	for range 35 {
		for _, step := range []time.Duration{flap, -flap} {
			n.StepClock(step)
			n.tryID("clock_rollback", "no_worker")
		}
	}
	p.wantRoomForOthers(n)
}
