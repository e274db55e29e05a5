package admit

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestCallersByAddress(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"2001:db8::1", "2001:db8::ffff:0:0:1"}: true, {"2001:db8::1", "2001:db8:0:1::1"}: false,
		{"192.0.2.1", "::ffff:192.0.2.1"}: true, {"::ffff:192.0.2.1", "::ffff:192.0.2.2"}: false,
	} {
		if (CallerAt(netip.MustParseAddr(pair[0])) == CallerAt(netip.MustParseAddr(pair[1]))) != same {
			t.Errorf("%v: want same = %t", pair, same)
		}
	}
}

func TestRatesAreBoundedAndRefill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, greedy := NewRate(2, time.Second), Caller{Token: "greedy"}
		limit.maxCallers = 100
		must(t, errors.Join(limit.Spend(greedy), limit.Spend(greedy)))
		for i := range 1000 {
			must(t, limit.Spend(Caller{Token: fmt.Sprint(i)}))
		}
		if len(limit.buckets) != 100 || limit.Spend(greedy) == nil {
			t.Errorf("%d callers are kept, or the crowd freed one at its limit", len(limit.buckets))
		}
		time.Sleep(time.Second)
		must(t, limit.Spend(greedy))
	})
}

func TestParallelGuessesGainNothing(t *testing.T) {
	for fails, want := range map[bool]int64{false: 500, true: 20} {
		synctest.Test(t, func(t *testing.T) {
			limit := NewRate(20, time.Minute)
			var looked atomic.Int64
			var guessing sync.WaitGroup
			for range 500 {
				guessing.Go(func() {
					_ = limit.Attempt(t.Context(), Caller{}, func() bool {
						looked.Add(1)
						time.Sleep(10 * time.Millisecond)
						return fails
					})
				})
			}
			guessing.Wait()
			if looked.Load() != want || !fails && len(limit.buckets) > 0 {
				t.Errorf("failing %t: %d look-ups ran, want %d; %d callers are kept", fails, looked.Load(), want, len(limit.buckets))
			}
		})
	}
}
