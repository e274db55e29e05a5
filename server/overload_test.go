package server

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/pkg/shortcode"
)

func TestRateLimit(t *testing.T) {
	k := newKeyring(t, "a", "b")
	s := bind(t)
	s.options.Tokens, s.options.RateLimit = k.Tokens, 0.001
	s.run(startNode(t))
	c := s.send(request("GET /id", k.bearer("a")))
	c.receive("GET").wantOK()
	if c.next(request("GET /id", k.bearer("a"))).wantError(429, codeRateLimited, "rate limit").header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	c.next(request("GET /id")).wantStatus(401) // by address now, although the connection has shown a token
	s.do("GET /s/link/x", "X-Forwarded-For: 192.0.2.1").wantStatus(429)
	s.do("GET /id", k.bearer("b")).wantOK()
	s.do("GET /healthz").wantOK()
	s.do("GET /readyz").wantOK()
}

func TestCallersByAddress(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"2001:db8::1", "2001:db8::ffff:0:0:1"}: true, {"2001:db8::1", "2001:db8:0:1::1"}: false,
		{"192.0.2.1", "::ffff:192.0.2.1"}: true, {"::ffff:192.0.2.1", "::ffff:192.0.2.2"}: false,
	} {
		if (callerAt(netip.MustParseAddr(pair[0])) == callerAt(netip.MustParseAddr(pair[1]))) != same {
			t.Errorf("%v: want same = %t", pair, same)
		}
	}
}

func TestAllowancesAreBoundedAndRefill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, greedy := newAllowances(2, time.Second, 100), caller{token: "greedy"}
		must(t, errors.Join(limit.spend(greedy), limit.spend(greedy)))
		for i := range 1000 {
			must(t, limit.spend(caller{token: fmt.Sprint(i)}))
		}
		if len(limit.byCaller) != 100 || limit.spend(greedy) == nil {
			t.Errorf("%d callers are kept, or the crowd freed one at its limit", len(limit.byCaller))
		}
		time.Sleep(time.Second)
		must(t, limit.spend(greedy))
	})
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
		s.do(line+code).wantError(429, codeTooManyMisses, "failed")
	}
	s.do("POST /codes/invite").wantOK()
}

func TestParallelGuessesGainNothing(t *testing.T) {
	for outcome, want := range map[error]int64{nil: 500, shortcode.ErrUnknownCode: defaultMissesPerMinute} {
		synctest.Test(t, func(t *testing.T) {
			limit := missLimit{newAllowances(defaultMissesPerMinute, time.Minute, 10)}
			var looked atomic.Int64
			var guessing sync.WaitGroup
			for range 500 {
				guessing.Go(func() {
					_ = limit.guard(t.Context(), caller{}, func() error {
						looked.Add(1)
						time.Sleep(10 * time.Millisecond)
						return outcome
					})
				})
			}
			guessing.Wait()
			if looked.Load() != want || outcome == nil && len(limit.byCaller) > 0 {
				t.Errorf("%v: %d look-ups ran, want %d; %d callers are kept", outcome, looked.Load(), want, len(limit.byCaller))
			}
		})
	}
}

func TestFrozenStoreUnderAFlood(t *testing.T) {
	const waits, flood = 32, 200
	store, s := stocked(t), bind(t)
	s.limits.storeWaits = waits
	s.runOn(store.backend(t))
	var waiting atomic.Int64
	// freeze floods /once, checks how many requests get to wait, and then ends their wait.
	freeze := func(want int64, end error) {
		thaw, answers := make(chan struct{}), make(chan *client, flood)
		waiting.Store(0)
		store.on("Claim", func(ctx context.Context) error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			waiting.Add(1)
			<-thaw
			return end
		})
		for i := range flood {
			c := s.send(request(fmt.Sprintf("POST /once/s/%d-%d", want, i)))
			go func() {
				_, _ = c.reader.Peek(1) // receive reports a failure
				answers <- c
			}()
			// One at a time up to the bound, which requests that come together may pass by a few.
			eventually(t, "the request waits", func() bool { return waiting.Load() >= min(int64(i+1), want) })
		}
		for range flood - want {
			(<-answers).receive("POST").wantError(503, "overloaded", "waiting").wantHeader("Retry-After", "1")
		}
		for _, line := range []string{"GET /id", "GET /ids?count=2000", "GET /seq/order?count=50", "GET /healthz", "GET /readyz"} {
			s.do(line).wantOK()
		}
		close(thaw)
		for range want {
			if got := (<-answers).receive("POST"); end != nil {
				got.wantError(503, "store_unavailable", "in time")
			}
		}
	}
	freeze(waits, context.DeadlineExceeded)
	freeze(trickle, nil)
	store.fail("Claim", nil)
	s.claim("/once/s/thawed")
	freeze(waits, context.DeadlineExceeded)
}

func TestLaggingNodeShedsHeavyWorkOnly(t *testing.T) {
	conns := newConnections(defaultLimits(), zerolog.Nop())
	s := newService(Options{}, defaultLimits(), plentiful(t), conns)
	for g, shed := range map[*gate]bool{s.batches.large: true, s.storeGate: true, s.counterGate: true, s.batches.usual: false} {
		for range trickle {
			g.enter()
		}
		conns.lag.note(0)
		conns.lag.sample(time.Now().Add(-2 * maxLag))
		afterOnePause := g.enter()
		conns.lag.sample(time.Now().Add(-2 * maxLag))
		whileBehind := g.enter()
		conns.lag.note(0)
		if !afterOnePause || whileBehind == shed || !g.enter() {
			t.Errorf("gate of %d: entered after one pause %t, and while behind %t", cap(g.slots), afterOnePause, whileBehind)
		}
	}
}
