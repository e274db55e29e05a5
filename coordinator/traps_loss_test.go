package coordinator

import (
	"fmt"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/segment"
)

// These traps are histories in which the store forgets, and a fence without one of its safeguards
// repeats an ID or a counter's value. scripts/mutants.sh takes each safeguard out.

const tick = 50 * time.Millisecond

// withReplica starts a node, and cuts the store's replica off just after that has checked in.
func withReplica(t *testing.T, workerBits int, adjust ...func(*Config)) (story, *process, backup) {
	s := newStory(t, workerBits, tick)
	p := s.start(s.host("a", adjust...))
	s.run(time.Second)
	s.afterCheckIn(p)
	return s, p, s.store.backup()
}

func TestTrapOnlyANewNodeSeesTheFailover(t *testing.T) {
	s, p, replica := withReplica(t, 3)
	s.count(p, "plain", 100)
	p.cutOff = true
	s.store.failOver(replica)
	q := s.start(s.host("new"))
	s.keepUsing(8*time.Second, p, q)
	s.wantRefusal(q, CodeStoreFenced)

	p.cutOff = false
	s.keepUsing(10*time.Second, p, q)
	s.issue(q)
	s.count(q, "plain", 100)
}

// The pool has four workers, so none sits out.
func TestTrapNodeThatJoinedInTheLossComesLate(t *testing.T) {
	s, p, replica := withReplica(t, 2, noSpares)
	joiner := s.start(s.host("joiner", noSpares))
	s.count(joiner, "plain", 100)
	joiner.cutOff = true
	s.store.failOver(replica)
	q := s.start(s.host("new", noSpares))
	s.keepUsing(8*time.Second, p, q, joiner)

	joiner.cutOff = false
	s.keepUsing(10*time.Second, p, q, joiner)
	s.count(q, "plain", 100)
	s.wantWorkers(joiner, []int64{1}, nil)
	s.wantWorkers(q, []int64{2}, nil)
}

func TestTrapNodeJoinsJustBeforeTheFailover(t *testing.T) {
	s, p, replica := withReplica(t, 2, noSpares)
	joiner := s.start(s.host("joiner", noSpares))
	joiner.cutOff = true
	s.store.failOver(replica)
	q := s.start(s.host("new", noSpares))
	s.keepAsking(8*time.Second, p, q, joiner)
	joiner.cutOff = false
	s.keepAsking(10*time.Second, p, q, joiner)
	s.issue(q)
}

func TestTrapLostWorkerWasUsedAheadOfTheClock(t *testing.T) {
	s, _, replica := withReplica(t, 2, noSpares, lease(time.Hour)) // so that no heartbeat sees the new record
	fast := s.host("fast", noSpares)
	fast.stepClock(30 * time.Second)
	s.keepAsking(2*time.Second, s.start(fast))
	fast.reboot()
	s.store.failOver(replica)
	signer := fast.start()
	s.run(5 * time.Second)
	s.stop(signer)
	q := s.host("new", noSpares).start()
	s.keepAsking(40*time.Second, q)
	s.issue(q)
}

// withManyTags adds counters that each take a while to write.
func (s story) withManyTags(count int, hosts ...*host) {
	for i := range count {
		name := fmt.Sprintf("t%03d", i)
		s.store.tags[name] = segment.Tag{Name: name, Next: 1, Step: 3, Delta: 1}
	}
	for _, h := range hosts {
		h.beforeTag = func(p *process, _ string) error { p.Sleep(50 * time.Millisecond); return nil }
	}
}

func TestTrapGraceEndsInTheMiddleOfAReclaim(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	h := s.host("joiner")
	s.withManyTags(200, h)
	replica := s.store.backup()
	joiner := s.start(h)
	for i := range 200 {
		s.count(joiner, fmt.Sprintf("t%03d", i), 1)
	}
	s.count(joiner, "t199", 100)
	joiner.cutOff = true
	s.store.failOver(replica)
	s.run(8 * time.Second)
	joiner.cutOff = false
	s.run(4 * time.Second)
	joiner.kill() // and its successor goes on with the rest
	h.start()
	s.awaitOpen()
	s.count(p, "t199", 100)
}

func TestTrapDumpIsLoadedTableByTable(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	q := s.start(s.host("b"))
	dump := s.store.backup()
	s.count(p, "plain", 100)
	s.run(2 * time.Second)
	counters := s.store.tags
	s.store.failOver(dump)
	s.store.tags = counters
	s.run(3 * time.Second)
	s.store.tags = dump.tables.tags
	s.awaitOpen()
	s.run(time.Second)
	s.count(q, "plain", 100)
}

func TestTrapLapsedLeaseIsRenewedInTheLoss(t *testing.T) {
	s, p, _ := withReplica(t, 1, noSpares, lease(time.Minute))
	q := s.start(s.host("b", noSpares, lease(time.Minute)))
	s.store.down = true
	s.run(70 * time.Second)
	s.store.down, q.cutOff = false, true
	s.run(3 * time.Second)
	replica := s.store.backup()
	q.cutOff = false
	s.run(4 * time.Second)
	s.issue(q)
	q.cutOff = true
	s.store.failOver(replica)
	r := s.start(s.host("new", noSpares, lease(3*time.Second)))
	s.keepAsking(40*time.Second, p, q, r)
	s.wantRefusal(r, CodeNoWorker)
}

func TestTrapReplyOutlastsTheFence(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	q := s.start(s.host("b"))
	s.run(time.Second)
	s.afterCheckIn(p)
	replica := s.store.backup()
	p.slowReserve = 3 * time.Second
	slow := p.spawn(func() { _, _ = p.count("plain") })
	s.await("the reservation", func() bool { return s.store.tags["plain"].Next > 1 })
	s.store.failOver(replica)
	if s.awaitLift() > time.Second {
		t.Fatal("someone missed a write, and so the margin covers the reservation")
	}
	s.count(q, "plain", 3)
	s.await("the slow reply", func() bool { return slow.done })
}

func TestTrapGrantToAHolderOffTheRoll(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	q := s.start(s.host("b"))
	s.run(time.Second)
	q.muted = true
	s.run(12 * time.Second)
	s.afterCheckIn(p)
	replica := s.store.backup()
	q.spawn(func() { _, _ = q.count("plain") })
	s.run(200 * time.Millisecond)
	s.store.failOver(replica)
	s.awaitLift()
	s.count(p, "plain", 3)
}

func TestTrapPeersRangeAfterASilentRestore(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	q := s.start(s.host("b"))
	s.count(q, "plain", 100)
	s.afterCheckIn(p)
	s.store.restore(dump)
	_, _ = s.tryCount(p, "plain", 1) // before any check-in
	s.awaitOpen()
	s.count(p, "plain", 100)
}

func TestTrapNewNodeRacesTheWitnessOfASilentRestore(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	s.count(p, "plain", 100)
	s.afterCheckIn(p)
	s.store.restore(dump)
	q := s.host("new").start()
	s.keepUsing(20*time.Second, q)
	s.count(q, "plain", 100)
}

func TestTrapBufferThatWasGrantedTwice(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	p.spawn(func() { _ = p.reserve("plain") })
	s.run(time.Second)
	p.cutOff = true
	s.store.restore(dump)
	q := s.start(s.host("new"))
	s.count(q, "plain", 3)
	p.cutOff = false
	s.awaitLift()
	s.count(p, "plain", 3)
}

func TestTrapCounterSetBackByHand(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	s.count(p, "plain", 99)
	s.run(time.Second)
	s.store.tags["plain"] = dump.tables.tags["plain"]
	s.keepUsing(20*time.Second, p)
	s.count(p, "plain", 100)
}

func TestTrapRestoreToAfterTheLastCheckIn(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	s.count(p, "plain", 30)
	p.kill()
	s.store.restore(dump)
	s.start(p.host)
	q := s.start(s.host("b"))
	s.keepUsing(20*time.Second, q)
	s.count(q, "plain", 100)
}

// The second create brings the store's next number level again, so only the number that it gives tells.
func TestTrapRestoreBetweenAWorkerAndItsSpare(t *testing.T) {
	s := newStory(t, 3, tick)
	p := s.host("a").start()
	p.beforeCreate = func(*process) {
		dump := s.store.backup()
		p.beforeCreate = func(*process) {
			s.store.restore(dump)
			p.beforeCreate = nil
		}
	}
	s.keepAsking(2*time.Second, p)
	p.cutOff = true
	p.offsetMs -= 1500
	s.keepAsking(2*time.Second, p)
}

// A process without the journal signs with the note, so the one that resumes has no fence to answer.
func TestTrapLapsedLeaseIsResumedAfterAnotherHasSigned(t *testing.T) {
	s, _, _ := withReplica(t, 3, noSpares)
	early := s.start(s.host("early", noSpares, lease(3*time.Second)))
	early.kill()
	replica := s.store.backup()
	s.run(4 * time.Second)
	next := s.start(s.host("next", noSpares))
	s.keepAsking(time.Second, next)
	next.cutOff = true
	s.store.failOver(replica)
	journals := early.journals
	early.journals = nil
	s.stop(s.start(early.host))
	early.journals = journals
	early.offsetMs -= 6000 // so that its lease seems to run
	s.keepAsking(10*time.Second, s.start(early.host), next)
}

func TestTrapPowerCutTakesTheEndOfTheNote(t *testing.T) {
	s, p, replica := withReplica(t, 3)
	s.count(p, "plain", 100)
	s.powerCut(p.host)
	s.store.failOver(replica)
	p = p.restart()
	s.awaitLift()
	s.count(p, "plain", 100)
}

func TestTrapStrictValuesSinceTheLastSync(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	s.count(p, "strict", 1)
	replica := s.store.backup()
	s.count(p, "strict", 3)
	s.powerCut(p.host)
	s.store.failOver(replica)
	p = p.restart()
	s.awaitLift()
	s.count(p, "strict", 10)
}

func TestTrapWitnessForgetsInAPowerCut(t *testing.T) {
	s, p, replica := withReplica(t, 3)
	joiner := s.start(s.host("joiner"))
	s.count(joiner, "plain", 100)
	joiner.cutOff = true
	s.powerCut(p.host)
	s.store.failOver(replica)
	p = p.restart()
	s.keepUsing(8*time.Second, p)
	joiner.cutOff = false
	s.keepUsing(10*time.Second, p)
	s.count(p, "plain", 100)
}

func TestTrapUnsignedHolderHasRenewed(t *testing.T) {
	s, p, _ := withReplica(t, 1, noSpares, lease(time.Minute))
	q := s.start(s.host("b", noSpares, lease(time.Minute)))
	replica := s.store.backup()
	s.run(45 * time.Second)
	q.cutOff = true
	s.store.failOver(replica)
	r := s.start(s.host("new", noSpares, lease(3*time.Second)))
	s.keepAsking(59*time.Second, p, q, r)
	s.wantRefusal(r, CodeNoWorker)
}

func TestTrapUnsignedHolderHasCounted(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	q := s.start(s.host("b"))
	replica := s.store.backup()
	s.count(q, "plain", 100)
	q.kill()
	s.store.failOver(replica)
	s.keepUsing(30*time.Second, p)
	s.wantPhase(fence.InDoubt)
	s.issue(s.start(s.host("new")))

	s.start(q.host) // and signs from its note
	s.awaitOpen()
	s.count(p, "plain", 100)
}

func TestTrapNobodyRanWhenTheBackupWasMade(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	s.stop(p)
	dump := s.store.backup()
	p, q := s.start(p.host), s.start(s.host("b"))
	s.count(q, "plain", 100)
	s.stop(p)
	s.stop(q)
	s.store.failOver(dump)
	p = p.restart()
	s.keepUsing(30*time.Second, p)
	s.wantPhase(fence.InDoubt)
	s.recover(p.config, 1000)
	s.count(p, "plain", 100)
}

// cameAndWent runs a node that takes so many values and is never seen again.
func (s story) cameAndWent(values int) {
	unseen := s.start(s.host("unseen", noSpares))
	s.count(unseen, "plain", values)
	s.keepAsking(2*time.Second, unseen)
	s.stop(unseen)
}

func TestTrapLongLossHidesMoreThanTheMargin(t *testing.T) {
	s, p, dump := withReplica(t, 3)
	s.cameAndWent(100)
	s.run(6 * time.Minute)
	s.store.failOver(dump)
	s.keepUsing(30*time.Second, p)
	s.wantPhase(fence.InDoubt)
}

func TestTrapUnseenNodeHasCounted(t *testing.T) {
	s, p, replica := withReplica(t, 3)
	s.cameAndWent(30)
	s.store.failOver(replica)
	s.awaitLift()
	s.count(p, "plain", 100)
}

func TestTrapUnseenNodeHasUsedAFreeWorker(t *testing.T) {
	s, _, replica := withReplica(t, 2, noSpares, lease(time.Hour)) // so that no heartbeat sees the new record
	began := s.now
	s.cameAndWent(1)
	s.store.failOver(replica)
	s.awaitLift()
	slow := s.host("slow", noSpares)
	slow.stepClock(began - s.now)
	q := slow.start()
	s.keepAsking(10*time.Second, q)
	s.issue(q)
}

func TestTrapUnseenNodeIsStillRunning(t *testing.T) {
	s, _, replica := withReplica(t, 5)
	unseen := s.start(s.host("unseen"))
	unseen.cutOff = true
	s.store.failOver(replica)
	s.awaitLift()
	q := s.start(s.host("new"))
	s.keepAsking(time.Second, q, unseen)

	unseen.cutOff = false
	s.keepAsking(5*time.Second, q, unseen)
	s.wantWorkers(unseen, []int64{2}, []int64{3})
	s.wantPhase(fence.Open)
}

// No new number is given out in the loss, so nothing tells a peer which workers were taken.
func TestTrapUnseenNodeHasReusedReleasedWorkers(t *testing.T) {
	s, p, _ := withReplica(t, 7)
	many := func(c *Config) { c.Workers = 12 } // more than maxSittingOut
	s.stop(s.start(s.host("gone", many)))
	s.afterCheckIn(p)
	replica := s.store.backup()
	unseen := s.start(s.host("unseen", many))
	unseen.cutOff = true
	s.store.failOver(replica)
	s.awaitLift()
	q := s.start(s.host("new", many))
	for _, both := range []*process{q, unseen} {
		both.spawn(func() { _, _ = both.request(500) })
	}
	s.run(time.Second)

	// The 13 records sat out, and so did the numbers that an older release would have taken.
	if first := q.node.Status().Workers[0]; first != 2+13+maxSittingOut {
		t.Errorf("the new node has worker %d", first)
	}

	// After the loss a new number covers no more of a rollback than a released spare does.
	used := s.store.current().NextWorker
	s.stop(q)
	s.run(time.Second)
	s.start(s.host("next", many))
	if more := s.store.current().NextWorker - used; more != 0 {
		t.Errorf("a restart has used %d numbers", more)
	}
}

func TestTrapLapsedLeaseWasTakenInTheLoss(t *testing.T) {
	s, _, _ := withReplica(t, 1, noSpares)
	x := s.start(s.host("x", noSpares, lease(3*time.Second)))
	x.cutOff = true
	s.run(12 * time.Second)
	replica := s.store.backup()
	taker := s.start(s.host("taker", noSpares))
	s.keepAsking(time.Second, taker)
	taker.cutOff, x.cutOff = true, false
	s.store.failOver(replica)
	s.keepAsking(8*time.Second, x, taker)
	taker.cutOff = false
	s.keepAsking(10*time.Second, x, taker)
	s.wantWorkers(taker, []int64{1}, nil)
}

func TestTrapJournalOfAForgottenCluster(t *testing.T) {
	s, p, _ := withReplica(t, 3)
	p.kill()
	a := p.host
	a.cutOff, a.config.ForgetCluster = true, p.node.Status().Cluster
	s.store.restore(newSimStore("").backup())
	p, q := s.start(a), s.start(s.host("b"))
	s.keepAsking(2*time.Second, p, q)
	s.wantRefusal(p, CodeStoreUnavailable)

	a.cutOff = false
	s.keepAsking(5*time.Second, p, q)
	s.issue(p)
}
