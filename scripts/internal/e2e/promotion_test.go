//go:build unix

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// testPromotionWithDefaults has every kind of node at once, with the default heartbeat and grace.
func testPromotionWithDefaults(t *testing.T, start startServer) {
	const lateBy, resumesWithin = 8 * time.Second, 30 * time.Second
	pair := storetest.NewPair(t, start)
	f := newFleet(t, 0, databaseOf(t, pair)...)
	running := f.start("running")
	late, link := f.linkedNode("late")
	f.startServing(late)

	must(t, pair.BeginLoss())
	joined := f.start("joined")
	f.reserve(running, joined, late) // so only the late witness knows how far the counters got
	f.keepServingIDs(running, joined, late)
	link.Cut()
	must(t, pair.Failover())
	promoted := time.Now()
	ctx := within(t, resumesWithin)
	defer time.AfterFunc(lateBy, link.Heal).Stop()

	newcomer := f.launch(f.node("newcomer"))
	must(t, f.untilServing(ctx, fewValues, running, joined, late, newcomer))
	t.Logf("every node served %s after the promotion", time.Since(promoted).Round(time.Millisecond))
	f.awaitRecovery(newcomer, running, joined, late)
}

// loseOnlyAClaim returns a node that a new primary has never heard of, and that cannot reach it yet.
// No other node is running, so none can see that its own heartbeats were lost.
func loseOnlyAClaim(t *testing.T, start startServer) (f *fleet, forgotten *node, link *storetest.Proxy) {
	pair := storetest.NewPair(t, start)
	f = newFleet(t, shortGrace, databaseOf(t, pair)...)
	f.start("founder").stop()
	must(t, pair.BeginLoss())
	forgotten, link = f.linkedNode("forgotten")
	forgotten.start().awaitSpare()
	link.Cut()
	must(t, pair.Failover())
	return f, forgotten, link
}

func testLostClaim(t *testing.T) {
	f, forgotten, link := loseOnlyAClaim(t, storetest.StartPostgres)
	worker := forgotten.fetch(1)
	f.keepServingIDs(forgotten)
	newcomer := f.launch(f.node("newcomer"))
	if newcomer.awaitState("store_fenced", "ready") == "ready" {
		must(t, f.takeIDs(newcomer, 100))
		must(t, f.takeIDs(forgotten, 100))
	}
	link.Heal()

	must(t, newcomer.WaitReady(bounded(t)))
	must(t, f.takeIDs(newcomer, 100))
	forgotten.awaitStore(true)
	forgotten.wantWorker(worker)
	forgotten.awaitLog("store_fenced")
}

// testWorkerFoundTaken lets the release, which knows no fence, take the forgotten node's worker.
func testWorkerFoundTaken(t *testing.T) {
	f, forgotten, link := loseOnlyAClaim(t, storetest.StartRedis)
	worker := forgotten.fetch(1)
	// The release reuses only records of its own name, and that worker was the founder's.
	taker := newNode(t, "founder", slices.Concat(f.store, []string{"--heartbeat", "500ms"})...)
	taker.Use(released(t))
	taker.start().wantWorker(worker)
	link.Heal()

	forgotten.awaitLog("IDs may have collided")
	forgotten.awaitStatus("the collision, and another worker", func(s harness.Status) bool {
		reported := slices.ContainsFunc(s.Collisions, func(c struct{ Worker int64 }) bool { return c.Worker == worker })
		return reported && s.State == "ready" && !slices.Contains(s.Workers, worker)
	})
	if count, err := forgotten.Metric(t.Context(), "firn_worker_collisions_total"); err != nil || count < 1 {
		t.Errorf("firn_worker_collisions_total is %v, %v", count, err)
	}
	for _, n := range []*node{forgotten, taker, forgotten} {
		must(t, f.takeIDs(n, 100))
	}
}

func testLostRanges(t *testing.T) {
	pair := storetest.NewPair(t, storetest.StartPostgres)
	loseRanges(pair, newFleet(t, shortGrace, databaseOf(t, pair)...))
}

// testLostRangesBesideZooKeeper loses no worker record, as ZooKeeper has those.
func testLostRangesBesideZooKeeper(t *testing.T) {
	pair := storetest.NewPair(t, storetest.StartRedis)
	store := slices.Concat([]string{"--zk", storetest.NewZooKeeper(t, 1).Addr()}, databaseOf(t, pair))
	loseRanges(pair, newFleet(t, shortGrace, store...))
}

// loseRanges first asks the node that reserved nothing in the lost span. Its own counters show
// nothing amiss, and by serving enough it would carry the store past its peer's ranges.
func loseRanges(pair *storetest.Pair, f *fleet) {
	busy, idle := f.start("busy"), f.start("idle")
	must(f.t, pair.BeginLoss())
	f.reserve(busy)
	must(f.t, pair.Failover())
	f.reserve(idle, idle, busy)
	f.awaitRecovery(idle, busy)
}

func testLostHeartbeats(t *testing.T) {
	const lostSpan = 3 * time.Second
	pair := storetest.NewPair(t, storetest.StartMySQL)
	f := newFleet(t, shortGrace, databaseOf(t, pair)...)
	a, b := f.start("a"), f.start("b")
	f.keepServingIDs(a, b)
	must(t, pair.BeginLoss())
	time.Sleep(lostSpan)
	must(t, pair.Failover())
	a.awaitNotice()
	b.awaitNotice()
	f.awaitRecovery(a, b)
}
