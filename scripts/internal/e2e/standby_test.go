//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// testStandbyDown repeats writes whose first commit is cancelled as it waits for the standby. That
// commit is visible on the primary, so a repeat finds nothing left to do.
func testStandbyDown(t *testing.T) {
	pair := storetest.NewPair(t, storetest.StartPostgres)
	must(t, pair.Replica.MakeSynchronous())
	f := newFleet(t, shortGrace, databaseOf(t, pair)...)
	n := f.start("n")
	const key = "/once/pay/1"
	link := "/codes/links/" + issue(t, n, "/codes/links", "https://revoked.example")
	writes := []harness.Request{finishClaim(key, claim(t, n, key+"?hold=1h"), "paid"), remove(link)}

	pair.Replica.Kill()
	for range 3 {
		var callers errgroup.Group
		for _, request := range writes {
			callers.Go(func() error {
				_, err := tryAsk(t, n, request, http.StatusServiceUnavailable)
				return err
			})
		}
		must(t, callers.Wait())
		runSQL(t, f.store[1], "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	}

	must(t, pair.Replica.Start())
	for _, request := range writes {
		keepAskingFor(t, n, request, http.StatusNoContent)
	}
	must(t, pair.Failover())
	keepAskingFor(t, n, post(key, ""), http.StatusOK, "paid")
	keepAskingFor(t, n, get(link), http.StatusGone, "code_revoked")
}

// testStandbyDownWithLocalCommits has a database whose commits by default wait for no standby.
func testStandbyDownWithLocalCommits(t *testing.T) {
	pair := storetest.NewPair(t, storetest.StartPostgres)
	must(t, pair.Replica.MakeSynchronous())
	store := databaseOf(t, pair)
	name := store[1][strings.LastIndexByte(store[1], '/')+1:]
	runSQL(t, store[1], "ALTER DATABASE "+name+" SET synchronous_commit = local")
	f := newFleet(t, shortGrace, store...)
	n := f.start("n")

	must(t, pair.Replica.CatchUp())
	pair.Replica.Kill()
	if answer, err := tryAsk(t, n, get("/seq/strict?count=100"), http.StatusServiceUnavailable); err != nil {
		t.Errorf("a value was served that no standby has: %v", err)
		f.history.addValues("strict values", strings.Fields(string(answer.Body)))
	}
	pair.Replica.Cut()
	must(t, pair.Replica.Start())
	must(t, pair.Failover())
	f.awaitRecovery(f.launch(f.node("newcomer")), n)
}
