//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
)

// cluster is one root in a ZooKeeper.
type cluster struct {
	t    *testing.T
	zk   *storetest.ZooKeeper
	root string
}

func newCluster(t *testing.T, servers int) cluster {
	t.Helper()
	t.Parallel()
	return cluster{t, storetest.NewZooKeeper(t, servers), "/snowflake"}
}

// run runs a subtest on a cluster of its own in the same ZooKeeper.
func (c cluster) run(name string, test func(*testing.T, cluster)) {
	c.t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, cluster{t, c.zk, "/" + regexp.MustCompile(`\W`).ReplaceAllString(name, "_")})
	})
}

func (c cluster) flags(more ...string) []string {
	return slices.Concat([]string{"--zk", c.zk.Addr(), "--zk-root", c.root}, more)
}

// start returns a node that is ready and has its spare.
func (c cluster) start(name string, flags ...string) *node {
	c.t.Helper()
	n := newNode(c.t, name, c.flags(append([]string{"--heartbeat", "200ms"}, flags...)...)...).start()
	n.awaitSpare()
	return n
}

// zkCli returns the last line that a zkCli command prints.
func (c cluster) zkCli(args ...string) string {
	c.t.Helper()
	output, err := c.zk.Servers[0].CLI(args...)
	must(c.t, err)
	output = strings.TrimSpace(output)
	return output[strings.LastIndexByte(output, '\n')+1:]
}

type worker struct {
	Worker             int64
	State, Holder, Key string
	Timestamp          time.Time
}

// workers returns what `firn workers` lists.
func (c cluster) workers() ([]worker, error) { return workersIn(c.t, c.flags()) }

func workersIn(t *testing.T, store []string) (workers []worker, err error) {
	got := firn(t, nil, append([]string{"workers", "--json"}, store...)...)
	if got.code != 0 {
		return nil, fmt.Errorf("firn workers: %+v", got)
	}
	for line := range strings.Lines(got.stdout) {
		var w worker
		must(t, json.Unmarshal([]byte(line), &w))
		workers = append(workers, w)
	}
	return workers, nil
}

// pathOf returns the path of a worker's znode.
func (c cluster) pathOf(number int64) string {
	c.t.Helper()
	workers, err := c.workers()
	must(c.t, err)
	i := slices.IndexFunc(workers, func(w worker) bool { return w.Worker == number })
	if i < 0 {
		c.t.Fatalf("no worker %d in %+v", number, workers)
	}
	return c.root + "/forever/" + workers[i].Key
}

// awaitHeartbeats waits until each of the nodes has written to the store since the call.
func (c cluster) awaitHeartbeats(nodes ...*node) {
	c.t.Helper()
	awaitHeartbeatsIn(c.t, c.flags(), nodes...)
}

func awaitHeartbeatsIn(t *testing.T, store []string, nodes ...*node) {
	t.Helper()
	since := time.Now()
	must(t, storetest.Until(bounded(t), func() error {
		workers, err := workersIn(t, store)
		for _, n := range nodes {
			if err == nil && !slices.ContainsFunc(workers, func(w worker) bool { return w.Holder == n.Name && w.Timestamp.After(since) }) {
				err = fmt.Errorf("no heartbeat of %s since %s in %+v", n.Name, since, workers)
			}
		}
		return err
	}))
}
