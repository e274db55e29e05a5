package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/api"
)

func TestRateLimit(t *testing.T) {
	k := newKeyring(t, "a", "b")
	s := bind(t)
	s.options.Tokens, s.options.RateLimit = k.Tokens, 0.001
	s.run(startNode(t))
	c := s.send(request("GET /id", k.bearer("a")))
	c.receive("GET").wantOK()
	if c.next(request("GET /id", k.bearer("a"))).wantError(429, errcode.RateLimited, "rate limit").header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	c.next(request("GET /id")).wantStatus(401) // by address now, although the connection has shown a token
	s.do("GET /s/link/x", "X-Forwarded-For: 192.0.2.1").wantStatus(429)
	s.do("GET /id", k.bearer("b")).wantOK()
	s.do("GET /healthz").wantOK()
	s.do("GET /readyz").wantOK()
}

func TestFailedLookUpsStopRightOnesToo(t *testing.T) {
	s := bind(t)
	s.options.CodeMissLimit = 2
	s.runOn(stocked(t).backend(t))
	code := s.upload("POST /codes/link", "https://example.com/").line()
	for range 5 {
		s.do("GET /s/link/" + code).wantStatus(302)
	}
	s.do("GET /s/link/aaaaaa").wantStatus(404)
	s.do("DELETE /codes/link/aaaaaa").wantStatus(404)
	for _, line := range []string{"GET /s/link/", "GET /codes/link/", "DELETE /codes/link/"} {
		s.do(line+code).wantError(429, errcode.TooManyMisses, "failed")
	}
	s.do("POST /codes/invite").wantOK()
}

func TestFrozenStoreUnderAFlood(t *testing.T) {
	const waits, flood = 32, 200
	store, s := stocked(t), bind(t)
	s.limits.api.StoreWaits = waits
	s.runOn(store.backend(t))
	// The second round shows that the first gave every slot back.
	for round := range 2 {
		waiting, thaw := store.freezeClaims(context.DeadlineExceeded)
		answers := make(chan *client, flood)
		for i := range flood {
			c := s.send(request(fmt.Sprintf("POST /once/s/%d-%d", round, i)))
			go func() {
				_, _ = c.reader.Peek(1) // receive reports a failure
				answers <- c
			}()
			storetest.Eventually(t, "the request waits", func() bool { return waiting.Load() >= min(int64(i+1), waits) })
		}
		for range flood - waits {
			(<-answers).receive("POST").wantError(503, "overloaded", "waiting").wantHeader("Retry-After", "1")
		}
		for _, line := range []string{"GET /id", "GET /ids?count=2000", "GET /seq/order?count=50", "GET /healthz", "GET /readyz"} {
			s.do(line).wantOK()
		}
		thaw()
		for range waits {
			(<-answers).receive("POST").wantError(503, "store_unavailable", "in time")
		}
	}
	store.fail("Claim", nil)
	s.claim("/once/s/thawed")
}

// freezeClaims makes every claim wait for thaw, and then end with the given error.
func (f *faultyStore) freezeClaims(end error) (waiting *atomic.Int64, thaw func()) {
	waiting, thawed := new(atomic.Int64), make(chan struct{})
	f.on("Claim", func(context.Context) error {
		waiting.Add(1)
		<-thawed
		return end
	})
	return waiting, sync.OnceFunc(func() { close(thawed) })
}

// Proxies and tracing add headers of this size to every request.
func TestWaitersWithLargeHeadersHoldUpNothingElse(t *testing.T) {
	const waiters = 700
	headers := slices.Repeat([]string{"X-Trace: " + strings.Repeat("x", 90)}, 15)
	store := stocked(t)
	s, connect := bindTLS(t)
	s.limits.api.StoreWaits = api.DefaultLimits(10_240).StoreWaits // whatever this machine's descriptors
	s.runOn(store.backend(t))
	waiting, thaw := store.freezeClaims(errors.New("frozen"))
	defer thaw()
	for i := range waiters {
		_, err := io.WriteString(connect(), request(fmt.Sprint("POST /once/s/", i), headers...))
		must(t, err)
	}
	storetest.Eventually(t, "all wait", func() bool { return waiting.Load() == waiters })
	for range 50 {
		c := connect()
		c.next(request("GET /healthz")).wantOK()
		c.next(request("GET /id", headers...)).wantOK()
	}
}
