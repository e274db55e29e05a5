package server

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/server/internal/reply"
)

func keyed(key string) string { return headerIdempotencyKey + ": " + key }

func TestEveryIssuingRouteReplays(t *testing.T) {
	store := stocked(t)
	s, peer := store.serve(t), store.serve(t)
	for i, line := range []string{
		"GET /id", "GET /ids?count=17", "GET /ids?count=1600", "GET /uuid?count=1600&format=json", "GET /seq/order",
		"GET /seq/order?count=100&format=json", "GET /range/order", "POST /codes/invite?count=1600", "POST /codes/link?ttl=1h",
	} {
		// Pipelined, so that a wrong length or a held write would garble the second answer.
		method, _, _ := strings.Cut(line, " ")
		c := s.send(request(line, keyed(fmt.Sprintf(`"k\"%d"`, i))) + request(line))
		first, unkeyed := c.receive(method).wantOK().wantHeader(headerReplayed, ""), c.receive(method).wantOK()
		if first.body == unkeyed.body || strings.Count(first.body, "\n") != strings.Count(unkeyed.body, "\n") {
			t.Fatalf("%s: got %.100q, then %.100q", line, first.body, unkeyed.body)
		}
		peer.do(line, keyed(fmt.Sprintf(`k"%d`, i))).wantBody(first.body).
			wantHeader("Content-Type", unkeyed.header.Get("Content-Type")).wantHeader(headerReplayed, "true")
	}
	s.do("GET /ids?count=17", keyed("alone")).wantOK()
	s.do("GET /id", keyed(`"abc";v=1`)).wantBody(s.do("GET /id", keyed("abc")).body)
	peer.awaitMetric("firn_ids_issued_total 0")
	peer.awaitMetric("firn_idempotent_replays_total 9")
}

func TestKeyBelongsToOneRequest(t *testing.T) {
	s := stocked(t).serve(t)
	const line, asJSON = "POST /codes/link?count=2&ttl=1h", "Accept: application/json"
	first := s.upload(line, "v", keyed("k"), asJSON).wantOK()
	s.upload("POST /codes/%6Cink?format=json&ttl=1h&count=%32", "v", keyed("k")).wantBody(first.body)
	for _, other := range []answer{
		s.upload(line, "v", keyed("k")),
		s.upload(line, "w", keyed("k"), asJSON),
		s.upload("POST /codes/link?count=3&ttl=1h", "v", keyed("k"), asJSON),
		s.upload("POST /codes/invite?count=2&ttl=1h", "v", keyed("k"), asJSON),
		s.do("GET /id", keyed("k")),
	} {
		other.wantError(422, errcode.KeyReused, "new key")
	}
	s.do("GET /id", keyed("K")).wantOK()
}

func TestKeyedRefusalsUseNothingUp(t *testing.T) {
	store := stocked(t)
	s := bind(t)
	s.limits.api.KeyedBytes = 2 * 100 * reply.MaxValueBytes
	s.runOn(store.backend(t))
	for _, key := range []string{"", `""`, `"open`, `"a"b"`, `"\n"`, "é", strings.Repeat("k", 256), "a\r\n" + keyed("b")} {
		s.do("GET /seq/order", keyed(key)).wantError(400, errcode.BadRequest, "Idempotency-Key")
	}
	s.do("GET /seq/order?count=1601", keyed("k")).wantError(400, errcode.BadRequest, "1600")
	s.do("GET /seq/order?count=101", keyed("k")).wantError(503, "overloaded", "batches")
	s.do("GET /seq/new?count=100", keyed("k")).wantError(404, errcode.UnknownTag, "new")
	s.do("HEAD /seq/order", keyed("k")).wantOK()
	c := s.send(strings.Repeat(request("GET /seq/order?count=100", keyed("k")), 3))
	for range 3 { // a share that was not given back would show as overloaded
		if body := c.receive("GET").wantOK().body; !strings.HasPrefix(body, "1\n2\n") {
			t.Fatalf("got %.20q", body)
		}
	}
}

func TestKeyInFlight(t *testing.T) {
	store := stocked(t)
	backend, peer := store.backend(t), store.serve(t)
	faults := make(chan func() error)
	backend.IDs = faulty{backend.IDs, func() error { return (<-faults)() }}
	s := bind(t).runOn(backend)

	failing := s.send(request("GET /id", keyed("k")))
	thaw := make(chan struct{})
	faults <- func() error { <-thaw; panic("boom") }
	same, other := peer.do("GET /id", keyed("k")), peer.do("GET /uuid", keyed("k"))
	close(thaw)
	same.wantError(409, errcode.RequestInFlight, "try again").wantHeader("Retry-After", "1")
	other.wantError(422, errcode.KeyReused, "")
	failing.receive("GET").wantError(500, errcode.Internal, "")
	peer.do("GET /id", keyed("k")).wantOK().wantHeader(headerReplayed, "")
}

func TestAnswerIsSentOnlyOnceRecorded(t *testing.T) {
	store := stocked(t)
	s := store.serve(t)
	for _, c := range []struct {
		call           string
		err            error
		status         int
		code, replayed string
	}{
		{"Finish", errors.New("reset"), 503, "store_unavailable", ""},
		{"Finish's reply", errors.New("reset"), 503, "store_unavailable", "true"},
		{"Finish", once.ErrStaleToken, 409, errcode.RequestInFlight, ""},
	} {
		key := keyed(c.call + c.code)
		store.fail(c.call, c.err)
		s.do("GET /ids?count=50", key).wantError(c.status, c.code, "")
		store.fault.Store(nil)
		s.do("GET /ids?count=50", key).wantOK().wantHeader(headerReplayed, c.replayed)
	}
}

// The fingerprint and the answer are spelled out, since ledgers hold them across upgrades.
func TestRecordedFormat(t *testing.T) {
	backend := stocked(t).backend(t)
	s := bind(t).runOn(backend)
	const fingerprint = "adf730e4132286e02cc38b67c44ea3bd4069f2f147352ee3f17247d1cb5cd805"
	for _, version := range []string{"1", "2"} {
		key := once.Key{Scope: "firn.idempotency", Name: version}
		outcome, err := backend.Once.Claim(t.Context(), key, fingerprint, time.Minute)
		must(t, err)
		must(t, backend.Once.Finish(t.Context(), key, outcome.Token, []byte(version+" 200 text/csv\n7\n")))
	}
	s.do("GET /ids?count=1", keyed("1")).wantBody("7\n").wantHeader("Content-Type", "text/csv")
	s.do("GET /ids?count=1", keyed("2")).wantError(500, errcode.Internal, "log")
	if !strings.Contains(s.log.String(), "upgrade firn") {
		t.Fatalf("logged %s", &s.log)
	}
}
