//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// race sends a request from 64 callers at once, over all nodes, and groups the answers by status.
func (c trio) race(t *testing.T, request harness.Request) map[int][]harness.Answer {
	t.Helper()
	answers, start := make([]harness.Answer, 64), make(chan struct{})
	var callers errgroup.Group
	for i := range answers {
		callers.Go(func() (err error) {
			<-start
			answers[i], err = c.nodes[i%len(c.nodes)].Do(t.Context(), request)
			return err
		})
	}
	close(start)
	must(t, callers.Wait())
	byStatus := map[int][]harness.Answer{}
	for _, answer := range answers {
		byStatus[answer.HTTPStatus] = append(byStatus[answer.HTTPStatus], answer)
	}
	return byStatus
}

func (c trio) testOneWinner(t *testing.T) {
	paths := []string{"/once/pay/1", "/once/pay/2", "/once/pay/3"}
	for i, path := range paths {
		got := c.race(t, post(path+"?hold=1h", ""))
		if won, held := len(got[http.StatusCreated]), len(got[http.StatusConflict]); won != 1 || held != 63 {
			t.Fatalf("%d callers won and %d were told to wait; want 1 and 63", won, held)
		}
		ask(t, c.nodes[i], finishClaim(path, tokenOf(t, got[http.StatusCreated][0]), path), http.StatusNoContent)
	}
	for _, n := range c.nodes {
		n.kill()
	}
	for _, n := range c.nodes {
		n.start()
		for _, path := range paths {
			ask(t, n, post(path, ""), http.StatusOK, `"state":"done"`, `"result":"`+path+`"`)
		}
	}
}

func (c trio) testLapsedHold(t *testing.T) {
	const path = "/once/pay/lapsed"
	old := claim(t, c.nodes[0], path+"?hold=50ms")
	current := tokenOf(t, keepAskingFor(t, c.nodes[1], post(path+"?hold=1h", ""), http.StatusCreated))
	ask(t, c.nodes[0], finishClaim(path, old, "late"), http.StatusConflict, "stale_token")
	ask(t, c.nodes[0], remove(path+"?token="+old), http.StatusConflict, "stale_token")
	ask(t, c.nodes[2], finishClaim(path, current, "in time"), http.StatusNoContent)
	ask(t, c.nodes[0], finishClaim(path, old, "late"), http.StatusConflict, "stale_token")
	ask(t, c.nodes[0], post(path, ""), http.StatusOK, "in time")
}

// testExactKeys has keys that a collation, or a normalised path, would take for each other.
func (c trio) testExactKeys(t *testing.T) {
	paths := []string{"/once/Exact/e"}
	for _, key := range []string{"e", "E", "e ", "e\x00", "\u00e9", "e\u0301", "\xff", "\xfe", "e/", "x/../e", "%65"} {
		paths = append(paths, "/once/exact/"+url.PathEscape(key))
	}
	for i, path := range paths {
		ask(t, c.nodes[0], finishClaim(path, claim(t, c.nodes[1], path), fmt.Sprint(i)), http.StatusNoContent)
	}
	for i, path := range paths {
		ask(t, c.nodes[2], post(path, ""), http.StatusOK, fmt.Sprintf(`"result":"%d"`, i))
	}
}

func (c trio) testSameAnswer(t *testing.T) {
	tag(t, c.store, "create", "retried")
	createSpace(t, c.store, "retried")
	for _, request := range []harness.Request{
		get("/id"), get("/ids?count=5&format=json"), get("/uuid"), get("/seq/retried"), post("/codes/retried?count=2", ""),
	} {
		first := ask(t, c.nodes[0], keyed(request, request.Path), http.StatusOK)
		for _, n := range c.nodes {
			if again := ask(t, n, keyed(request, request.Path), http.StatusOK); !bytes.Equal(again.Body, first.Body) {
				t.Errorf("%s gave %q and then, on %s, %q", request.Path, first.Body, n.Name, again.Body)
			}
		}
		if other := ask(t, c.nodes[1], keyed(request, request.Path+" again"), http.StatusOK); bytes.Equal(other.Body, first.Body) {
			t.Errorf("%s gave %q for two keys", request.Path, first.Body)
		}
	}
	ask(t, c.nodes[1], keyed(get("/uuid"), "/id"), http.StatusUnprocessableEntity)

	request := keyed(get("/id"), "raced")
	got := c.race(t, request)
	if answered, inFlight := len(got[http.StatusOK]), len(got[http.StatusConflict]); answered == 0 || answered+inFlight != 64 {
		t.Errorf("of 64 callers, %d were answered and %d told to wait", answered, inFlight)
	}
	settled := ask(t, c.nodes[2], request, http.StatusOK)
	for _, answer := range got[http.StatusOK] {
		if !bytes.Equal(answer.Body, settled.Body) {
			t.Errorf("one key gave %q and %q", answer.Body, settled.Body)
		}
	}
}

func testLedgerOutage(t *testing.T, _ cluster, db *storetest.Database) {
	store := []string{"--db", db.NewURL(t)}
	n := newNode(t, "n", store...).start()
	createSpace(t, store, "links", "--kind", "stored")
	link := "/codes/links/" + issue(t, n, "/codes/links", "kept")
	ask(t, n, finishClaim("/once/pay/done", claim(t, n, "/once/pay/done"), "kept"), http.StatusNoContent)
	token := claim(t, n, "/once/pay/held?hold=1h")
	id := ask(t, n, keyed(get("/id"), "old"), http.StatusOK).Body

	db.Kill()
	var callers errgroup.Group
	for _, request := range []harness.Request{
		post("/once/pay/new", ""), post("/once/pay/done", ""), post("/once/pay/held", ""),
		finishClaim("/once/pay/held", token, "lost"), remove("/once/pay/held?token=" + token),
		keyed(get("/id"), "old"), keyed(get("/id"), "new"), post("/codes/links", "lost"), get(link), remove(link),
	} {
		callers.Go(func() error {
			_, err := tryAsk(t, n, request, http.StatusServiceUnavailable, "store_unavailable")
			return err
		})
	}
	err := callers.Wait()
	n.fetch(10)
	must(t, db.Start())
	must(t, err)

	keepAskingFor(t, n, post("/once/pay/done", ""), http.StatusOK, "kept")
	keepAskingFor(t, n, finishClaim("/once/pay/held", token, "at last"), http.StatusNoContent)
	keepAskingFor(t, n, keyed(get("/id"), "old"), http.StatusOK, strings.TrimSpace(string(id)))
	keepAskingFor(t, n, get(link), http.StatusOK, "kept")
}

func TestAFinishedKeyIsForgottenAfterItsRetention(t *testing.T) {
	t.Parallel()
	const path = "/once/pay/1"
	n := newNode(t, "n", "--once-retention", "50ms").start()
	ask(t, n, finishClaim(path, claim(t, n, path+"?hold=1h"), ""), http.StatusNoContent)
	keepAskingFor(t, n, post(path, ""), http.StatusCreated)
}
