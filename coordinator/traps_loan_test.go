package coordinator

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

// The stories of leases to applications. scripts/mutants.sh takes the safeguards of the traps out.

// request runs one request of an application to its end.
func (s story) request(a *app, request func(*process) error, node *process) (err error) {
	s.Helper()
	caller := a.spawn(func() { err = request(node) })
	s.await("an answer", func() bool { return caller.done })
	return err
}

func (s story) borrower(node *process) *app {
	s.Helper()
	a := s.newApp("app")
	if err := s.request(a, a.borrow, node); err != nil {
		s.Fatal(err)
	}
	return a
}

// drain has the applications use every tick that they may, however far ahead of the clock.
func drain(apps ...*app) {
	for _, a := range apps {
		for a.issue() {
		}
	}
}

// borrowAll takes every worker that a node will lend.
func (s story) borrowAll(node *process) (apps []*app) {
	for {
		a := s.newApp("other")
		if s.request(a, a.borrow, node) != nil {
			return apps
		}
		apps = append(apps, a)
	}
}

func TestALoanGrowsOnAnyNodeAndIsGivenBack(t *testing.T) {
	s := newStory(t, 3, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	a := s.borrower(p)
	if left := a.loan.CeilingMs - s.trueMs(); left > 15_000 {
		t.Errorf("a new loan lasts %d ms", left)
	}
	for range 14 {
		s.run(5 * time.Second)
		if err := s.request(a, a.renew, q); err != nil || !a.issue() {
			t.Fatal(err)
		}
	}
	if left := duration(a.loan.CeilingMs - s.trueMs()); left < 59*time.Minute {
		t.Errorf("after a minute it lasts %s", left)
	}
	worker := a.loan.Worker
	a.markMs = 0
	if err := s.request(a, a.giveBack, p); err != nil || s.record(int(worker)).ReservedUntilMs < s.trueMs()-1000 {
		t.Errorf("after a release with too low a mark: %+v, %v", s.record(int(worker)), err)
	}
}

func TestApplicationsLeaveAQuarterOfThePoolAndNodesRecordsAlone(t *testing.T) {
	s := newStory(t, 4, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	var apps []*app
	for i := range 20 {
		a := s.newApp("app")
		a.spawn(func() { _ = a.borrow([]*process{p, q}[i%2]) })
		apps = append(apps, a)
	}
	s.run(5 * time.Second)
	apps = append(slices.DeleteFunc(apps, func(a *app) bool { return a.loan.Token == "" }), s.borrowAll(p)...)
	if len(apps) != 12 {
		t.Errorf("%d of 16 workers are lent", len(apps))
	}
	thief := apps[0]
	for _, request := range []func(*process) error{thief.renew, thief.giveBack} {
		thief.loan = Loan{Worker: 0, Token: s.record(0).Token}
		if err := s.request(thief, request, q); !errors.Is(err, ErrStaleLoan) {
			t.Errorf("with a node's token: %v", err)
		}
	}
}

func TestACrashingApplicationLeavesWorkersToOthers(t *testing.T) {
	s := newStory(t, 4, tick)
	p := s.start(s.host("a", noSpares))
	for range 2 {
		a := s.borrower(p)
		for range 13 {
			s.run(5 * time.Second)
			_ = s.request(a, a.renew, p)
		}
	}
	s.run(abandonedAfter + time.Second)
	a := s.newApp("app")
	if err := s.request(a, a.borrow, p); err == nil || !strings.Contains(err.Error(), "not stopping cleanly") || len(s.borrowAll(p)) != 10 {
		t.Errorf("got %v", err)
	}
}

func TestTrapLoanEndsAheadOfTheClock(t *testing.T) {
	s := newStory(t, 2, tick)
	p := s.start(s.host("a", noSpares))
	a := s.borrower(p)
	drain(a)
	_ = s.request(a, a.giveBack, p)
	s.run(time.Second)
	drain(s.borrowAll(p)...)
}

// The pool has four workers, so none sits out.
func TestTrapLoanIsLost(t *testing.T) {
	s, p, _ := withReplica(t, 2, noSpares, func(c *Config) { c.FailoverGrace = 5 * time.Second })
	for _, earlier := range s.borrowAll(p) {
		_ = s.request(earlier, earlier.giveBack, p)
	}
	s.run(time.Second)
	replica := s.store.backup()
	a := s.borrower(p)
	for range 8 {
		s.run(2 * time.Second)
		_ = s.request(a, a.renew, p)
	}
	s.store.failOver(replica)
	s.run(10 * time.Second)
	s.wantPhase(fence.Open)
	drain(append(s.borrowAll(p), a)...)
	if err := s.request(a, a.renew, p); err != nil {
		t.Errorf("the loan cannot be renewed after the fence: %v", err)
	}
}

// restoreToBeforeALoan loses nothing but one loan: no check-in, no record and no incarnation.
func (s story) restoreToBeforeALoan(p *process) *app {
	for _, earlier := range s.borrowAll(p) {
		_ = s.request(earlier, earlier.giveBack, p)
	}
	s.run(time.Second)
	s.afterCheckIn(p)
	dump := s.store.backup()
	a := s.borrower(p)
	s.store.restore(dump)
	return a
}

func TestTrapLenderMeetsTheRecordFromBeforeItsLoan(t *testing.T) {
	s := newStory(t, 2, tick)
	p := s.start(s.host("a", noSpares))
	a := s.restoreToBeforeALoan(p)
	drain(append(s.borrowAll(p), a)...)
	s.run(time.Second)
	if err := s.request(a, a.renew, p); err != nil {
		t.Errorf("the loan was not written back: %v", err)
	}
}

func TestTrapOnlyTheLendersNoteKnowsOfTheLoan(t *testing.T) {
	s := newStory(t, 2, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	q.cutOff = true
	a := s.restoreToBeforeALoan(p)
	p.kill()
	s.start(p.host)
	q.cutOff = false
	s.run(time.Second)
	drain(append(s.borrowAll(q), a)...)
}

// The pool is large enough for the lender's next routine look at it to come too late.
func TestTrapPeerLendsAfterTheLenderIsBack(t *testing.T) {
	s := newStory(t, 6, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	q.cutOff = true
	a := s.restoreToBeforeALoan(p)
	p.cutOff = true
	s.run(time.Second)
	p.cutOff = false
	s.afterCheckIn(p)
	q.cutOff = false
	s.afterCheckIn(q)
	drain(append(s.borrowAll(q), a)...)
}

func TestTrapLoanWasRenewedByANodeThatNeverSigns(t *testing.T) {
	s := newStory(t, 2, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	a := s.borrower(p)
	replica := s.store.backup()
	for _, node := range []*process{p, q, q, q, q, q, q} {
		s.run(5 * time.Second)
		_ = s.request(a, a.renew, node)
	}
	q.kill()
	s.store.failOver(replica)
	s.run(time.Minute)
	drain(append(s.borrowAll(p), a)...)
}

// The first borrower's loan lapses and another takes the worker, which the store then forgets.
func TestTrapLapsedLoanIsRenewedAfterALoss(t *testing.T) {
	s := newStory(t, 2, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	first := s.borrower(p)
	replica := s.store.backup()
	s.run(16 * time.Second)
	others := s.borrowAll(q)
	q.cutOff = true
	s.store.failOver(replica)
	s.run(3 * time.Second)
	_ = s.request(first, first.renew, p)
	drain(append(others, first)...)
}

// The store has lost a renewal, so the borrower's mark lies beyond the ceiling that it shows.
func TestTrapLoanEndsBeyondALostRenewal(t *testing.T) {
	s := newStory(t, 2, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	a := s.borrower(p)
	replica := s.store.backup()
	for range 4 {
		s.run(5 * time.Second)
		_ = s.request(a, a.renew, q)
	}
	q.kill()
	s.store.failOver(replica)
	s.run(3 * time.Second)
	drain(a)
	_ = s.request(a, a.giveBack, p)
	s.run(20 * time.Second)
	drain(s.borrowAll(p)...)
}

// A renewal lands after its loan has lapsed, and the store's history ends in between.
func TestTrapLateRenewalOfALoanIsLost(t *testing.T) {
	s := newStory(t, 2, tick)
	p, q := s.start(s.host("a", noSpares)), s.start(s.host("b", noSpares))
	a := s.borrower(p)
	s.run(14 * time.Second)
	q.intercept = func(entries []Entry) fate {
		if entries[0].Worker == a.loan.Worker {
			return fate{lateBy: 4 * time.Second}
		}
		return fate{}
	}
	_ = s.request(a, a.renew, q)
	q.intercept = nil
	s.await("the loan to lapse", func() bool { return s.trueMs() > a.loan.CeilingMs+1500 })
	replica := s.store.backup()
	for range 5 {
		s.run(5 * time.Second)
		if err := s.request(a, a.renew, q); err != nil {
			t.Fatal(err)
		}
	}
	q.kill()
	s.store.failOver(replica)
	s.run(20 * time.Second)
	drain(append(s.borrowAll(p), a)...)
}

func TestARequestsOldReadDoesNotBringALostClusterBack(t *testing.T) {
	s := newStory(t, 2, tick)
	p := s.start(s.host("a", noSpares))
	_, _ = p.node.look(t.Context(), func() (Snapshot, error) {
		p.node.locked(func() { _ = p.node.loseCluster(p.node.cluster.ID, "the heartbeat found it gone meanwhile") })
		return s.store.current(), nil
	})
	if refusal := p.node.refusal(); refusal == nil || refusal.Code != CodeClusterLost {
		t.Errorf("got %v", refusal)
	}
}

func TestAWorkerThatWasReservedAndHandedBackDoesNotLookLost(t *testing.T) {
	s := newStory(t, 2, tick)
	p := s.start(s.host("a", noSpares))
	a := s.borrower(p)
	worker := a.loan.Worker
	err := errors.Join(s.request(a, a.giveBack, p), s.request(a, func(p *process) error {
		_, err := a.ask(p, func(n *Node) (Loan, error) {
			err := reserve(t.Context(), n.store, map[int64]bool{worker: true})
			if err == nil {
				_, err = ReleaseForeign(t.Context(), n.store, worker, 0)
			}
			return Loan{}, err
		})
		return err
	}, p))
	if err != nil {
		t.Fatal(err)
	}
	s.store.replaceServer()
	if took := s.awaitLift(); took > 2*time.Second {
		t.Errorf("a switchover that lost nothing was fenced for %s", took)
	}
}
