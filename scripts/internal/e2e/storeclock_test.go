//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
)

func testDatabaseClockStepsForward(t *testing.T, start startServer) {
	const step, key = 30 * time.Minute, "/once/pay/1"
	db := newServer(t, start)
	storetest.Require(t, db.FakeClock())
	f := newFleet(t, shortGrace, "--db", db.NewURL(t))
	n := f.start("n")
	f.keepServingIDs(n)
	token := claim(t, n, key+"?hold=10m")
	link := "/codes/links/" + issue(t, n, "/codes/links?ttl=10m", "https://revoked.example")

	must(t, db.StepClock(step))
	if _, err := tryAsk(t, n, post(key, ""), http.StatusConflict, "key_held"); err != nil {
		t.Errorf("the hold lapsed early: %v", err)
	}
	ask(t, n, remove(link), http.StatusNoContent)
	if err := storetest.Until(bounded(t), func() error { return lacks(strings.Join(n.logged(""), "\n"), "clock has stepped forward") }); err != nil {
		t.Errorf("no warning: %v", err)
	}

	must(t, db.StepClock(-step))
	if _, err := tryAsk(t, n, get(link), http.StatusGone, "code_revoked"); err != nil {
		t.Errorf("the revoked code came back: %v", err)
	}
	ask(t, n, finishClaim(key, token, "paid"), http.StatusNoContent)
	f.awaitService(n)
}
