package transfer_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

func errOf[T any](_ T, err error) error { return err }

// moveUnderANode moves the stores of a running node, once with an interruption, and restarts it.
func moveUnderANode(t *testing.T, fromPlace, toPlace cluster.Config, hasRows bool) {
	from, to := open(t, fromPlace), open(t, toPlace)
	h := newHistory(t, from, hasRows)
	node := h.start(from)
	h.use(node)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := from.Move(ctx, to, cluster.CopyConfig{Grace: grace, OnProgress: func(step string, _, _ int64) {
		if h.note("ID", must(node.IDs.Next())(t)); step == "copying" || step == "waiting for the nodes" && toPlace.Database == "" {
			interrupt()
		}
	}})
	if err == nil && fromPlace.Database != toPlace.Database {
		t.Fatal("the move was not interrupted")
	}
	if report := must(from.Move(t.Context(), to, quick))(t); report.Merged || report.Fenced || report.AlreadyDone != (err == nil) {
		t.Fatalf("the move reports %+v", report)
	}
	if !slices.ContainsFunc(node.Fences(), func(f coordinator.Fence) bool { return f.State == "moved" }) {
		t.Fatalf("the node has not seen the move: %+v", node.Fences())
	}

	// A node on the new stores runs beside the one that is still on the old.
	newcomer := join(t, to, nodeConfig(t, "newcomer"))
	check(t, storetest.Until(bounded(t), newcomer.IDs.Ready))
	h.verify(newcomer)
	h.note("ID", must(node.IDs.Next())(t))
	if ours, theirs := node.IDs.Status().Workers, newcomer.IDs.Status().Workers; ours[0] == theirs[0] {
		t.Fatalf("both nodes have worker %d", ours[0])
	}
	_ = node.Close() // a sealed store takes no release
	node = h.start(to)
	h.verify(node)
	wantNoFence(t, node)
	wantNoFence(t, newcomer)

	if report := must(from.Move(t.Context(), to, quick))(t); !report.AlreadyDone {
		t.Fatalf("a further run reports %+v", report)
	}
	h.verify(node)
}

func TestEveryPairOfStores(t *testing.T) {
	for _, from := range kinds {
		for _, to := range kinds {
			t.Run(from+" to "+to, func(t *testing.T) {
				t.Parallel()
				moveUnderANode(t, newPlace(t, from), newPlace(t, to), from != "zk" && to != "zk")
			})
		}
	}
}

func TestShapesWithTwoStores(t *testing.T) {
	for _, shape := range []struct {
		from, to, keeps string
		hasRows         bool
	}{
		{from: "zk", to: "zk+postgres"},
		{from: "sqlite", to: "zk+redis", hasRows: true},
		{from: "zk+mysql", to: "postgres", hasRows: true},
		{from: "zk+sqlite", to: "zk"},
		{from: "zk+redis", to: "zk+mysql", hasRows: true},
		{from: "zk+postgres", to: "redis", keeps: "zk", hasRows: true},
		{from: "zk+redis", to: "zk", keeps: "db", hasRows: true},
	} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			t.Parallel()
			from, to := newPlace(t, shape.from), newPlace(t, shape.to)
			switch shape.keeps {
			case "zk":
				to.ZooKeeper = from.ZooKeeper
			case "db":
				to.Database = from.Database
			}
			moveUnderANode(t, from, to, shape.hasRows)
			if to.Database == "" || to.ZooKeeper.Servers == "" {
				return
			}
			// The pins keep out a node that is given only one of the two.
			wantError(t, errOf(open(t, cluster.Config{ZooKeeper: to.ZooKeeper}).Catalog().TagNames(t.Context())), "live in a database")
			stray := join(t, open(t, cluster.Config{Database: to.Database}), nodeConfig(t, "stray"))
			wantError(t, <-stray.Failed(), "give the cluster's ZooKeeper too")
		})
	}
}

// Counters that were first used in ZooKeeper stay there when only the database changes, and follow it otherwise.
func TestCountersInZooKeeperBesideADatabase(t *testing.T) {
	t.Parallel()
	place := newPlace(t, "zk+sqlite")
	check(t, open(t, cluster.Config{ZooKeeper: place.ZooKeeper}).Catalog().CreateTag(t.Context(), segment.Tag{Name: "first", Step: 1, Delta: 1}))
	stores, h := used(t, place, true)
	for _, change := range []func(){
		func() { place.Database = newPlace(t, "sqlite").Database },
		func() { place.ZooKeeper = newPlace(t, "zk").ZooKeeper },
		func() { place = newPlace(t, "sqlite") },
	} {
		change()
		next := open(t, place)
		must(stores.Move(t.Context(), next, quick))(t)
		node := h.start(next)
		h.verify(node)
		wantNoFence(t, node)
		check(t, node.Close())
		stores = next
	}
}

// isOpen looks at the store of the leases.
func isOpen(t *testing.T, stores *cluster.Stores) bool {
	return must(stores.Status(t.Context()))(t)[0].State == "open"
}

func hasWorkers(t *testing.T, stores *cluster.Stores) bool {
	return must(stores.Workers().List(t.Context(), ""))(t).Identity != nil
}

func TestAWriteThatLandsAfterTheSealIsCopied(t *testing.T) {
	t.Parallel()
	place := newPlace(t, "sqlite")
	from, _ := used(t, place, true)
	to, late := open(t, newPlace(t, "sqlite")), 0
	write := func(limit int) cluster.CopyConfig {
		return cluster.CopyConfig{OnProgress: func(step string, _, _ int64) {
			if step == "reading the copy" && late < limit {
				late++
				execute(t, place, "UPDATE leaf_alloc SET max_id = max_id + 1000000 WHERE biz_tag = 'Orders'")
			}
		}}
	}
	wantError(t, errOf(from.Move(t.Context(), to, write(3))), `differs from the original in tag "Orders"`, "run again")
	if grants(to) {
		t.Fatal("a copy that differs is open")
	}
	must(from.Move(t.Context(), to, write(4)))(t)
	if tag := must(segment.Read(t.Context(), to.Catalog(), "Orders"))(t); tag.Next < 4_000_000 {
		t.Fatalf("the copy has %+v", tag)
	}
}

func TestACopyThatLosesARowIsMadeAgain(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"firn_codes", "firn_ledger"} {
		from, h := used(t, newPlace(t, "sqlite"), true)
		place, spoilt := newPlace(t, "sqlite"), false
		to := open(t, place)
		must(from.Move(t.Context(), to, cluster.CopyConfig{OnProgress: func(step string, _, _ int64) {
			if step == "reading the copy" && !spoilt {
				spoilt = true
				execute(t, place, "UPDATE "+table+" SET data = x'00'")
			}
		}}))(t)
		h.verify(h.start(to))
	}
}
