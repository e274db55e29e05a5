package server

import (
	"context"
	"encoding/json"
	"html"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

var lossBegan = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// collided is a real source that has found one of its workers taken.
type collided struct{ IDSource }

func (c collided) Status() coordinator.Status {
	status := c.IDSource.Status()
	status.Collisions = []coordinator.Collision{{Worker: 7, From: lossBegan, Until: lossBegan.Add(time.Second)}}
	status.CollisionCount = 40
	return status
}

func serveInDoubt(t *testing.T) *testServer {
	return bind(t).runOn(Backend{IDs: collided{startNode(t)}, Fences: func() []coordinator.Fence {
		return []coordinator.Fence{{Store: "zk1:2181/snowflake", State: "open", Raised: 1, ClockLead: 90 * time.Second}, {
			Store: "postgres://db/firn", State: "in_doubt", Reason: "lost by " + markup, Advice: "recover it", Raised: 2,
			RaisedAt: lossBegan.Add(time.Minute), Unsigned: []string{markup, "web-3"}, LostFrom: lossBegan, LostUntil: lossBegan.Add(time.Second),
		}}
	}, Database: databaseDown})
}

func TestFencesAndCollisionsShowInStatusAndMetrics(t *testing.T) {
	s := serveInDoubt(t)
	body := s.do("GET /status").wantOK().body
	wantParts(t, body,
		`"fences":[{"store":"zk1:2181/snowflake","state":"open","reason":"","advice":"","raised":1,"unsigned":[],"clockLeadMs":90000},`,
		`"advice":"recover it","raised":2,"raisedAt":"2030-01-02T03:05:05.000Z"`,
		`"web-3"],"lostFrom":"2030-01-02T03:04:05.000Z","lostUntil":"2030-01-02T03:04:06.000Z"`,
		`"collisions":[{"worker":7,"from":"2030-01-02T03:04:05.000Z","until":"2030-01-02T03:04:06.000Z"}]`)
	if !fits(t, s.description(), json.RawMessage(`{"$ref":"#/components/schemas/Status"}`), []byte(body)) {
		t.Errorf("OpenAPI does not describe %s", body)
	}
	wantParts(t, s.do("GET /metrics").wantOK().body, "\nfirn_store_fenced 1\n", "\nfirn_store_in_doubt 1\n", "\nfirn_store_fences_total 3\n",
		"\nfirn_store_unprotected 0\n", "\nfirn_store_clock_lead_seconds 90\n", "\nfirn_worker_collisions_total 40\n")
}

func TestWithoutFencesTheLeasesOwnIsShown(t *testing.T) {
	s := bind(t).run(startNode(t))
	wantParts(t, s.do("GET /status").wantOK().body, `"fences":[{"store":"sqlite://`, `"state":"open"`, `"collisions":[]`)
	wantParts(t, s.do("GET /metrics").wantOK().body, "\nfirn_store_fenced 0\n", "\nfirn_store_fences_total 0\n")
}

func TestPageShowsFencesAndCollisions(t *testing.T) {
	requireTool(t, "chromium")
	wantParts(t, render(t, "http://"+serveInDoubt(t).Addr().String()), `class="pill bad" role="status">ready for IDs, store in_doubt<`,
		">The store is in doubt<", ">lost by "+html.EscapeString(markup)+"<", ">"+html.EscapeString(markup)+", web-3<", ">recover it<",
		">2030-01-02T03:04:05.000Z to 2030-01-02T03:04:06.000Z<", "clock is 90 s ahead", ">Worker 7<", ">1 of 40 shown<",
		"The database does not answer", `class="figure bad">unreachable<`, "Silent for</dt><dd>3 min<", "no request has had to wait")
}

// refusingTags is a store whose tags can be listed, and not reserved from.
type refusingTags struct {
	segment.Source
	refusal error
}

func (r refusingTags) UpdateTag(context.Context, string, func(segment.Tag) (int64, error)) error {
	return r.refusal
}

func TestARefusalKeepsItsCodeOnEveryRoute(t *testing.T) {
	for _, code := range []coordinator.Code{coordinator.CodeStoreFenced, coordinator.CodeClusterLost} {
		store, refused := stocked(t), &coordinator.UnavailableError{Code: code, Message: "the cause"}
		backend := store.backend(t)
		backend.Counters = segment.NewAllocator(refusingTags{store, refused}, segment.Config{})
		t.Cleanup(backend.Counters.Close)
		store.fault.Store(new(func(context.Context, string) error { return refused }))
		s := bind(t).runOn(backend)
		for _, line := range []string{"POST /codes/invite", "POST /codes/link", "GET /s/link/aaaaaa", "POST /once/pay/1", "GET /seq/order"} {
			s.do(line).wantError(503, string(code), "the cause").wantHeader("Retry-After", "1")
		}
		s.do("GET /id", "Idempotency-Key: k").wantError(503, string(code), "the cause")
		storetest.Eventually(t, "the codes' error", func() bool {
			return strings.Contains(s.do("GET /status").body, `"top":[],"error":{"code":"`+string(code))
		})

		store.fault.Store(nil)
		storetest.Eventually(t, "the tag's error", func() bool {
			s.do("GET /range/order").wantError(503, string(code), "the cause").wantHeader("Retry-After", "1")
			return strings.Contains(s.do("GET /status").body, `"strict":false,"error":{"code":"`+string(code))
		})
		s.do("GET /api/segment/get/order").wantError(500, string(code), "the cause").wantHeader("Retry-After", "1")
		for _, route := range []string{"nextId", "nextIdSimple", "nextSegmentId", "nextSegmentIdSimple"} {
			s.do("GET /tinyid/id/"+route+"?bizType=order").wantOK().wantHeader("Firn-Error", string(code)).wantHeader("Retry-After", "1")
		}
	}
}
