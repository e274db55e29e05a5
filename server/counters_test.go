package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
)

var longTag = strings.Repeat("t", 128)

func plainTag(name string, step int64) segment.Tag {
	return segment.Tag{Name: name, Next: 1, Step: step, Delta: 1}
}

// faultySource is the embedded store, with a fault that runs before each update.
type faultySource struct {
	segment.Source
	fault atomic.Pointer[func(context.Context) error]
}

func (f *faultySource) set(fault func(context.Context) error) { f.fault.Store(&fault) }

func (f *faultySource) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	if fault := f.fault.Load(); fault != nil {
		if err := (*fault)(ctx); err != nil {
			return err
		}
	}
	return f.Source.UpdateTag(ctx, name, update)
}

// withCounters returns a real backend that has the tags.
func withCounters(tb testing.TB, tags ...segment.Tag) (Backend, *faultySource) {
	tb.Helper()
	store, err := sqlstore.OpenSQLite(filepath.Join(tb.TempDir(), "counters.db"))
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	for _, tag := range tags {
		must(tb, store.CreateTag(tb.Context(), tag))
	}
	source := &faultySource{Source: store}
	counters := segment.NewAllocator(source, segment.Config{})
	tb.Cleanup(counters.Close)
	return Backend{IDs: startNode(tb), Counters: counters}, source
}

// plentiful returns a backend whose tags seldom need the store.
func plentiful(tb testing.TB) Backend {
	tb.Helper()
	backend, _ := withCounters(tb, plainTag("order", 1_000_000), plainTag(longTag, 1_000_000))
	return backend
}

func (r answer) wantBody(want string) answer {
	r.t.Helper()
	if r.wantOK(); r.body != want {
		r.t.Fatalf("got %.200q, want %.200q", r.body, want)
	}
	return r
}

func TestSeqShapes(t *testing.T) {
	backend, source := withCounters(t, plainTag("order", 10), segment.Tag{Name: "eu:odd", Step: 10, Delta: 2, Remainder: 1})
	s := bind(t).runOn(backend)
	for _, target := range []string{"/seq/order", "/seq/order?count=5000", "/range/order", "/api/segment/get/order", "/tinyid/id/nextId?bizType=order", "/tinyid/id/nextSegmentId?bizType=order"} {
		s.do("HEAD " + target).wantOK()
	}
	s.do("GET /range/order").wantBody(`{"first":"1","count":10,"delta":1}` + "\n")
	s.do("GET /seq/order").wantBody("11\n").wantHeader("Content-Type", contentTypeText)
	s.do("GET //seq/order?format=json").wantBody(`{"id":"12"}` + "\n")
	s.do("GET /seq/order?count=1", "Accept: application/json").wantBody(`{"ids":["13"]}` + "\n")
	s.do("GET /seq/order?count=2").wantBody("14\n15\n")
	var odd strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&odd, 2*i+1)
	}
	s.do("GET /seq/eu%3Aodd?count=5000").wantBody(odd.String())

	s.do("GET /seq/new").wantError(404, errcode.UnknownTag, "new; create it first")
	must(t, source.CreateTag(t.Context(), plainTag("new", 10)))
	s.do("GET /seq/new").wantBody("1\n")
	s.awaitMetric("firn_seq_values_issued_total 5016")
}

func TestSeqAllocatesNothing(t *testing.T) {
	for _, target := range []string{"/seq/order", "/seq/order?format=json", "/seq/" + longTag, "/api/segment/get/order"} {
		if allocations := testing.AllocsPerRun(1000, handling(t, request("GET "+target))); allocations != 0 {
			t.Errorf("%s: %v allocations", target, allocations)
		}
	}
}

func TestSeqRefusals(t *testing.T) {
	backend, _ := withCounters(t, plainTag("order", 10), segment.Tag{Name: "last", Next: math.MaxInt64 - 1, Step: 10, Delta: 1})
	s := bind(t).runOn(backend)
	for _, name := range []string{"", "order/", "/order", "x/../order", "x%2F..%2Forder", "..%2Fid", "../id", "%256Frder", "%", "o%22", "o'", "订单", longTag + "t"} {
		s.do("GET /seq/"+name).wantError(400, errcode.BadRequest, "tag name")
	}
	s.do("GET /seq/Order").wantError(404, errcode.UnknownTag, "Order")
	s.do("GET /seq/order?count=100001").wantError(400, errcode.BadRequest, "100000")
	s.do("GET /range/order?count=5").wantError(400, errcode.BadRequest, "no count")
	s.do("GET /seq/order").wantBody("1\n")
	s.do("GET /seq/last").wantBody("9223372036854775806\n")
	s.do("GET /seq/last?count=20").wantError(409, errcode.CounterExhausted, "last")
	bind(t).run(backend.IDs).do("GET /seq/order").wantError(501, errcode.NotSupported, "no store for counters")
}

func TestSeqStoreFaults(t *testing.T) {
	backend, source := withCounters(t, plainTag("a", 10), plainTag("b", 10), segment.Tag{Name: "back", Next: 1, Step: 1, Delta: 1, Strict: true})
	s := bind(t).runOn(backend)
	s.do("GET /seq/back").wantBody("1\n")
	must(t, source.UpdateTag(t.Context(), "back", func(segment.Tag) (int64, error) { return 1, nil }))
	s.do("GET /seq/back").wantError(503, errcode.CounterMovedBack, "advance tag back above it").wantHeader("Retry-After", "1")

	source.set(func(context.Context) error { return fmt.Errorf("start with --db: %w", errors.ErrUnsupported) })
	s.do("GET /seq/b").wantError(501, errcode.NotSupported, `start with --db`)

	source.set(func(context.Context) error { return errors.New("denied to admin@db7") })
	failed := s.do("GET /seq/a?count=50").wantError(503, "store_unavailable", "store failed").wantHeader("Retry-After", "1")
	if shown := failed.body + s.do("GET /status").body; strings.Contains(shown, "db7") || !strings.Contains(s.log.String(), "db7") {
		t.Fatalf("the store's text belongs in the log alone: showed %s, logged %s", shown, &s.log)
	}
	s.awaitMetric("firn_seq_tags_failing 3")
	source.fault.Store(nil)
	storetest.Eventually(t, "the counter recovers", func() bool { return s.do("GET /seq/a").body == "1\n" })
}

func TestStalledStoreHoldsUpNothingElse(t *testing.T) {
	backend, source := withCounters(t, plainTag("warm", 1000), plainTag("cold", 1000))
	s := bind(t)
	s.limits.api.StoreWaits, s.limits.api.LargeBatches = 1, 1
	s.runOn(backend).do("GET /seq/warm").wantBody("1\n")
	thaw := make(chan struct{})
	source.set(func(context.Context) error { <-thaw; return nil })
	waiting := s.send(request("GET /seq/cold?count=2000"))
	func() {
		defer close(thaw)
		s.awaitMetric("firn_store_requests_waiting 1")
		s.do("GET /seq/cold").wantError(503, "overloaded", "waiting").wantHeader("Retry-After", "1")
		s.do("GET /seq/warm").wantBody("2\n")
		for _, target := range []string{"/id", "/ids?count=2000", "/readyz"} {
			s.do("GET " + target).wantOK()
		}
	}()
	waiting.receive("GET").wantOK()
	s.awaitMetric("firn_store_requests_waiting 0")
}

func TestCounterReportsAreBounded(t *testing.T) {
	var tags []segment.Tag
	for i := range listedCounters + 5 {
		tags = append(tags, plainTag(fmt.Sprint("tag", i), 1000))
	}
	backend, source := withCounters(t, tags...)
	s := bind(t).runOn(backend)
	for i, tag := range tags[1:] {
		s.do(fmt.Sprintf("GET /seq/%s?count=%d", tag.Name, i+1)).wantOK()
	}
	source.set(func(context.Context) error { return context.DeadlineExceeded })
	s.do("GET /seq/tag0").wantError(503, "store_unavailable", "in time")
	var status struct {
		Counters struct {
			Tags, Issued int
			Top          []struct {
				Name  string
				Error any
			}
		}
	}
	must(t, json.Unmarshal([]byte(s.do("GET /status").body), &status))
	got := status.Counters
	if got.Tags != len(tags) || got.Issued != 300 || len(got.Top) != listedCounters || got.Top[0].Error == nil || got.Top[1].Name != "tag24" {
		t.Fatalf("got %+v", got)
	}
	if metrics := s.do("GET /metrics").body; strings.Contains(metrics, "tag24") {
		t.Fatalf("a tag is a label in %s", metrics)
	}
}
