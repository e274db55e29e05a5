//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/scripts/internal/harness"
)

func TestThreeNodesGiveThreeMillionUniqueIDs(t *testing.T) {
	c := newCluster(t, 1)
	nodes := []*node{newNode(t, "web-1", c.flags()...), newNode(t, "web-2", c.flags()...), newNode(t, "web-3", c.flags()...)}
	var clients errgroup.Group
	ctx := bounded(t)
	for _, n := range nodes {
		// They start together, and so race to found the cluster.
		clients.Go(func() error {
			err := n.Start(ctx)
			if err == nil {
				err = n.WaitReady(ctx)
			}
			for err == nil && len(n.issued) < 1_000_000 {
				ids, fetchErr := n.IDs(ctx, 10_000)
				n.issued, err = append(n.issued, ids...), fetchErr
			}
			return err
		})
	}
	must(t, clients.Wait())
	if total := wantUnique(t, nodes...); total != 3_000_000 {
		t.Errorf("got %d IDs", total)
	}

	listing := c.zkCli("ls", "/snowflake/forever")
	for i, n := range nodes {
		n.wantOrderBreaks(0)
		must(t, lacks(listing, fmt.Sprintf("web_%d-", i+1), fmt.Sprintf("-%010d", n.fetch(1))))
	}
	path := c.pathOf(nodes[0].fetch(1))
	timestamp := func() int64 {
		var record struct {
			IP, Port, Holder string
			Timestamp        int64
		}
		must(t, json.Unmarshal([]byte(c.zkCli("get", path)), &record))
		if record.IP+":"+record.Port != nodes[0].Address() || record.Holder != "web-1" {
			t.Fatalf("the record of web-1 at %s is %+v", nodes[0].Address(), record)
		}
		return record.Timestamp
	}
	first := timestamp()
	c.awaitHeartbeats(nodes[0])
	if second := timestamp(); second <= first {
		t.Errorf("the timestamp went from %d to %d", first, second)
	}
}

// The lease is an hour, so a node that is back within patience has not waited for it.
func TestRestartKeepsTheWorker(t *testing.T) {
	c := newCluster(t, 1)
	for name, end := range map[string]func(*node){"SIGTERM": (*node).stop, "SIGKILL": (*node).kill} {
		c.run(name, func(t *testing.T, c cluster) {
			peer, n := c.start("peer"), c.start("web")
			peer.fetch(1000)
			worker := n.fetch(10_000)
			for range 3 {
				end(n)
				began := time.Now()
				if got := n.start().fetch(1); got != worker {
					t.Fatalf("came back as worker %d, was %d", got, worker)
				}
				t.Logf("served %s after its start", time.Since(began).Round(time.Millisecond))
				n.fetch(10_000)
				n.awaitSpare()
				n.wantRollbacks(0)
			}
			n.wantOrderBreaks(0)
			wantUnique(t, peer, n)
			if workers, err := c.workers(); err != nil || len(workers) != 4 {
				t.Errorf("want the four records of the first starts, got %+v, %v", workers, err)
			}
		})
	}
}

func TestFrozenNodeKeepsItsWorkerFromANamesake(t *testing.T) {
	c := newCluster(t, 1)
	sleeper := c.start("sleeper", "--lease", "1m")
	lost := sleeper.fetch(1000)
	must(t, sleeper.Freeze())
	successor := c.start("sleeper") // a second host with the same name
	if successor.fetch(1000) == lost {
		t.Errorf("worker %d was taken while its lease ran", lost)
	}
	must(t, sleeper.Thaw())
	sleeper.fetch(1000)
	wantUnique(t, sleeper, successor)
}

func TestSecondSignalCutsTheDrainShort(t *testing.T) {
	t.Parallel()
	n := newNode(t, "web", "--drain", "1h").start()
	must(t, n.Signal(syscall.SIGTERM))
	n.awaitStatus("stopping", func(s harness.Status) bool { return s.State == "stopping" })
	n.fetch(1)
	if got := firn(t, nil, "status", "--url", n.Address()); got.code != 1 || lacks(got.stderr, "not ready: stopping") != nil {
		t.Errorf("firn status of a draining node: %+v", got)
	}
	must(t, n.Signal(syscall.SIGINT))
	if code, err := n.Wait(bounded(t)); code != 1 || err != nil {
		t.Errorf("got exit code %d, %v; want 1", code, err)
	}
}
