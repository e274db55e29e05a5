//go:build unix

package e2e

import (
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// testWipedWithANodeCutOff restarts every node with --forget-cluster, while one cannot reach the store.
func testWipedWithANodeCutOff(t *testing.T) {
	zk := storetest.NewZooKeeper(t, 1)
	f := newFleet(t, shortGrace, "--zk", zk.Addr())
	cutOff, link := f.linkedNode("cut-off")
	f.startServing(cutOff) // the first node has worker 0, as the first of the next cluster will
	other := f.start("other")
	status, err := other.Status(t.Context())
	must(t, err)

	link.Cut()
	must(t, zk.Servers[0].Wipe())
	must(t, zk.Start())
	other.awaitLost()
	other.stop()
	cutOff.kill()

	other.startForgetting(status.Cluster)
	must(t, cutOff.Start(bounded(t), "--forget-cluster", status.Cluster))
	cutOff.awaitStore(false)
	for range 3 {
		must(t, f.takeIDs(other, manyValues))
		if f.takeIDs(cutOff, manyValues) == nil {
			t.Error("a node issued from the journal of the cluster that it was told to forget")
		}
	}
	link.Heal()
	must(t, cutOff.WaitReady(bounded(t)))
	for _, n := range []*node{cutOff, other, cutOff} {
		must(t, f.takeIDs(n, manyValues))
	}
}

func testWipedStoreGrantsNothing(t *testing.T) {
	db := newServer(t, storetest.StartRedis)
	f := newFleet(t, shortGrace, "--db", db.NewURL(t))
	n := f.start("n")
	storetest.Require(t, db.Backup())
	f.reserve(n)

	must(t, openRedis(t, f.store[1]).FlushDB(t.Context()).Err())
	n.awaitLost()
	// An operator may well try to make the counter again, above what was served.
	tryTag(t, f.store, "create", "strict", "--strict", "--start", wideGap)
	f.wantNoGrants(n, "cluster_lost")

	must(t, db.Restore())
	must(t, db.Start())
	f.awaitRecovery(n)
}
