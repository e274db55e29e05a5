package coordinator

import (
	"testing"
	"time"
)

// Each trap is a history in which a plausible, simpler protocol repeats an ID.
// scripts/mutants.sh puts each such mistake in, to show that its story catches it.

// lastWorker fills one half of a pool of two, so that everyone else competes for worker 1.
func lastWorker(t *testing.T, unit time.Duration) story {
	s := newStory(t, 1, unit)
	s.start(s.host("bystander", noSpares))
	return s
}

func TestTrapReleaseAfterAnIdleResume(t *testing.T) {
	s := lastWorker(t, 10*time.Millisecond)
	a, b := s.host("a", noSpares), s.host("b", noSpares, lease(300*time.Millisecond))
	p := s.start(a)
	s.keepAsking(time.Second, p)
	p.kill()
	a.stepClock(-time.Second)
	p = a.start()
	s.stop(p) // before any request, and before any heartbeat has written a timestamp

	b.stepClock(-time.Second)
	q := s.start(b)
	s.keepAsking(2*time.Second, q)
	s.issue(q)
}

func TestTrapBoundInsideACoarseTick(t *testing.T) {
	s := newStory(t, 1, time.Second)
	a := s.host("a", noSpares)
	for _, end := range []func(*process){(*process).kill, s.stop, (*process).kill, s.stop} {
		p := s.start(a)
		if _, worker := s.issue(p); worker != 0 {
			t.Fatalf("a restart has worker %d", worker)
		}
		end(p)
	}
}

func TestTrapOneMarkForAllWorkers(t *testing.T) {
	s := newStory(t, 2, 10*time.Millisecond)
	a := s.host("a")
	p := s.start(a)
	s.keepAsking(2*time.Second, p)
	s.store.down = true
	a.stepClock(-time.Second)
	s.issue(p) // on the spare; worker 0 cannot be released
	p.kill()

	p = s.start(a)
	s.keepAsking(300*time.Millisecond, p)
	a.stepClock(-200 * time.Millisecond) // only worker 0 is left to turn to, and its past is ahead
	s.keepAsking(2*time.Second, p)
	s.issue(p)
}

func TestTrapRetiredWorkerAsASpare(t *testing.T) {
	s := newStory(t, 2, 10*time.Millisecond)
	a := s.host("a")
	p := s.start(a)
	s.store.down = true
	s.keepAsking(2*time.Second, p)
	a.stepClock(-time.Second)
	s.keepAsking(200*time.Millisecond, p)
	a.stepClock(-500 * time.Millisecond)
	s.keepAsking(100*time.Millisecond, p)
	s.wantRefusal(p, CodeClockRollback)

	s.keepAsking(5*time.Second, p)
	a.stepClock(-time.Second) // by now the clock has passed worker 0's mark
	if _, worker := s.issue(p); worker != 0 {
		t.Errorf("the retired worker was passed over for %d", worker)
	}
}

func TestTrapReleaseLandsLate(t *testing.T) {
	s := lastWorker(t, 10*time.Millisecond)
	a := s.host("a", noSpares)
	p := s.start(a)
	s.issue(p)
	s.await("the end of the heartbeat", func() bool { return p.idle })
	a.intercept = func([]Entry) fate { return fate{lateBy: 5 * time.Second} }
	s.stop(p)

	a.cutOff = true
	p = s.start(a)
	q := s.start(s.host("b", noSpares))
	s.keepAsking(10*time.Second, p, q)
	s.issue(q)
	s.wantRefusal(p, CodeStoreUnavailable)
}

func TestTrapOtherSettingsWhileTheStoreIsDown(t *testing.T) {
	for name, change := range map[string]func(*host){
		"epoch": func(h *host) {
			h.config.Layout, _ = h.config.Layout.WithEpoch(h.config.Layout.Epoch().Add(time.Second))
		},
		"store": func(h *host) { h.store = newSimStore("another") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 2, 10*time.Millisecond)
			a := s.host("a")
			p := s.start(a)
			s.keepAsking(2*time.Second, p)
			p.kill()
			change(a)
			a.cutOff = true
			p = a.start()
			s.keepAsking(3*time.Second, p)
			s.wantRefusal(p, CodeStoreUnavailable)
		})
	}
}

func TestTrapShorterLeaseLowersTheCeiling(t *testing.T) {
	s := lastWorker(t, 10*time.Millisecond)
	a := s.host("a", noSpares, lease(10*time.Second))
	p := s.start(a)
	a.cutOff = true

	// For a moment b's clock and the store's both say that a's lease is over.
	b := s.host("b", noSpares, lease(300*time.Millisecond), policy(PolicyReject))
	b.stepClock(11 * time.Second)
	s.store.offsetMs = 11_000
	b.intercept = func([]Entry) fate {
		b.offsetMs, s.store.offsetMs = 0, 0
		return fate{replyLost: true}
	}
	taker := s.start(b)
	b.intercept = nil
	taken := taker.node.contact.finished
	s.await("b's renewal by both corrected clocks", func() bool { return taker.node.contact.finished > taken+2 })
	taker.kill()
	if s.record(1).Holder != "b" {
		t.Fatalf("b never took the record: %+v", s.record(1))
	}

	q := s.start(s.host("c", noSpares, lease(300*time.Millisecond)))
	s.keepAsking(15*time.Second, p, q)
	s.issue(q)
}

func TestTrapParentDeletedUnderALiveNode(t *testing.T) {
	s := newStory(t, 2, 10*time.Millisecond)
	a := s.host("a")
	p := s.start(a)
	a.cutOff = true
	_ = s.store.change(func(state *Snapshot) error {
		*state = Snapshot{Identity: state.Identity, Parent: state.Parent + 100}
		return nil
	})
	q := s.start(s.host("b"))
	s.keepAsking(time.Second, p, q)
	s.wantRefusal(q, CodeClusterLost)

	a.cutOff = false
	s.run(5 * time.Second)
	s.wantRefusal(p, CodeClusterLost)
}
