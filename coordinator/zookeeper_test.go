package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/snowflake"
)

const patience = 30 * time.Second

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openZooKeeper(t *testing.T, zk *storetest.ZooKeeper) *zkstore.Store {
	t.Helper()
	store, err := zkstore.Open(zkstore.Config{Servers: zk.Addr(), Root: "/" + t.Name()})
	check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func start(t *testing.T, store coordinator.Store, name string, adjust ...func(*coordinator.Config)) *coordinator.Node {
	t.Helper()
	config := coordinator.DefaultConfig()
	config.Name = name
	for _, f := range adjust {
		f(&config)
	}
	node, err := coordinator.Start(store, config)
	check(t, err)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

func withLayout(t *testing.T, spec string) func(*coordinator.Config) {
	layout, err := snowflake.ParseLayout(spec)
	check(t, err)
	return func(c *coordinator.Config) { c.Layout = layout }
}

func firstID(t *testing.T, node *coordinator.Node) snowflake.ID {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, node.WaitReady(ctx))
	id, err := node.Next()
	check(t, err)
	return id
}

func awaitStatus(t *testing.T, node *coordinator.Node, holds func(coordinator.Status) bool) (status coordinator.Status) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, storetest.Until(ctx, func() error {
		if status = node.Status(); !holds(status) {
			return fmt.Errorf("still %+v (%s)", status, fmt.Sprint(status.Unavailable))
		}
		return nil
	}))
	return status
}

func refusedWith(code coordinator.Code) func(coordinator.Status) bool {
	return func(s coordinator.Status) bool { return s.Unavailable != nil && s.Unavailable.Code == code }
}

func wantIncompatible(t *testing.T, node *coordinator.Node, words ...string) {
	t.Helper()
	select {
	case err := <-node.Failed():
		if !errors.Is(err, coordinator.ErrIncompatible) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
			t.Errorf("got %v, want %q", err, words)
		}
	case <-time.After(patience):
		t.Fatalf("the node was not refused: %+v", node.Status())
	}
}

// The subtests share one server, each under a root of its own.
func TestOnZooKeeper(t *testing.T) {
	zk := storetest.NewZooKeeper(t, 1)
	for name, test := range map[string]func(*testing.T, *storetest.ZooKeeper){
		"HostsComeAndGo": testHostsComeAndGo,
		"FullPool":       testFullPool,
		"EvenShards":     testEvenShards,
		"BesideLeaf":     testBesideLeaf,
		"RunningLeaf":    testRunningLeafIsNotReleased,
		"OtherSettings":  testOtherSettings,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, zk)
		})
	}
}

func testHostsComeAndGo(t *testing.T, zk *storetest.ZooKeeper) {
	store, seen := openZooKeeper(t, zk), map[snowflake.ID]bool{}
	layout, err := snowflake.ParseLayout("time:41,worker:7,seq:12")
	check(t, err)
	for host := range layout.Workers() + 20 {
		node := start(t, store, fmt.Sprintf("host-%d", host), func(c *coordinator.Config) { c.Layout, c.Spares = layout, 0 })
		id := firstID(t, node)
		if seen[id] {
			t.Fatalf("host %d repeats %d", host, id)
		}
		seen[id] = true
		check(t, node.Close())
	}
	// A worker is not free until the tick of its last ID has ended, so the hosts may need a second.
	leaf, err := store.Create(t.Context(), "10.0.0.9:8080", nil, 1024)
	if err != nil || leaf.Worker > 2 {
		t.Errorf("a Leaf node that joins now gets worker %d, %v", leaf.Worker, err)
	}
}

func testFullPool(t *testing.T, zk *storetest.ZooKeeper) {
	store, small := openZooKeeper(t, zk), withLayout(t, "time:41,worker:2,seq:12")
	quick := func(c *coordinator.Config) { c.Heartbeat = 50 * time.Millisecond }
	var nodes []*coordinator.Node
	for i, spares := range []int{1, 0, 0} {
		nodes = append(nodes, start(t, store, fmt.Sprint("node", i), small))
		firstID(t, nodes[i])
		awaitStatus(t, nodes[i], func(s coordinator.Status) bool {
			return len(s.Spares) == spares && strings.Contains(s.SpareShortage, "three quarters") == (spares == 0)
		})
	}
	newcomer := start(t, store, "newcomer", small, quick)
	if status := awaitStatus(t, newcomer, refusedWith(coordinator.CodeNoWorker)); !strings.Contains(status.Unavailable.Message, "none of the 4") {
		t.Error(status.Unavailable)
	}
	freed := nodes[2].Status().Workers
	check(t, nodes[2].Close())
	firstID(t, newcomer)
	if got := newcomer.Status().Workers; !slices.Equal(got, freed) {
		t.Errorf("the newcomer has %v, and %v was freed", got, freed)
	}
}

func testEvenShards(t *testing.T, zk *storetest.ZooKeeper) {
	node := start(t, openZooKeeper(t, zk), "slow")
	firstID(t, node)
	const total = 2048
	counts := map[int64][]float64{16: make([]float64, 16), 1024: make([]float64, 1024)}
	pace := time.NewTicker(2 * time.Millisecond)
	defer pace.Stop()
	for range total {
		<-pace.C
		id, err := node.Next()
		check(t, err)
		for shards, count := range counts {
			count[int64(id)%shards]++
		}
	}
	for shards, count := range counts {
		mean, chiSquared, freedom := total/float64(shards), 0.0, float64(shards-1)
		for _, n := range count {
			chiSquared += (n - mean) * (n - mean) / mean
		}
		if chiSquared > freedom+10*math.Sqrt(2*freedom) {
			t.Errorf("id %% %d is uneven: chi-squared is %.0f", shards, chiSquared)
		}
	}
}

func testBesideLeaf(t *testing.T, zk *storetest.ZooKeeper) {
	store, root := openZooKeeper(t, zk), "/"+t.Name()
	_, err := store.Now(t.Context())
	check(t, err)
	_, err = zk.Servers[0].CLI("create", root+"/forever")
	check(t, err)
	const leafRecord = `{"ip":"10.0.0.9","port":"8080","timestamp":1600000000000}`
	_, err = store.Create(t.Context(), "10.0.0.9:8080", []byte(leafRecord), 1024)
	check(t, err)

	wantIncompatible(t, start(t, store, "default"), "use the layout leaf")
	node := start(t, store, "leaf", withLayout(t, "leaf"))
	firstID(t, node)
	snapshot, err := store.List(t.Context(), "")
	check(t, err)
	if leaf := snapshot.Entries[0]; string(leaf.Data) != leafRecord || leaf.Version != 0 || node.Status().Workers[0] != 1 {
		t.Fatalf("Leaf's record is %+v, and the node has %v", leaf, node.Status().Workers)
	}

	before := time.Now().Truncate(time.Millisecond)
	if status := node.Status(); status.StoreCalls == 0 || status.StoreTime <= 0 {
		t.Errorf("the store is not metered: %+v", status)
	}
	floor, err := coordinator.ReleaseForeign(t.Context(), store, 0, time.Minute)
	check(t, err)
	workers, err := coordinator.ListWorkers(t.Context(), store)
	check(t, err)
	if floor.Before(before.Add(time.Minute)) || workers[0].State != "released" || !workers[0].ReservedUntil.Equal(floor) {
		t.Errorf("released from %s: %+v", floor, workers[0])
	}
	for _, worker := range []int64{0, 1, 99} {
		if _, err := coordinator.ReleaseForeign(t.Context(), store, worker, 0); err == nil {
			t.Errorf("worker %d, which is firn's or missing, was released", worker)
		}
	}
}

func testRunningLeafIsNotReleased(t *testing.T, zk *storetest.ZooKeeper) {
	store := openZooKeeper(t, zk)
	firstID(t, start(t, store, "firn"))
	record := func() []byte { // by a clock in the wrong time zone
		return fmt.Appendf(nil, `{"ip":"10.0.0.9","port":"8080","timestamp":%d}`, time.Now().Add(-8*time.Hour).UnixMilli())
	}
	leaf, err := store.Create(t.Context(), "10.0.0.9:8080", record(), 1024)
	check(t, err)
	released := make(chan error, 1)
	release := func() {
		_, err := coordinator.ReleaseForeign(t.Context(), store, leaf.Worker, time.Minute)
		released <- err
	}

	go release()
	for ; len(released) == 0; leaf.Version++ {
		time.Sleep(time.Second) // Leaf's pace, tripled
		leaf.Data = record()
		_, err = store.Swap(t.Context(), []coordinator.Entry{leaf})
		check(t, err)
	}
	if err := <-released; !strings.Contains(fmt.Sprint(err), "still being rewritten") {
		t.Fatalf("while Leaf runs: %v", err)
	}
	release()
	check(t, <-released)
}

func testOtherSettings(t *testing.T, zk *storetest.ZooKeeper) {
	store, classic := openZooKeeper(t, zk), withLayout(t, "classic")
	id := firstID(t, start(t, store, "founder", classic, func(c *coordinator.Config) { c.Datacenter = 3 }))
	if id>>17&31 != 3 {
		t.Errorf("%d is not of datacenter 3", id)
	}
	wantIncompatible(t, start(t, store, "other", classic), "datacenter 3", "datacenter 0")
	wantIncompatible(t, start(t, store, "other"), "datacenter:5", "worker:10")
	if snapshot, err := store.List(t.Context(), ""); err != nil || snapshot.NextWorker > 2 {
		t.Errorf("the refused nodes used up worker IDs: %+v, %v", snapshot, err)
	}

	config := coordinator.DefaultConfig()
	for want, layout := range map[string]snowflake.Layout{"run out": epochAt(t, 0), "before the layout's epoch": epochAt(t, 9e12)} {
		config.Layout = layout
		if _, err := coordinator.Start(store, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func epochAt(t *testing.T, unixMs int64) snowflake.Layout {
	layout, err := snowflake.ParseLayout("time:39,worker:10,seq:12")
	check(t, err)
	layout, err = layout.WithEpoch(time.UnixMilli(unixMs))
	check(t, err)
	return layout
}
