//go:build unix

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func testCounterPlacement(t *testing.T, c cluster, db *storetest.Database) {
	// Starting, listing and asking for an unknown tag decide nothing.
	address := db.NewURL(t)
	without, other := c.start("without"), c.start("other", "--db", db.NewURL(t))
	tag(t, c.flags(), "list")
	wantAnswer(t, without, "/seq/orders", http.StatusNotFound)
	wantAnswer(t, other, "/seq/orders", http.StatusNotFound)

	// The first reservation does, here of a tag that the database had already.
	tag(t, []string{"--db", address}, "create", "orders", "--strict")
	zooKeeper := storetest.NewProxy(t, c.zk.Addr())
	with := c.start("with", "--db", address, "--zk", zooKeeper.Addr())
	wantValues(t, with, "orders", 1)
	wantAnswer(t, without, "/seq/orders", http.StatusNotImplemented, "--db")
	wantAnswer(t, other, "/seq/orders", http.StatusNotImplemented, "another database")
	wantOneComplaint(t, tryTag(t, c.flags(), "create", "users"), 1, "--db")
	without.fetch(10)
	other.fetch(10)

	zooKeeper.Cut()
	wantValues(t, with, "orders", 2)

	// Counters that began in ZooKeeper stay there.
	c.root += "Earlier"
	address = db.NewURL(t)
	tag(t, c.flags(), "create", "orders", "--start", "500")
	tag(t, []string{"--db", address}, "create", "orders")
	added := c.start("added", "--db", address)
	wantValues(t, added, "orders", 500)
	added.awaitLog("counters stay in ZooKeeper")
}

func testDatabasePlacement(t *testing.T, c cluster, db *storetest.Database) {
	// With the counters in ZooKeeper, only the database's own pin tells the two apart.
	createSpace(t, c.flags(), "invites")
	ours, theirs := c.flags("--db", db.NewURL(t)), c.flags("--db", db.NewURL(t))
	n, other := newNode(t, "n", ours...).start(), newNode(t, "other", theirs...).start()
	claim(t, n, "/once/pay/1")
	ask(t, other, post("/once/pay/1", ""), http.StatusNotImplemented, "--db")
	ask(t, other, keyed(get("/id"), "k"), http.StatusNotImplemented, "--db")

	wantOneComplaint(t, firn(t, nil, append([]string{"code", "create", "links", "--kind", "stored"}, theirs...)...), 1, "another database")
	createSpace(t, ours, "links", "--kind", "stored")
	link := "/codes/links/" + issue(t, n, "/codes/links", "value")
	for _, request := range []harness.Request{post("/codes/links", "value"), get(link), remove(link)} {
		ask(t, other, request, http.StatusNotImplemented, "another database")
	}
	ask(t, n, get(link), http.StatusOK)
	issue(t, other, "/codes/invites", "")
}

func testLeasePlacement(t *testing.T, c cluster, db *storetest.Database) {
	wantRefused := func(fix string, flags ...string) {
		t.Helper()
		n := newNode(t, "refused", flags...)
		_ = n.Start(bounded(t)) // it may end before it listens
		wantMisplaced(t, n, fix)
	}
	address, classic := db.NewURL(t), []string{"--layout", "classic"}
	onDatabase := slices.Concat(classic, []string{"--db", address})
	first := c.start("first", onDatabase...)
	pins := openSource(t, []string{"--db", address})
	awaitPin := func() {
		must(t, storetest.Until(bounded(t), func() error {
			place, err := pins.Pin(bounded(t), "leases-0", "")
			must(t, err)
			return lacks(place, "zookeeper:")
		}))
	}
	awaitPin()
	wantRefused("give their --zk too", onDatabase...)
	wantRefused("give their --zk and --zk-root", append(c.flags("--zk-root", c.root+"Other"), onDatabase...)...)
	if got := firn(t, nil, "workers", "--db", address); got.code != 0 || got.stdout != "" {
		t.Errorf("the refused node has left a record: %+v", got)
	}

	// The manual's statement lets another ZooKeeper cluster take over.
	first.stop()
	if strings.HasPrefix(address, "redis") {
		must(t, openRedis(t, address).HDel(t.Context(), "firn:pins", "leases-0").Err())
	} else {
		runSQL(t, address, "DELETE FROM firn_pins WHERE name = 'leases-0'")
	}
	old := c.flags(onDatabase...)
	c.root += "Other"
	c.start("successor", onDatabase...)
	awaitPin()
	wantRefused("give their --zk and --zk-root", old...)

	// Another datacenter chooses for itself.
	second := slices.Concat(onDatabase, []string{"--datacenter", "1"})
	newNode(t, "second", second...).start()
	c.root += "Second"
	wantRefused("leave --zk out", c.flags(second...)...)

	// A node that could not check at its start does so when the database answers.
	must(t, db.Freeze())
	defer func() { must(t, db.Thaw()) }()
	late := c.start("late", second...)
	must(t, db.Thaw())
	wantMisplaced(t, late, "leave --zk out")
}

func wantMisplaced(t *testing.T, n *node, fix string) {
	t.Helper()
	code, err := n.Wait(bounded(t))
	must(t, err)
	lines := n.logged("lease their workers from")
	if code != 1 || len(lines) != 1 {
		t.Fatalf("want exit code 1 and one line, got %d and %q", code, lines)
	}
	must(t, lacks(lines[0], "firn: ", fix, "clear the pin leases-"))
}
