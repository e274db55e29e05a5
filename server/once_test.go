package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/once"
)

func (s *testServer) claim(target string) (token string) {
	s.t.Helper()
	claimed := s.do("POST " + target).wantStatus(201)
	if claimed.field("state") != "claimed" {
		s.t.Fatalf("got %s", claimed.body)
	}
	return claimed.field("token")
}

func TestOnce(t *testing.T) {
	store := stocked(t)
	s, peer := store.serve(t), store.serve(t)
	const key = "/once/pay/order-1"
	token := s.claim(key + "?hold=1h")
	if wait := peer.do("POST "+key).wantError(409, errcode.KeyHeld, "holds").header.Get("Retry-After"); len(wait) != 4 || wait > "3600" {
		t.Fatalf("Retry-After is %q", wait)
	}
	peer.do("DELETE "+key+"?token=other").wantError(409, errcode.StaleToken, "token")
	peer.do("DELETE " + key + "?token=" + token).wantStatus(204)

	lapsed := s.claim(key + "?hold=1ms")
	storetest.Eventually(t, "the hold lapses", func() bool {
		got := peer.do("POST " + key)
		if got.status == 201 {
			token = got.field("token")
		}
		return got.status == 201
	})
	s.upload("PUT "+key+"?token="+lapsed, "late").wantError(409, errcode.StaleToken, "token")
	s.upload("PUT "+key+"?token="+token, "\xff").wantError(400, errcode.BadRequest, "UTF-8")
	s.upload("PUT "+key+"?token="+token, `"付"`).wantStatus(204)
	s.upload("PUT "+key+"?token="+token, "second").wantStatus(204)
	peer.do("POST " + key).wantBody(`{"state":"done","result":"\"付\""}` + "\n")

	s.do("PUT /once/pay/empty?token=" + s.claim("/once/pay/empty")).wantStatus(204)
	s.do("POST /once/pay/empty").wantBody(`{"state":"done","result":""}` + "\n")
}

func TestOnceKeysAreBytes(t *testing.T) {
	s := stocked(t).serve(t)
	for _, key := range []string{"a", "A", "a%20", "a+", "a%00", "%ff", "%fe", "a%2Fb", "a%252Fb", "a//b", "x/../a", "a/", "http://a/b", strings.Repeat("%ff", once.MaxKeyBytes)} {
		s.claim("/once/s/" + key)
	}
	s.claim("/once/S/a")
	for _, spelling := range []string{"s/%61", "%73/a/b", "s/a%2B"} {
		s.do("POST /once/"+spelling).wantError(409, errcode.KeyHeld, "")
	}
	for line, inMessage := range map[string]string{
		"POST /once/s": "key", "POST /once/s%2Fa/b": "scope", "POST /once/s/%zz": "%25", "POST /once/s/" + strings.Repeat("k", 256): "255",
		"POST /once/s/k?hold=30": "hold", "POST /once/s/k?hold=2h": "hold", "PUT /once/s/a": "token",
		"POST /once/" + "firn.idempotency" + "/k": "firn's own", "DELETE /once/%66irn.idempotency/k?token=t": "firn's own",
	} {
		s.do(line).wantError(400, errcode.BadRequest, inMessage)
	}
	s.do("GET /once/s/k").wantError(405, errcode.MethodNotAllowed, "POST")
}

func TestAKeyedRequestTakesOneSlot(t *testing.T) {
	s := bind(t)
	s.limits.api.StoreWaits = 1
	s.runOn(stocked(t).backend(t))
	s.upload("POST /codes/link", "value", keyed("k")).wantOK()
}

func TestLedgerFaults(t *testing.T) {
	store := stocked(t)
	s, bare := bind(t), bind(t).run(startNode(t))
	s.limits.api.StoreWaits = 1
	s.runOn(store.backend(t))
	for _, line := range []string{"POST /once/s/k", "GET /id"} {
		bare.do(line, keyed("k")).wantError(501, errcode.NotSupported, "this node has no")
		store.fail("Claim", fmt.Errorf("another database: %w", errors.ErrUnsupported))
		s.do(line, keyed("k")).wantError(501, errcode.NotSupported, "another database")
		store.fail("Claim", errors.New("denied to admin@db7"))
		if body := s.do(line, keyed("k")).wantError(503, "store_unavailable", "store failed").wantHeader("Retry-After", "1").body; strings.Contains(body, "db7") {
			t.Fatalf("the store's text shows in %s", body)
		}
	}
	s.awaitMetric("firn_ids_issued_total 0")

	entered, thaw := make(chan struct{}), make(chan struct{})
	defer close(thaw)
	store.on("Claim", func(ctx context.Context) error {
		if ctx.Err() == nil {
			close(entered)
			<-thaw
		}
		return ctx.Err()
	})
	s.send(request("POST /once/s/k"))
	<-entered
	s.do("POST /once/s/other").wantError(503, "overloaded", "waiting")
	s.do("GET /id").wantOK()
}

func TestKeysInTheQuery(t *testing.T) {
	s := stocked(t).serve(t)
	token := s.do("POST /once/pay?key=a%2F%2Fb").wantStatus(201).field("token")
	s.do("POST /once/pay/a//b").wantStatus(409)
	s.do("POST /once/pay/other?key=a%2F%2Fb").wantStatus(201)
	s.do("DELETE /once/pay/?key=a%2F%2Fb&token=" + token).wantStatus(204)
	s.do("POST /once/pay").wantError(400, errcode.BadRequest, "key")
}

func TestAClaimWithItsOwnTokenMayBeRepeated(t *testing.T) {
	store := stocked(t)
	const line = "POST /once/pay/1?claimToken="
	token := rand.Text()
	store.serve(t).do(line + token + "&hold=1m").wantStatus(201)
	peer := store.serve(t)
	var again struct {
		Token  string
		HoldMs int
	}
	must(t, json.Unmarshal([]byte(peer.do(line+token+"&hold=1h").wantStatus(201).body), &again))
	if again.Token != token || again.HoldMs < 1 || again.HoldMs > 60_000 {
		t.Errorf("got %+v, want the token and what is left of the first hold", again)
	}
	peer.do(line+rand.Text()).wantError(409, errcode.KeyHeld, "")
	for _, weak := range []string{"", "short"} {
		peer.do(line+weak).wantError(400, errcode.BadRequest, "random")
	}
}
