//go:build unix

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// complaints returns the lines of stderr that are not mere information.
func complaints(lines []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"level":"info"`) })
}

func wantOneComplaint(t *testing.T, got result, code int, words ...string) {
	t.Helper()
	lines := complaints(slices.Collect(strings.Lines(got.stderr)))
	if got.code != code || got.stdout != "" || len(lines) != 1 {
		t.Fatalf("want exit code %d and one complaint, got %+v", code, got)
	}
	must(t, lacks(lines[0], words...))
	t.Log(strings.TrimSpace(lines[0]))
}

func TestFailedStartsExplainThemselvesAndUseNoWorker(t *testing.T) {
	c := newCluster(t, 1)
	first := c.start("first")
	serve := func(flags ...string) result {
		return firn(t, nil, slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()}, c.flags(flags...))...)
	}
	wantOneComplaint(t, serve("--spare", "2"), 2, `"--spare"`, "--spares")
	wantOneComplaint(t, serve("--workers", "0"), 2, "--workers 0", "want 1 to")
	wantOneComplaint(t, serve("--worker-id", "3"), 2, "--worker-id", "leave it out")
	wantOneComplaint(t, serve("--zk", "zk://"+c.zk.Addr()), 2, "URL", "host:port")
	wantOneComplaint(t, serve("--listen", first.Address()), 1, "in use", "choose another")
	wantOneComplaint(t, serve("--layout", "js53"), 1, "time:32,worker:5,seq:16", "time:41,worker:10,seq:12", "--layout")
	wantOneComplaint(t, serve("--epoch", "2024-01-01"), 1, "--epoch 1704067200000", "--epoch 1577808000000")

	proxy := storetest.NewProxy(t, c.zk.Addr())
	proxy.Cut()
	wantOneComplaint(t, firn(t, nil, "workers", "--zk", proxy.Addr()), 1, proxy.Addr(), "--zk")
	second := newNode(t, "second", "--zk", proxy.Addr(), "--heartbeat", "50ms")
	must(t, second.Start(bounded(t)))
	second.awaitStatus("several failed tries", func(s harness.Status) bool { return s.StoreErrors >= 3 })
	second.wantRefusal("store_unavailable")
	must(t, storetest.Until(bounded(t), func() error {
		if lines := complaints(second.logged("")); len(lines) == 1 {
			return lacks(lines[0], proxy.Addr(), "check its address")
		}
		return errors.New("want one complaint in the log")
	}))
	t.Log(complaints(second.logged("")))

	// ZooKeeper never gives a number twice, so any that was used up would show as a gap.
	proxy.Heal()
	must(t, second.WaitReady(bounded(t)))
	if held := []int64{second.fetch(1), second.awaitSpare()}; !slices.Equal(held, []int64{2, 3}) {
		t.Errorf("the second node has the workers %v, want 2 and 3", held)
	}
}

func TestWorkersCreatesNothing(t *testing.T) {
	c := newCluster(t, 1)
	if workers, err := c.workers(); len(workers) != 0 || err != nil {
		t.Errorf("got %v, %v", workers, err)
	}
	wantOneComplaint(t, firn(t, nil, append([]string{"workers", "release", "0"}, c.flags()...)...), 1)
	if listing := c.zkCli("ls", "/"); listing != "[zookeeper]" {
		t.Errorf("ZooKeeper has %s", listing)
	}
}

func TestLeafsWorkerIsReleasedByHand(t *testing.T) {
	c := newCluster(t, 1)
	c.zkCli("create", "/snowflake")
	c.zkCli("create", "/snowflake/forever")
	c.zkCli("create", "-s", "/snowflake/forever/10.0.0.9:8080-", `{"ip":"10.0.0.9","port":"8080","timestamp":1567733700834}`)
	wantState := func(want string) {
		t.Helper()
		if workers, err := c.workers(); err != nil || len(workers) == 0 || workers[0].State != want {
			t.Fatalf("got %+v, %v; want the state %v", workers, err, want)
		}
	}
	wantState("foreign")
	got := firn(t, nil, append([]string{"workers", "release", "0000000000"}, c.flags()...)...)
	must(t, lacks(got.stdout+got.stderr, "worker 0 can be claimed from"))
	wantState("released")
}
