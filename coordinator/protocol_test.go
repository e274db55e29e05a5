package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestOneWritePerHeartbeat(t *testing.T) {
	s := newStory(t, 5, time.Millisecond)
	p := s.start(s.host("a", func(c *Config) { c.Workers, c.Spares = 4, 2 }))
	s.wantWorkers(p, []int64{0, 1, 2, 3}, []int64{4, 5})
	s.await("a whole heartbeat", func() bool { return p.node.contact.finished == 2 })
	writes := len(s.store.states)
	s.await("ten more", func() bool { return p.node.contact.finished == 12 })
	if got := len(s.store.states) - writes; got != 10 {
		t.Errorf("%d writes in ten heartbeats", got)
	}
}

// Leaf can use only a number that has never had a record.
func TestRestartsUnderNewNamesUseUpNoNumbers(t *testing.T) {
	s := newStory(t, 10, time.Millisecond)
	p := s.start(s.host("first"))
	var last *host
	for i := range 40 {
		last = s.host(fmt.Sprint("pod-", i))
		successor := s.start(last)
		s.issue(successor)
		s.stop(p)
		p = successor
	}
	if used := s.store.current().NextWorker; used != 4 {
		t.Fatalf("two nodes at a time have used %d numbers", used)
	}

	s.store.down = true
	last.stepClock(-50 * time.Minute)
	s.issue(p) // its spare has served many nodes, and still covers this
}

func TestAWorkerLostWithItsHostIsReusedButNotAsASpare(t *testing.T) {
	s := newStory(t, 10, time.Millisecond)
	s.start(s.host("lost", lease(3*time.Second))).kill()
	s.run(5 * time.Second)
	s.wantWorkers(s.start(s.host("next")), []int64{0}, []int64{2})
}

func TestASlowClockPassesOverAWorkerThatWasJustReleased(t *testing.T) {
	s := newStory(t, 10, time.Millisecond)
	p := s.start(s.host("a", noSpares))
	s.keepAsking(time.Second, p)
	s.stop(p)
	slow := s.host("slow", noSpares)
	slow.stepClock(-time.Second)
	if _, worker := s.issue(s.start(slow)); worker != 1 {
		t.Errorf("it issues on worker %d", worker)
	}
}

func TestAFullPoolGivesTheWorkerThatHasBeenFreeLongest(t *testing.T) {
	s := newStory(t, 2, time.Millisecond)
	var all []*process
	for i := range 4 {
		all = append(all, s.start(s.host(fmt.Sprint("old-", i), noSpares)))
	}
	for _, i := range []int{2, 0, 3, 1} {
		s.issue(all[i])
		s.stop(all[i])
	}
	s.wantWorkers(s.start(s.host("new", noSpares)), []int64{2}, nil)
}

func TestRollbackWithNoSpareClaimsOne(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", noSpares)
	p := s.start(a)
	s.issue(p)
	a.stepClock(-time.Hour)
	s.issue(p)
	s.run(time.Second)
	s.wantWorkers(p, []int64{1}, nil)
	s.wantRollbacks(p, 1, "spare")
	if s.record(0).Role != roleReleased {
		t.Errorf("the old worker is %+v", s.record(0))
	}
}

func TestAnIdleNodeNoticesARollback(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a")
	p := s.start(a)
	a.stepClock(-time.Minute)
	s.run(4 * time.Second)
	if s.record(0).Role != roleReleased || s.record(1).Role != roleActive || s.record(2).Role != roleSpare {
		t.Errorf("%+v\n%+v\n%+v", s.record(0), s.record(1), s.record(2))
	}
	s.wantRollbacks(p, 1, "spare")
}

func TestContinueKeepsOrderAcrossARestartDeeperThanTheLease(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", policy(PolicyContinue))
	p := s.start(a)
	last, _ := s.issue(p)
	for _, end := range []func(*process){s.stop, (*process).kill, func(*process) { a.reboot() }} {
		end(p)
		a.stepClock(-2 * time.Hour)
		p = s.start(a)
		ids, err := s.try(p, 100)
		if err != nil || ids[0] <= last {
			t.Fatalf("%v after %d: %v", ids[:min(len(ids), 1)], last, err)
		}
		s.wantRollbacks(p, 1, "continue")
		s.run(4 * time.Second) // a heartbeat, by which a node without its journal knows its past
		last = ids[len(ids)-1]
	}
}

func TestRejectSaysHowLong(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", policy(PolicyReject))
	p := s.start(a)
	last, _ := s.issue(p)
	a.stepClock(-20 * time.Second)
	s.run(s.wantRefusal(p, CodeClockRollback))
	if id, worker := s.issue(p); id <= last || worker != 0 {
		t.Errorf("%d of worker %d, after %d", id, worker, last)
	}
	s.wantRollbacks(p, 1, "reject")
}

func TestAClockYearsAheadRuinsNothing(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a, b := s.host("a", policy(PolicyContinue)), s.host("b")
	p := s.start(a)
	// The step falls inside a batch, which goes on to use ticks from before it.
	s.after(5*time.Millisecond, func() { a.stepClock(10000 * time.Hour) })
	_, _ = s.try(p, 100)
	b.stepClock(10000 * time.Hour)
	q := s.start(b)
	s.run(10 * time.Second)
	s.wantRefusal(p, CodeClockAhead)
	s.wantRefusal(q, CodeClockAhead)
	if state := s.store.current(); len(state.Entries) != 2 || s.record(0).floorMs() > s.trueMs()+time.Hour.Milliseconds() {
		t.Fatalf("%d records, the first %+v", len(state.Entries), s.record(0))
	}

	a.offsetMs = 0
	s.issue(p)
	s.wantRollbacks(p, 0, "")
}

func TestAStoreClockThatFallsBackStopsNoOne(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	p := s.start(s.host("a"))
	s.store.offsetMs = -24 * time.Hour.Milliseconds()
	s.run(10 * time.Second)
	s.issue(p)
	if skew := p.node.Status().ClockSkew; skew.Round(time.Hour) != 24*time.Hour {
		t.Errorf("the skew shows as %s", skew)
	}
}

func TestLostRepliesStrandNoWorker(t *testing.T) {
	s := newStory(t, 4, time.Millisecond)
	s.odds.store = 0.3
	p := s.start(s.host("a", lease(30*time.Second)))
	s.run(20 * time.Second)
	s.odds.store = 0
	s.run(80 * time.Second)
	s.issue(p)
	s.stop(p)
	for worker := range s.store.current().Entries {
		if r := s.record(worker); r.Role != roleReleased {
			t.Errorf("worker %d is left as %+v", worker, r)
		}
	}
}

func TestALostWorkerIsReplacedByTheSpare(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	p := s.start(s.host("a"))
	last, _ := s.issue(p)
	s.store.editRecord(0, func(r *record) { r.Token, r.Serial, r.FromMs = "another", r.Serial+1, r.ReservedUntilMs })
	s.run(4 * time.Second)
	s.wantWorkers(p, []int64{1}, []int64{2})
	if id, _ := s.issue(p); id <= last {
		t.Errorf("%d after %d", id, last)
	}
}

func TestAStuckJournalStopsTheNodeAtItsMark(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a")
	p := s.start(a)
	a.diskFull = true
	s.run(time.Second)
	s.issue(p)
	a.diskStuck = true
	s.run(time.Second)
	s.wantRefusal(p, CodeStoreUnavailable)
	a.diskFull, a.diskStuck = false, false
	s.issue(p)
}

func TestARestoredStoreThatCanKeepNoFenceNeedsForgetCluster(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	s.store.plain = true
	a := s.host("a")
	p := s.start(a)
	backup, cluster := s.store.current(), p.node.Status().Cluster
	s.run(10 * time.Second)
	s.store.states = append(s.store.states, backup)
	s.run(4 * time.Second)
	s.wantRefusal(p, CodeClusterLost)

	for _, forget := range []string{"", "another"} {
		s.stop(p)
		a.config.ForgetCluster = forget
		p = s.start(a)
		s.wantRefusal(p, CodeClusterLost)
	}
	s.stop(p)
	a.config.ForgetCluster = cluster
	p = s.start(a)
	_, worker := s.issue(p)

	// Left in place, the flag discards nothing while the cluster is sound.
	p.kill()
	if _, again := s.issue(s.start(a)); again != worker {
		t.Errorf("worker %d, then %d", worker, again)
	}
}

func TestAFixedWorkerWaitsForItsHolder(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	fixed := func(c *Config) { c.WorkerID, c.Spares, c.OnRollback = new(int64(5)), 0, PolicyContinue }
	a, b := s.host("a", fixed, lease(3*time.Second)), s.host("b", fixed, lease(3*time.Second))
	p, q := s.start(a), s.start(b)
	s.keepAsking(10*time.Second, p, q)
	s.wantRefusal(q, CodeNoWorker)

	last, _ := s.issue(p)
	p.kill()
	b.stepClock(-time.Hour)
	s.store.offsetMs = b.offsetMs
	s.run(6 * time.Second)
	if id, worker := s.issue(q); worker != 5 || id <= last {
		t.Errorf("%d of worker %d, after %d", id, worker, last)
	}
}

func TestAStartWithFewerWorkersReleasesTheRest(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", func(c *Config) { c.Workers = 3 })
	s.start(a).kill()
	a.config.Workers = 1
	s.wantWorkers(s.start(a), []int64{0}, []int64{3})
	if roles := []role{s.record(1).Role, s.record(2).Role}; !slices.Equal(roles, []role{roleReleased, roleReleased}) {
		t.Errorf("the others are %v", roles)
	}
}

func TestARecordThatCannotBeWrittenHoldsNothingUp(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", lease(3*time.Second))
	a.intercept = func(entries []Entry) fate {
		return fate{lost: slices.ContainsFunc(entries, func(e Entry) bool { return e.Worker == 1 })}
	}
	p := s.start(a)
	s.run(time.Minute)
	s.issue(p)
	s.wantWorkers(p, []int64{0}, []int64{2})
}

func TestANodeShortOfWorkersStillSwitchesToItsSpare(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a")
	s.start(a).kill()
	a.config.Workers, a.cutOff = 2, true
	a.stepClock(-time.Minute)
	if _, worker := s.issue(s.start(a)); worker != 1 {
		t.Errorf("it issues on worker %d", worker)
	}
}

func TestALeaseTakenBehindTheTimeIsNotFreeToPeers(t *testing.T) {
	s := newStory(t, 1, time.Millisecond)
	a := s.host("a", func(c *Config) { c.Workers, c.Spares = 2, 0 })
	a.stepClock(-2 * time.Hour)
	s.start(a)
	s.wantRefusal(s.start(s.host("b")), CodeNoWorker)
	if r := s.record(0); duration(r.SkewMs).Round(time.Minute) != -2*time.Hour || duration(s.trueMs()-r.RenewedAtMs).Abs() > time.Second {
		t.Errorf("the record does not show the slow clock: %+v", r)
	}
}

func TestARollbackThatEndsBeforeASpareComesIsCounted(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", noSpares)
	p := s.start(a)
	s.issue(p)
	a.intercept = func([]Entry) fate { return fate{lateBy: time.Second} }
	s.run(time.Second)
	s.issue(p)
	a.stepClock(-7 * time.Millisecond)
	_, _ = s.try(p, 1)
	if got := p.node.Status().Rollbacks; got != 1 {
		t.Errorf("%d rollbacks", got)
	}
}

func TestAFutureClusterFormatIsRefused(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	s.store.states = []Snapshot{{Identity: []byte(`{"format":2,"cluster":7}`), Parent: 1}}
	if err := <-s.start(s.host("a")).node.Failed(); !errors.Is(err, ErrIncompatible) || len(s.store.states) > 1 {
		t.Errorf("%v, after %d writes", err, len(s.store.states)-1)
	}
}

func TestATakeWhoseReplyIsLostIsNoExpiredLease(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	a := s.host("a", noSpares)
	a.intercept = func([]Entry) fate { return fate{replyLost: true} }
	p := a.start()
	s.await("the take to be found", func() bool { return len(p.node.Status().Workers) > 0 })
	s.wantRefusal(p, CodeStarting)
	a.intercept = nil
	s.run(5 * time.Second)
	s.issue(p)
}
