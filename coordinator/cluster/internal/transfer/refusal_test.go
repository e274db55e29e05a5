package transfer_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

// execute runs a statement on an SQLite file.
func execute(t *testing.T, place cluster.Config, statement string) {
	t.Helper()
	db := must(sql.Open("sqlite", strings.TrimPrefix(place.Database, "sqlite://")+"?_pragma=busy_timeout(5000)"))(t)
	defer db.Close()
	must(db.Exec(statement))(t)
}

func addWorker(t *testing.T, stores *cluster.Stores, record string) {
	must(stores.Workers().Create(t.Context(), "x", []byte(record), 1024))(t)
}

func TestRefusedBeforeAnythingChanges(t *testing.T) {
	nowMs := time.Now().UnixMilli()
	for name, c := range map[string]struct {
		to, want string
		hasRows  bool
		// statement is run on the old store, and worker added to it.
		statement, worker string
		importToo         bool
	}{
		"stored space": {to: "zk", hasRows: true, want: "cannot hold the stored code space links", importToo: true},
		"keys":         {to: "zk", hasRows: true, statement: "DELETE FROM firn_spaces WHERE name = 'links'", want: "cannot hold idempotency keys", importToo: true},
		"name":         {to: "zk", statement: "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('a/b', 5)", want: `cannot hold tag "a/b"`, importToo: true},
		"step":         {to: "redis", statement: "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('zero', 0)", want: `cannot hold tag "zero"`, importToo: true},
		"case":         {to: "sqlite", statement: "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('orders', 5)", want: "differ only in case", importToo: true},
		"datacenters":  {to: "zk", statement: "INSERT INTO firn_pins VALUES ('leases-1', 'zookeeper:x')", want: "other datacenters", importToo: true},
		"live Leaf":    {to: "sqlite", worker: fmt.Sprintf(`{"ip":"10.0.0.9","port":"80","timestamp":%d}`, nowMs+600_000), want: "a Leaf node at 10.0.0.9:80"},
		"first release": {to: "sqlite", want: "node old holds worker 2 and runs a firn that knows no fence",
			worker: fmt.Sprintf(`{"timestamp":%d,"reservedUntil":%d,"holder":"old","role":"active","token":"t"}`, nowMs, nowMs+3_600_000)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := newPlace(t, "sqlite")
			from, _ := used(t, place, c.hasRows)
			if c.worker != "" {
				for len(must(coordinator.ListWorkers(t.Context(), from.Workers()))(t)) < 2 {
					addWorker(t, from, "")
				}
				addWorker(t, from, c.worker)
			} else if c.statement != "" {
				execute(t, place, c.statement)
			}
			to := open(t, newPlace(t, c.to))
			wantError(t, errOf(from.Move(t.Context(), to, quick)), c.want)
			if c.importToo {
				wantError(t, errOf(to.Import(t.Context(), backupOf(t, export(t, from)), quick)), c.want)
			}
			if wantEmpty(t, to); !grants(from) || !grants(to) {
				t.Fatal("a store was fenced")
			}
		})
	}
}

func TestRefusedShapes(t *testing.T) {
	t.Parallel()
	both, other := newPlace(t, "zk+sqlite"), newPlace(t, "zk+sqlite")
	stores, _ := used(t, both, true)
	used(t, other, false)
	zk, db := cluster.Config{ZooKeeper: both.ZooKeeper}, cluster.Config{Database: both.Database}
	alias := both
	alias.ZooKeeper.Servers = strings.Replace(alias.ZooKeeper.Servers, "127.0.0.1", "localhost", 1)
	for _, c := range []struct {
		from, to cluster.Config
		want     string
	}{
		{both, both, "are the same"},
		{both, alias, "is not empty"},
		{both, zk, "move to a new root"},
		{zk, both, "move to a new root"},
		{both, db, "move to a new database"},
		{zk, newPlace(t, "sqlite"), "also keeps data in a database"},
		{db, newPlace(t, "sqlite"), "lease their workers from ZooKeeper"},
		{cluster.Config{ZooKeeper: both.ZooKeeper, Database: other.Database}, newPlace(t, "sqlite"), "another database"},
		{both, cluster.Config{ZooKeeper: both.ZooKeeper, Database: other.Database}, "is not empty"},
		{both, other, "code space invites is in the new store too"},
		{newPlace(t, "sqlite"), newPlace(t, "sqlite"), "nothing of firn's"},
	} {
		wantError(t, errOf(open(t, c.from).Move(t.Context(), open(t, c.to), quick)), c.want)
	}
	if !grants(stores) || !isOpen(t, stores) {
		t.Fatal("a store was fenced")
	}
}

func TestAStoreHasOneSuccessor(t *testing.T) {
	t.Parallel()
	from, h := used(t, newPlace(t, "sqlite"), true)
	abandoned, chosen, third := open(t, newPlace(t, "sqlite")), open(t, newPlace(t, "sqlite")), open(t, newPlace(t, "sqlite"))
	moveUntil(t, from, abandoned, "reading the copy")

	// The first copy cannot have opened, so another may take its place, even while a rival is under way.
	wantError(t, errOf(from.Move(t.Context(), third, cluster.CopyConfig{OnProgress: func(step string, _, _ int64) {
		if step == "reading the copy" {
			must(from.Move(t.Context(), chosen, quick))(t)
		}
	}})), "another process")
	for _, second := range []*cluster.Stores{abandoned, third, open(t, newPlace(t, "sqlite"))} {
		wantError(t, errOf(from.Move(t.Context(), second, quick)), "was moved to "+chosen.Addresses()[0])
	}
	wantError(t, errOf(chosen.Move(t.Context(), from, quick)), "is never used again")
	wantError(t, errOf(abandoned.Recover(t.Context(), cluster.RecoverConfig{Gap: new(int64(0))})), "has not finished")
	if grants(abandoned) || grants(third) {
		t.Fatal("a second copy is open")
	}
	h.verify(h.start(chosen))
}

func TestAFencedStoreIsNotMoved(t *testing.T) {
	t.Parallel()
	original, _ := used(t, newPlace(t, "sqlite"), false)
	from, to := open(t, newPlace(t, "sqlite")), open(t, newPlace(t, "sqlite"))
	must(from.Import(t.Context(), backupOf(t, export(t, original)), quick))(t)
	wantError(t, errOf(from.Move(t.Context(), to, quick)), "may have lost writes")
	wantEmpty(t, to)
}

func TestWorkersKeepTheirNumbers(t *testing.T) {
	const leaf = `{"ip":"10.0.0.9","port":"8080","timestamp":1700000000000}`
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			place := newPlace(t, "sqlite")
			from, config := open(t, place), nodeConfig(t, "fixed")
			config.WorkerID, config.Spares, config.OnRollback = new(int64(6)), 0, coordinator.PolicyContinue
			node := join(t, from, config)
			check(t, storetest.Until(bounded(t), node.IDs.Ready))
			check(t, node.Close())
			for _, record := range []string{leaf, "to be deleted", "garbage", ""} {
				addWorker(t, from, record)
			}
			execute(t, place, "DELETE FROM firn_workers WHERE worker = 1")

			to := open(t, newPlace(t, kind))
			must(from.Move(t.Context(), to, quick))(t)
			want := []string{"0 foreign", "1 unreadable", "2 unreadable", "3 unreadable", "6 released"}
			if kind == "zk" || kind == "redis" { // they give numbers only in order
				want = slices.Insert(want, 4, "4 released", "5 released")
			}
			var got []string
			for _, w := range must(coordinator.ListWorkers(t.Context(), to.Workers()))(t) {
				if got = append(got, fmt.Sprint(w.Worker, " ", w.State)); kind == "zk" && w.Worker == 0 && w.Key != "10.0.0.9:8080-0000000000" {
					t.Errorf("Leaf would not find its record as %s", w.Key)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		})
	}
}

func TestRowsOfLeafsMoveBetweenSQLStores(t *testing.T) {
	t.Parallel()
	place := newPlace(t, "sqlite")
	stores, _ := used(t, place, false)
	execute(t, place, "INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('my tag/1', 77, 0), ('plain', 78, 5)")
	for _, kind := range []string{"mysql", "postgres"} {
		next := open(t, newPlace(t, kind))
		must(stores.Move(t.Context(), next, quick))(t)
		for _, want := range []segment.Tag{{Name: "my tag/1", Next: 77, Delta: 1}, {Name: "plain", Next: 78, Step: 5, Delta: 1}} {
			if got := must(segment.Read(t.Context(), next.Catalog(), want.Name))(t); got != want {
				t.Fatalf("%s has %+v, want %+v", kind, got, want)
			}
		}
		stores = next
	}
}

func TestALossThatShowsAfterTheSealFencesTheCopy(t *testing.T) {
	t.Parallel()
	place := newPlace(t, "sqlite")
	from, h := used(t, place, true)
	to := open(t, newPlace(t, "sqlite"))
	execute(t, place, "DELETE FROM firn_state WHERE name LIKE 'holders/%'")
	moveUntil(t, from, to, "copying")

	join(t, from, h.ids)
	check(t, storetest.Until(bounded(t), func() error {
		if must(from.Status(t.Context()))(t)[0].LostFrom.IsZero() {
			return errors.New("the node has not reported the loss")
		}
		return nil
	}))
	if report := must(from.Move(t.Context(), to, quick))(t); !report.Fenced || grants(to) {
		t.Fatalf("the move reports %+v", report)
	}
}

// moveUntil interrupts a move as it begins a step.
func moveUntil(t *testing.T, from, to *cluster.Stores, lastStep string) {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	wantError(t, errOf(from.Move(ctx, to, cluster.CopyConfig{OnProgress: func(step string, _, _ int64) {
		if step == lastStep {
			interrupt()
		}
	}})), "can be run again")
}
