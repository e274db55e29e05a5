//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// wantNoGrants demands that the node reserves no range and claims no key, and says why.
func (f *fleet) wantNoGrants(n *node, code string) {
	f.t.Helper()
	requests := []harness.Request{get("/seq/strict"), get("/seq/plain?count=100000"), post("/codes/invites?count=100000", "")}
	if f.hasDatabase() {
		requests = append(requests, post("/once/pay/refused", ""), keyed(get("/uuid"), "refused"))
	}
	for _, request := range requests {
		must(f.t, storetest.Until(bounded(f.t), func() error { // a request may first meet a connection to a server that is gone
			answer, err := tryAsk(f.t, n, request, http.StatusServiceUnavailable, code)
			if answer.HTTPStatus == http.StatusOK || answer.HTTPStatus == http.StatusCreated {
				f.t.Error(err)
				return nil
			}
			return err
		}))
	}
}

func testWhileFenced(t *testing.T) {
	pair := storetest.NewPair(t, storetest.StartRedis)
	f := newFleet(t, endlessGrace, databaseOf(t, pair)...)
	running, restarted := f.start("running"), f.start("restarted")
	running.wantMetric("firn_store_fenced", 0)
	f.keepServingIDs(running)
	must(t, pair.BeginLoss())
	f.reserve(running, restarted)
	must(t, pair.Failover())

	if fence := running.awaitFence("fenced"); fence.Raised != 1 || fence.Reason == "" || fence.Store == "" {
		t.Errorf("got %+v", fence)
	}
	running.wantMetric("firn_store_fenced", 1)
	running.wantMetric("firn_store_fences_total", 1)
	running.awaitLog("store_fenced")
	running.wantNoPassword(f.store[1])
	must(t, running.Ready(t.Context()))
	f.wantNoGrants(running, "store_fenced")

	newcomer := f.launch(f.node("newcomer"))
	newcomer.awaitState("store_fenced")
	newcomer.wantRefusal("store_fenced")
	f.wantNoGrants(newcomer, "store_fenced")

	// Neither a restart nor a look at the plan lifts the fence.
	restarted.stop()
	f.launch(restarted).awaitFence("fenced")
	f.storeCommand("recover")
	must(t, lacks(f.storeCommand("status").stdout, "fenced"))
	if status := f.storeCommand("status", "--json"); json.NewDecoder(strings.NewReader(status.stdout)).Decode(new(any)) != nil {
		t.Errorf("firn store status --json: %+v", status)
	}
	f.wantNoGrants(restarted, "store_fenced")

	f.recover()
	f.awaitRecovery(newcomer, restarted, running)
	running.wantMetric("firn_store_fenced", 0)
}

// testWitnessGone loses a host together with the primary, so nobody knows what that host reserved.
func testWitnessGone(t *testing.T) {
	pair := storetest.NewPair(t, storetest.StartMySQL)
	f := newFleet(t, shortGrace, databaseOf(t, pair)...)
	survivor, gone := f.start("survivor"), f.start("gone")
	f.keepServingIDs(survivor)
	must(t, pair.BeginLoss())
	f.reserve(survivor, gone, gone)
	gone.kill()
	must(t, pair.Failover())

	newcomer := f.launch(f.node("newcomer"))
	must(t, newcomer.WaitReady(bounded(t)))
	for _, n := range []*node{newcomer, survivor} {
		n.awaitFence("in_doubt")
		f.wantNoGrants(n, "store_fenced")
	}
	must(t, lacks(f.storeCommand("status").stdout, gone.Name))
	f.recover("--gap", wideGap)
	f.awaitRecovery(newcomer, survivor)
}
