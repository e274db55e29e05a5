//go:build unix

package e2e

import (
	"slices"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// TestStores starts one server of each kind. The tests of a database take turns, as some stop it.
func TestStores(t *testing.T) {
	c := newCluster(t, 1)
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		testTrio(t, "--db", "sqlite://"+t.TempDir()+"/firn.db")
	})
	c.run("ZooKeeper", func(t *testing.T, c cluster) { testTrio(t, c.flags()...) })
	c.run("BesideLeaf", testBesideLiveLeaf)
	c.run("ForgetfulAndFlooded", testForgetfulAndFlooded)
	for name, start := range map[string]func(testing.TB) *storetest.Database{
		"MySQL": storetest.NewMySQL, "PostgreSQL": storetest.NewPostgres, "Redis": storetest.NewRedis,
	} {
		c.run(name, func(t *testing.T, c cluster) {
			db := start(t)
			testTrio(t, "--db", db.NewURL(t))
			for name, test := range map[string]func(*testing.T, cluster, *storetest.Database){
				"CounterPlacement": testCounterPlacement, "LeasePlacement": testLeasePlacement,
				"DatabasePlacement": testDatabasePlacement, "LedgerOutage": testLedgerOutage,
				"WrongPassword": testWrongPassword, "Outage": testDatabaseOutage,
			} {
				t.Run(name, func(t *testing.T) { test(t, cluster{t, c.zk, c.root + name}, db) })
			}
			if name != "Redis" {
				t.Run("Import", func(t *testing.T) { testImport(t, cluster{t, c.zk, c.root}, db.NewURL(t)) })
			}
		})
	}
}

// trio is three nodes on one store.
type trio struct {
	store []string // its flags
	nodes []*node
}

func (c trio) hasDatabase() bool { return c.store[0] == "--db" }

func testTrio(t *testing.T, store ...string) {
	c := trio{store: store}
	for _, name := range []string{"a", "b", "c"} {
		c.nodes = append(c.nodes, newNode(t, name, slices.Concat(store, []string{"--failover-grace", "5s"})...).start())
		c.nodes[len(c.nodes)-1].fetch(1000)
	}
	t.Run("Names", c.testNames)
	t.Run("Strict", c.testStrict)
	t.Run("Overflow", c.testOverflow)
	t.Run("Load", c.testLoad)
	t.Run("Gap", c.testGap)
	t.Run("DrainWithStops", c.testDrainWithStops)
	t.Run("DrainWithKills", c.testDrainWithKills)
	t.Run("Resolve", c.testResolve)
	t.Run("SecretKey", c.testSecretKey)
	t.Run("Formats", c.testFormats)
	t.Run("SetAndRetire", c.testSetAndRetire)
	if c.hasDatabase() {
		t.Run("KeysAreExact", c.testKeysAreExact)
		t.Run("Gapless", c.testGapless)
		t.Run("OneRedeemer", c.testOneRedeemer)
		t.Run("Campaign", c.testCampaign)
		t.Run("ChosenNames", c.testChosenNames)
		t.Run("UsedCodesAreNotReused", c.testUsedCodesAreNotReused)
		t.Run("InterruptedIssue", c.testInterruptedIssue)
		t.Run("StoredCodes", c.testStoredCodes)
		t.Run("Cooldown", c.testCooldown)
		t.Run("OneWinner", c.testOneWinner)
		t.Run("LapsedHold", c.testLapsedHold)
		t.Run("ExactKeys", c.testExactKeys)
		t.Run("SameAnswer", c.testSameAnswer)
	} else {
		t.Run("NoDatabase", c.testNoDatabase)
	}
	t.Run("MovedBack", c.testMovedBack)
	for _, n := range c.nodes {
		n.fetch(1000)
		n.wantNoPassword(store[1])
	}
	wantUnique(t, c.nodes...)
}
