package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

func TestASwitchoverThatLosesNothingLeavesNoGap(t *testing.T) {
	s, p, _ := withReplica(t, 5)
	q, r := s.start(s.host("b")), s.start(s.host("c"))
	last := s.count(p, "strict", 5)
	s.store.down = true
	s.run(time.Minute)
	s.store.replaceServer()
	s.store.down = false
	if took := s.awaitLift(); took > 2*p.config.Heartbeat {
		t.Errorf("the fence lifted %s after the outage", took)
	}
	if next := s.count(q, "strict", 1); next != last+1 || s.store.current().NextWorker != 6 {
		t.Errorf("%d came after %d, and %d workers have records", next, last, s.store.current().NextWorker)
	}
	s.wantWorkers(r, []int64{4}, []int64{5})
}

func TestALossSkipsAsMuchAgainAndFailsNoID(t *testing.T) {
	s, p, replica := withReplica(t, 5, func(c *Config) { c.DataDir = "" }, lease(3*time.Second))
	s.count(p, "plain", 90)
	s.run(3 * time.Second)
	s.store.failOver(replica)
	for range 200 {
		s.run(100 * time.Millisecond)
		s.issue(p)
	}
	plain, strict := s.count(p, "plain", 1), s.count(p, "strict", 1)
	if plain != 1+2*90 || strict != 1+10*4 {
		t.Errorf("the counters go on at %d and %d", plain, strict)
	}
	status := p.node.Status().Fence
	if lost := status.LostUntil.Sub(status.LostFrom); status.Raised != 1 || lost < 2*time.Second || lost > 4*time.Second {
		t.Errorf("the status is %+v", status)
	}
	for key := range s.store.items {
		if key != "fence" && key != p.holder {
			t.Errorf("key %s is left", key)
		}
	}
}

func TestAFenceRefusesRangesAndLetsBuffersBeServed(t *testing.T) {
	s, p, replica := withReplica(t, 3)
	s.count(p, "plain", 1)
	s.run(time.Second)
	s.store.failOver(replica)
	s.run(3 * time.Second)
	s.count(p, "plain", 2)
	if _, err := s.tryCount(p, "plain", 1); !errors.As(err, new(*fence.FencedError)) {
		t.Errorf("got %v", err)
	}
}

func TestATagThatWasCreatedInTheLossComesBack(t *testing.T) {
	s, p, replica := withReplica(t, 3)
	delete(replica.tables.tags, "strict")
	last := s.count(p, "strict", 50)
	s.store.failOver(replica)
	s.awaitLift()
	if next := s.count(p, "strict", 1); next != 1+2*last || !s.store.tags["strict"].Strict {
		t.Errorf("%d came after %d, from %+v", next, last, s.store.tags["strict"])
	}
}

func TestAPowerCutToEverythingHealsUnaided(t *testing.T) {
	s, p, _ := withReplica(t, 5)
	q := s.start(s.host("b"))
	s.count(p, "plain", 10)
	s.count(q, "strict", 10)
	s.powerCut(p.host)
	s.powerCut(q.host)
	s.run(time.Hour)
	s.store.replaceServer()
	p = p.restart()
	s.run(time.Minute)
	s.issue(p)
	s.wantPhase(fence.InDoubt)
	q = q.restart()
	s.awaitOpen()
	s.count(q, "plain", 10)
	if s.fence().Lost != (fence.Span{}) {
		t.Errorf("a loss is reported: %+v", s.fence())
	}
}

func TestTheLastNodeToStopVouchesForARestart(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	last := s.count(p, "strict", 5)
	s.stop(p)
	s.run(time.Hour)
	s.store.replaceServer()
	p = p.restart()
	s.awaitLift()
	if next := s.count(p, "strict", 1); next != last+1 {
		t.Errorf("%d came after %d", next, last)
	}
}

func TestAFenceOutlastsRestartsAndFurtherFailovers(t *testing.T) {
	s, p, dump := withReplica(t, 5)
	s.count(p, "plain", 100)
	p.kill()
	s.store.failOver(dump)
	q := s.host("new").start()
	for range 3 {
		s.keepUsing(20*time.Second, q)
		s.wantPhase(fence.InDoubt)
		s.stop(q)
		s.store.replaceServer()
		q = q.restart()
	}
	s.run(20 * time.Second)
	s.recover(q.config, 1000)
	s.count(q, "plain", 100)

	// The gap has covered what the old node finds missing.
	generation := s.fence().Generation
	s.count(s.start(p.host), "plain", 10)
	if s.fence().Generation != generation {
		t.Errorf("the store was fenced again: %+v", s.fence())
	}
}

func TestRecoveryWithNoNodeRunning(t *testing.T) {
	s, p, dump := withReplica(t, 5)
	s.count(p, "plain", 100)
	p.cutOff = true
	s.store.restore(dump)
	s.recover(p.config, 1000)
	q := s.start(s.host("new"))
	s.keepUsing(4*time.Second, p, q)
	s.count(q, "plain", 10)
	if _, worker := s.issue(q); worker != 2+4 {
		t.Errorf("the new node has worker %d, so four did not sit out", worker)
	}
}

func TestNoFenceWaitsForTheDead(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	s.start(s.host("b")).kill()
	s.run(10 * time.Second)
	s.store.replaceServer()
	if took := s.awaitLift(); took > p.config.Heartbeat {
		t.Errorf("the fence took %s", took)
	}
}

func TestKeysOfStoppedHoldersAreBoundedAndTheirLossIsNoEvidence(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	s.stop(p)
	for i := range 200 {
		s.stop(s.start(s.host(fmt.Sprint("pod", i), noSpares)))
	}
	if _, kept := s.store.items[p.holder]; kept || len(s.store.items) > 135 {
		t.Fatalf("%d keys are kept", len(s.store.items))
	}
	s.issue(s.start(p.host))
	if state := s.fence(); state.Generation != 0 {
		t.Errorf("the store was fenced: %+v", state)
	}
}

func TestABacklogThatIsAppliedLateLosesNoCluster(t *testing.T) {
	s, p, replica := withReplica(t, 5)
	s.count(p, "plain", 100)
	s.run(3 * time.Second)
	whole := s.store.backup()
	s.store.failOver(replica)
	s.keepUsing(5*time.Second, p)
	whole.tables.items["fence"] = s.store.items["fence"]
	s.store.restore(whole)
	s.keepUsing(20*time.Second, p)
	s.count(p, "plain", 100)
	s.wantWorkers(p, []int64{0}, []int64{1})
}

func TestALostClusterGrantsNothingUntilItIsRestored(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	s.count(p, "plain", 100)
	s.store.restore(newSimStore("").backup())
	s.run(time.Second)
	s.wantRefusal(p, CodeClusterLost)
	if _, err := s.tryCount(p, "plain", 1); !errors.Is(err, p.node.halted) || len(s.store.items) > 0 {
		t.Errorf("got %v, and the store has %v", err, s.store.items)
	}
	s.store.restore(dump)
	s.awaitLift()
	s.issue(p)
	s.count(p, "plain", 100)
}

func TestAWorkerFoundTakenIsGivenUpAndReported(t *testing.T) {
	s, _, dump := withReplica(t, 3)
	late := s.start(s.host("late"))
	s.issue(late)
	late.cutOff, late.excusedIDs = true, true
	s.store.failOver(dump)
	s.awaitLift()
	q := s.start(s.host("new", func(c *Config) { c.Workers, c.Spares = 1, 0 }))
	s.wantWorkers(q, []int64{3}, nil)
	late.cutOff = false
	s.awaitLift()
	status := late.node.Status()
	if len(status.Collisions) != 1 || status.Collisions[0].Worker != 3 || slices.Contains(status.Spares, 3) {
		t.Errorf("the late node has %+v", status)
	}
	s.issue(late)
}

func TestARewrittenRecordShowsNoCollisionToAHolderOfLongAgo(t *testing.T) {
	for name, rewrite := range map[string]func(*Node, Entry) error{
		"it sits out": func(n *Node, entry Entry) error {
			r, _ := parseRecord(entry.Data)
			entry.Data = n.unclaimed(r, 0).encode()
			_, err := n.store.Swap(t.Context(), []Entry{entry})
			return err
		},
		"it was reserved and handed back": func(n *Node, entry Entry) error {
			reserveErr := reserve(t.Context(), n.store, map[int64]bool{entry.Worker: true})
			_, err := ReleaseForeign(t.Context(), n.store, entry.Worker, 0)
			return errors.Join(reserveErr, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, peer, _ := withReplica(t, 3, noSpares)
			early := s.start(s.host("early", noSpares, lease(10*time.Second)))
			_, worker := s.issue(early)
			early.kill()
			s.run(time.Minute)
			s.stop(s.start(s.host("next", noSpares)))
			var err error
			rewriting := peer.spawn(func() { err = rewrite(peer.node, s.store.current().Entries[worker]) })
			if s.await("the rewrite", func() bool { return rewriting.done }); err != nil {
				t.Fatal(err)
			}
			early.offsetMs -= time.Hour.Milliseconds() // so that its lease seems to run
			late := s.start(early.host)
			s.run(5 * time.Second)
			if collisions := late.node.Status().Collisions; len(collisions) > 0 || s.fence().Generation != 0 {
				t.Errorf("the collisions are %+v, and the fence is %+v", collisions, s.fence())
			}
		})
	}
}

func TestACopiedNoteGetsItsOwnPlaceOnTheRoll(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	clone := s.host("a")
	clone.notes = []*simNote{{content: slices.Clone(p.notes[0].content)}}
	q := s.start(clone)
	s.run(5 * time.Second)
	if p.holder == q.holder || s.fence().Generation != 0 {
		t.Errorf("the holders are %s and %s, and the fence is %+v", p.holder, q.holder, s.fence())
	}
	s.count(p, "plain", 5)
	s.count(q, "plain", 5)
}

func TestALockedRowHoldsUpTheLiftButNeitherRenewalsNorTheOtherMargins(t *testing.T) {
	s, p, replica := withReplica(t, 5, lease(time.Minute))
	s.count(p, "plain", 90)
	s.run(time.Second)
	s.store.failOver(replica)
	p.beforeTag = func(p *process, name string) error {
		if name != "strict" {
			return nil
		}
		p.Sleep(2 * time.Second)
		return context.DeadlineExceeded
	}
	s.run(4 * time.Minute)
	s.issue(p)
	p.beforeTag = nil
	s.awaitOpen()
	if next := s.count(p, "plain", 1); next != 1+2*90 {
		t.Errorf("the counter goes on at %d", next)
	}
}

func TestAMarginWhoseReplyIsLostIsNotAppliedOnTopOfItself(t *testing.T) {
	s, p, replica := withReplica(t, 5)
	s.count(p, "plain", 90)
	s.run(time.Second)
	s.store.failOver(replica)
	s.await("the margin", func() bool { return s.store.tags["plain"].Next > 91 })
	p.kill()
	p = p.restart()
	s.awaitOpen()
	if next := s.count(p, "plain", 1); next != 1+2*90 {
		t.Errorf("the counter goes on at %d", next)
	}
}

func TestASlowLifterIsLeftToFinish(t *testing.T) {
	s, p, _ := withReplica(t, 5)
	q := s.start(s.host("b"))
	s.withManyTags(400, p.host, q.host)
	replica := s.store.backup()
	s.run(time.Second)
	s.store.failOver(replica)
	s.awaitLift()
	if first, last := s.store.tags["t000"].Next, s.store.tags["t399"].Next; first != 31 || last != 31 {
		t.Errorf("the counters are at %d and %d", first, last)
	}
}

func TestAHolderThatSignedAndLeftNeedNotSignTheNextFence(t *testing.T) {
	s, _, _ := withReplica(t, 3)
	q := s.start(s.host("b"))
	replica := s.store.backup()
	s.run(2 * time.Second)
	s.store.failOver(replica)
	s.run(5 * time.Second)
	s.stop(q)
	s.store.replaceServer()
	s.awaitOpen()
}

// wantCleanSwitchover demands that a fence which has no loss to find finds none.
func (s story) wantCleanSwitchover() {
	s.Helper()
	s.store.replaceServer()
	if took := s.awaitLift(); took > 3*time.Second || s.fence().Lost != (fence.Span{}) {
		s.Errorf("the switchover took %s: %+v", took, s.fence())
	}
}

func TestAWorkerThatSatOutIsNoLostTake(t *testing.T) {
	s, _, _ := withReplica(t, 3, noSpares, lease(time.Minute))
	var others []*process
	for i := range 7 {
		others = append(others, s.start(s.host(fmt.Sprint("n", i), noSpares, lease(time.Minute))))
	}
	for _, q := range others {
		s.stop(q)
		s.run(time.Second)
	}
	others[0].host.config.Name = "n6" // so that its note has a worker that it does not take again
	s.start(others[0].host)
	replica := s.store.backup()
	s.run(2 * time.Second)
	s.store.failOver(replica)
	s.awaitLift()
	s.run(time.Minute)
	s.wantCleanSwitchover()
}

func TestAnOldNoteTakesNoWorkerThatTheFirstReleaseHasHandedOn(t *testing.T) {
	s, _, _ := withReplica(t, 2, noSpares)
	b := s.host("b", noSpares)
	s.stop(s.start(b))
	s.stop(s.start(b))
	s.store.editRecord(1, func(r *record) { r.Serial, r.FromMs, r.Generation, r.Token, r.Holder = 0, 0, 0, "old", "c" })
	s.run(time.Second)
	c := s.start(s.host("c", noSpares))
	s.start(b)
	s.run(5 * time.Second)
	s.wantCleanSwitchover()
	s.wantWorkers(c, []int64{1}, nil)
}

func TestSlowLiftersSetNoMoreWorkersAsideThanOne(t *testing.T) {
	s, p, _ := withReplica(t, 6, func(c *Config) { c.FailoverGrace = time.Second })
	q := s.start(s.host("b", func(c *Config) { c.FailoverGrace = time.Second }))
	replica := s.store.backup()
	s.run(time.Second)
	s.store.failOver(replica)
	for _, lifter := range []*process{p, q} {
		lifter.beforeCreate = func(p *process) { p.Sleep(1500 * time.Millisecond) }
	}
	s.awaitLift()
	if next := s.store.current().NextWorker; next > 4+8+1 {
		t.Errorf("%d workers have records", next)
	}
}

func TestACallBeforeTheFirstCheckInWaitsForIt(t *testing.T) {
	s := newStory(t, 3, tick)
	s.count(s.host("a").start(), "plain", 1)
}
