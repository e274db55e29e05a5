//go:build unix

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/scripts/internal/harness"
)

func (n *node) awaitStore(connected bool) {
	n.t.Helper()
	n.awaitStatus("a change of storeConnected", func(s harness.Status) bool { return s.StoreConnected == connected })
}

func TestNodeRidesOutAnOutage(t *testing.T) {
	c := newCluster(t, 1)
	n := c.start("web")
	worker, spare := n.fetch(1000), n.awaitSpare()

	finish := n.keepAsking()
	c.zk.Servers[0].Stop()
	n.awaitStore(false)
	finish()

	n.kill()
	began := time.Now()
	n.start().wantWorker(worker)
	t.Logf("served %s after its start", time.Since(began).Round(time.Millisecond))
	n.wantOrderBreaks(0)

	n.StepClock(-time.Minute)
	n.wantWorker(spare)
	n.wantRollbacks(1, "spare")

	// A clean stop cannot give the workers back now, so they too are resumed.
	n.stop()
	n.start().wantWorker(spare)

	finish = n.keepAsking()
	must(t, c.zk.Start())
	n.awaitStore(true)
	n.awaitStatus("a new spare", func(s harness.Status) bool { return len(s.Spares) == 1 && s.Spares[0] != worker })
	finish()
	n.wantWorker(spare)
	n.wantOrderBreaks(1)
	wantUnique(t, n)
}

// Operators alert on the number of spares, so it must say whether another rollback would be met.
func TestSpareUsedInAnOutageShowsAsMissing(t *testing.T) {
	c := newCluster(t, 1)
	n := c.start("web")
	spare := n.awaitSpare()
	c.zk.Servers[0].Stop()
	n.awaitStore(false)
	n.StepClock(-time.Hour)
	n.wantWorker(spare)
	status, err := n.Status(t.Context())
	must(t, err)
	n.StepClock(-time.Hour)
	n.wantRefusal("clock_rollback")
	if len(status.Spares) != 0 {
		t.Errorf("/status showed the spares %v, which could not meet a rollback", status.Spares)
	}
}

func TestNodeRefusesOnlyAtItsCeilingAndRecovers(t *testing.T) {
	c := newCluster(t, 1)
	n := c.start("web", "--lease", "5m")
	worker := n.fetch(1000)
	c.zk.Servers[0].Stop()
	n.awaitStore(false)

	// Stepping the clock stands in for waiting.
	const margin = 10 * time.Second
	status, err := n.Status(t.Context())
	must(t, err)
	left := time.Duration(status.LeaseSeconds) * time.Second
	if left < 5*time.Minute-patience {
		t.Fatalf("only %s of the lease is left", left)
	}
	n.StepClock(left - margin)
	n.wantWorker(worker)
	n.StepClock(margin + time.Second)
	n.wantRefusal("lease_expired")

	must(t, c.zk.Start())
	must(t, n.WaitReady(bounded(t)))
	n.wantWorker(worker)
	n.wantOrderBreaks(0)
}

func TestLosingOneServerOfThreeCostsNoRequest(t *testing.T) {
	c := newCluster(t, 3)
	nodes := []*node{c.start("web-1"), c.start("web-2"), c.start("web-3")}
	var finishes []func()
	for _, n := range nodes {
		finishes = append(finishes, n.keepAsking())
	}
	// A lease would hide a node that never finds the other servers, so demand heartbeats too.
	awaitRecovery := func(fault string) {
		t.Helper()
		began := time.Now()
		c.awaitHeartbeats(nodes...)
		t.Logf("all nodes renewed %s after %s", time.Since(began).Round(time.Millisecond), fault)
	}

	leader, err := c.zk.Leader()
	must(t, err)
	leader.Kill()
	awaitRecovery("the leader was killed")
	must(t, c.zk.Start())

	leader, err = c.zk.Leader()
	must(t, err)
	must(t, leader.Freeze())
	awaitRecovery("the leader was frozen")
	newcomer := c.start("web-4")
	newcomer.fetch(1000)

	for i, n := range nodes {
		finishes[i]()
		n.wantOrderBreaks(0)
	}
	wantUnique(t, append(slices.Clone(nodes), newcomer)...)
}
