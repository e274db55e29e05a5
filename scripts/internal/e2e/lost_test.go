//go:build unix

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func (c cluster) id() string {
	c.t.Helper()
	var config struct{ Cluster string }
	must(c.t, json.Unmarshal([]byte(c.zkCli("get", c.root+"/config")), &config))
	return config.Cluster
}

func (n *node) awaitLost() {
	n.t.Helper()
	n.awaitStatus("cluster_lost", func(s harness.Status) bool { return s.State == "cluster_lost" })
	n.wantRefusal("cluster_lost")
}

// startForgetting starts the node with --forget-cluster, and demands that it serves.
func (n *node) startForgetting(id string) {
	n.t.Helper()
	must(n.t, n.Start(bounded(n.t), "--forget-cluster", id))
	must(n.t, n.WaitReady(bounded(n.t)))
	n.fetch(1000)
}

func TestZooKeeperThatWasWipedStopsNodesUntilTheyForgetIt(t *testing.T) {
	c := newCluster(t, 1)
	n := newNode(t, "web", c.flags()...).start() // with the default heartbeat
	n.fetch(1000)
	n.awaitSpare()
	id, server := c.id(), c.zk.Servers[0]

	must(t, server.Wipe())
	must(t, server.Start())
	began := time.Now()
	n.awaitLost()
	t.Logf("cluster_lost came %s after the wiped ZooKeeper was up", time.Since(began).Round(time.Millisecond))
	must(t, storetest.Until(bounded(t), func() error { return lacks(strings.Join(n.logged("cluster_lost"), ""), "--forget-cluster "+id) }))

	n.kill()
	must(t, n.Start(bounded(t)))
	n.awaitLost()
	n.stop()
	must(t, n.Start(bounded(t), "--forget-cluster", "another"))
	n.awaitLost()
	n.stop()
	n.startForgetting(id)
	wantUnique(t, n)
}

// A new parent would number workers from 0 again, under a node that still uses worker 0.
func TestForeverDeletedWithConfigLeft(t *testing.T) {
	c := newCluster(t, 1)
	old, id := c.start("old"), c.id()
	old.fetch(1000)
	must(t, old.Freeze())
	c.zkCli("deleteall", c.root+"/forever")

	newcomer := newNode(t, "newcomer", c.flags()...)
	must(t, newcomer.Start(bounded(t)))
	newcomer.awaitLost()
	newcomer.stop()
	c.zkCli("create", c.root+"/forever")
	must(t, newcomer.Start(bounded(t)))
	newcomer.awaitLost()
	must(t, old.Thaw())
	old.awaitLost()

	// The way out is the one that the refusal gives.
	old.stop()
	newcomer.stop()
	c.zkCli("delete", c.root+"/config")
	old.startForgetting(id)
	newcomer.startForgetting(id)
	wantUnique(t, old, newcomer)
}

func TestLaggingFollowerAndNewLeadersNeverLoseTheCluster(t *testing.T) {
	c := newCluster(t, 3)
	var links []*storetest.Proxy
	var addresses []string
	for _, server := range c.zk.Servers {
		link := storetest.NewProxy(t, server.Addr())
		links, addresses = append(links, link), append(addresses, link.Addr())
	}
	// route leaves the nodes only the servers that meet the condition.
	route := func(open func(*storetest.Server) bool) {
		for i, server := range c.zk.Servers {
			if open(server) {
				links[i].Heal()
			} else {
				links[i].Cut()
			}
		}
	}
	flags := []string{"--zk", strings.Join(addresses, ",")}
	steady, restarted := c.start("steady", flags...), c.start("restarted", flags...)
	finish := steady.keepAsking()
	worker := restarted.fetch(1000)

	leader, err := c.zk.Leader()
	must(t, err)
	follower := c.zk.Servers[slices.IndexFunc(c.zk.Servers, func(s *storetest.Server) bool { return s != leader })]
	must(t, follower.Backup())
	for _, lag := range []struct{ begin, end func() error }{
		{follower.Freeze, follower.Thaw},
		{follower.Restore, follower.Start},
	} {
		route(func(s *storetest.Server) bool { return s != follower })
		must(t, lag.begin())
		c.awaitHeartbeats(steady, restarted)
		// Both nodes, one by its journal, now know of writes that their only server lacks.
		restarted.kill()
		route(func(s *storetest.Server) bool { return s == follower })
		restarted.start()
		must(t, lag.end())
		c.awaitHeartbeats(steady, restarted)
	}

	route(func(*storetest.Server) bool { return true })
	for range 2 {
		leader, err := c.zk.Leader()
		must(t, err)
		leader.Kill()
		must(t, c.zk.Start())
		c.awaitHeartbeats(steady, restarted)
	}
	finish()
	restarted.wantWorker(worker)
	steady.wantOrderBreaks(0)
	wantUnique(t, steady, restarted)
}
