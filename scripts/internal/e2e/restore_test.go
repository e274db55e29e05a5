//go:build unix

package e2e

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// restorable is a new store, and the tools that back it up and restore it.
type restorable struct {
	store           []string // its flags
	backup, restore func() error
	// changesIncarnation says that even a new node can tell the restored store from the old one.
	changesIncarnation bool
	// needsStoppedNodes is true for SQLite.
	needsStoppedNodes bool
}

func testRestoredDump(t *testing.T, start startServer) {
	db := newServer(t, start)
	front := storetest.NewProxy(t, db.Addr())
	testRestores(t, func(t *testing.T) restorable {
		address, err := front.URL(db.NewURL(t))
		must(t, err)
		return restorable{
			store:  []string{"--db", address},
			backup: func() error { return db.Dump(address) },
			restore: func() error {
				front.Cut()
				defer front.Heal()
				return db.LoadDump(address)
			},
			changesIncarnation: true,
		}
	})
}

func testRestoredSQLFiles(t *testing.T, start startServer) { testRestoredFiles(t, start, false) }
func testRestoredRedis(t *testing.T)                       { testRestoredFiles(t, storetest.StartRedis, true) }

func testRestoredFiles(t *testing.T, start startServer, changesIncarnation bool) {
	db := newServer(t, start)
	testRestores(t, func(t *testing.T) restorable {
		return restorable{
			store: []string{"--db", db.NewURL(t)}, changesIncarnation: changesIncarnation,
			backup: db.Backup, restore: func() error { return errors.Join(db.Restore(), db.Start()) },
		}
	})
}

func testRestoredZooKeeper(t *testing.T) {
	server := storetest.NewZooKeeper(t, 1).Servers[0]
	testRestores(t, func(t *testing.T) restorable {
		return restorable{
			store:  []string{"--zk", server.Addr(), "--zk-root", "/" + t.Name()},
			backup: server.Backup, restore: func() error { return errors.Join(server.Restore(), server.Start()) },
		}
	})
}

func testRestoredSQLite(t *testing.T) {
	testRestores(t, func(t *testing.T) restorable {
		path := t.TempDir() + "/firn.db"
		return restorable{
			store: []string{"--db", "sqlite://" + path}, needsStoppedNodes: true,
			backup:  func() error { return storetest.BackupSQLite(path) },
			restore: func() error { return storetest.RestoreSQLite(path) },
		}
	})
}

// testRestores restores a store under each kind of witness in turn.
func testRestores(t *testing.T, newStore func(*testing.T) restorable) {
	t.Run("RunningNode", func(t *testing.T) {
		r := newStore(t)
		if r.needsStoppedNodes {
			t.Skip("this store cannot be restored under a running node")
		}
		b := fallBehind(t, r)
		b.keepServingIDs(b.witness)
		must(t, r.restore())
		b.wantNothingRepeats(b.launchNewcomer(r), b.witness)
	})

	t.Run("Note", func(t *testing.T) {
		r := newStore(t)
		b := fallBehind(t, r)
		b.witness.stop()
		must(t, r.restore())
		b.launch(b.witness)
		b.wantNothingRepeats(b.launchNewcomer(r), b.witness)
	})

	t.Run("NoWitness", func(t *testing.T) {
		r := newStore(t)
		b := fallBehind(t, r)
		b.witness.kill()
		must(t, r.restore())
		newcomer := b.node("newcomer")
		if !r.changesIncarnation { // nothing can tell, so the operator has to
			b.recover("--gap", wideGap)
			b.wantNothingRepeats(b.launch(newcomer))
			return
		}
		must(t, b.launch(newcomer).WaitReady(bounded(t)))
		b.wantNoGrants(newcomer, "store_fenced")
		newcomer.awaitFence("in_doubt")
		if got := b.storeCommand("recover", "--yes"); got.code == 0 || lacks(got.stderr, "--gap") != nil {
			t.Errorf("with no witness, recover must ask for --gap: %+v", got)
		}
		b.recover("--gap", wideGap)
		b.wantNothingRepeats(newcomer)
	})
}

// behindBackup is a fleet whose one node has served values that the backup does not know of.
type behindBackup struct {
	*fleet
	witness            *node
	keptLink, lostLink string // stored codes from before and after the backup
}

func fallBehind(t *testing.T, r restorable) behindBackup {
	b := behindBackup{fleet: newFleet(t, shortGrace, r.store...)}
	b.witness = b.start("witness")
	if b.hasDatabase() {
		b.keptLink = issue(t, b.witness, "/codes/links", "https://kept.example")
	}
	storetest.Require(t, r.backup())
	b.reserve(b.witness)
	if b.hasDatabase() {
		// Use up the numbers that were reserved before the backup.
		b.addLinks(b.witness)
		b.lostLink = issue(t, b.witness, "/codes/links", "https://lost.example")
	}
	return b
}

// addLinks stores more codes than a node has buffered.
func (f *fleet) addLinks(n *node) {
	f.t.Helper()
	for range 3 {
		answer := keepAskingFor(f.t, n, post("/codes/links?count=1000", "https://another.example"), http.StatusOK)
		f.history.addValues("stored codes", strings.Fields(string(answer.Body)))
	}
}

// launchNewcomer starts a node with no past. If only the witness can tell, it waits for that.
func (b behindBackup) launchNewcomer(r restorable) *node {
	if !r.changesIncarnation {
		b.witness.awaitNotice()
	}
	return b.launch(b.node("newcomer"))
}

// wantNothingRepeats asks the newcomer first, as it has nothing to compare the store with.
func (b behindBackup) wantNothingRepeats(newcomer *node, others ...*node) {
	b.t.Helper()
	b.awaitService(newcomer)
	if b.hasDatabase() {
		b.addLinks(newcomer)
		b.addLinks(newcomer)
		ask(b.t, newcomer, get("/codes/links/"+b.keptLink), http.StatusOK, "https://kept.example")
		ask(b.t, newcomer, get("/codes/links/"+b.lostLink), http.StatusNotFound)
	}
	b.awaitRecovery(append(others, newcomer)...)
}
