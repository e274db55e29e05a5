package e2e

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/firn-id/firn/coordinator/storetest"
)

// fillDisk makes the process's writes fail past so many bytes of any file, which needs no privilege.
func (n *node) fillDisk(roomBytes uint64) {
	n.t.Helper()
	must(n.t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: roomBytes, Max: roomBytes}, nil))
}

func TestFullDiskStopsNoNode(t *testing.T) {
	c := newCluster(t, 1)
	const warning = "cannot write the journal"

	for name, roomBytes := range map[string]uint64{"writes fail": 0, "writes are cut short": 100} {
		c.run(name, func(t *testing.T, c cluster) {
			n := c.start("web")
			worker := n.fetch(1000)
			finish := n.keepAsking()
			n.fillDisk(roomBytes)
			n.awaitLog(warning)
			c.awaitHeartbeats(n)
			finish()
			n.wantWorker(worker)

			// The last journal that was written lies below IDs issued since.
			n.kill()
			if n.start().fetch(1000) == worker {
				t.Errorf("worker %d was resumed from a stale journal", worker)
			}
			wantUnique(t, n)
		})
	}

	c.run("before the first claim", func(t *testing.T, c cluster) {
		link := storetest.NewProxy(t, c.zk.Addr())
		link.Cut()
		n := newNode(t, "web", c.flags("--zk", link.Addr(), "--heartbeat", "200ms")...)
		must(t, n.Start(bounded(t)))
		n.fillDisk(0)
		link.Heal()
		must(t, n.WaitReady(bounded(t)))
		n.fetch(1000)
		n.awaitLog(warning)
		n.stop()
	})
}
