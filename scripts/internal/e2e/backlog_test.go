//go:build unix

package e2e

import (
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// promoteWithBacklog points two nodes at a replica that has all their writes, but has not applied the last.
func promoteWithBacklog(t *testing.T) (f *fleet, replica *storetest.Replica, nodes []*node) {
	pair := storetest.NewPair(t, storetest.StartMySQL)
	f, replica = newFleet(t, shortGrace, databaseOf(t, pair)...), pair.Replica
	nodes = []*node{f.start("a"), f.start("b")}
	f.keepServingIDs(nodes...)
	must(t, replica.CatchUp())
	must(t, replica.HoldBacklog())
	f.reserve(nodes...)
	awaitHeartbeatsIn(t, f.store, nodes...)

	pair.Front.Cut()
	must(t, replica.AwaitBacklog())
	pair.Primary.Kill()
	pair.Front.Retarget(replica.Addr())
	pair.Front.Heal()
	for _, n := range nodes {
		n.awaitNotice()
	}
	return f, replica, nodes
}

func testBacklogAppliedWhileFenced(t *testing.T) {
	f, replica, nodes := promoteWithBacklog(t)
	must(t, replica.ApplyBacklog())
	f.awaitRecovery(append(nodes, f.launch(f.node("newcomer")))...)
}

// testBacklogAppliedAfterTheFence lets the backlog write old rows over what the nodes have reclaimed.
func testBacklogAppliedAfterTheFence(t *testing.T) {
	f, replica, nodes := promoteWithBacklog(t)
	f.awaitRecovery(nodes...)
	must(t, replica.ApplyBacklog())
	f.awaitRecovery(nodes...)
	f.awaitRecovery(f.launch(f.node("newcomer")))
}
