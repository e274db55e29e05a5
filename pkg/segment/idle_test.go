package segment

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// crowded is an allocator with room for four counters, on the tag t and twenty others.
type crowded struct {
	*Allocator
	t      *testing.T
	source *faultySource
}

func newCrowded(t *testing.T, tag Tag) crowded {
	source := sourceOf(tag)
	for i := range 20 {
		_ = source.CreateTag(t.Context(), named(fmt.Sprint("x", i)))
	}
	a := NewAllocator(source, Config{MaxStep: 10})
	a.limit = 4
	t.Cleanup(a.Close)
	return crowded{a, t, source}
}

func (a crowded) counter(name string) *Counter {
	c, err := a.Counter(a.t.Context(), name)
	if err != nil {
		panic(err)
	}
	return c
}

// useOthers takes a value of each of the other tags, and calls between after each.
func (a crowded) useOthers(between func()) {
	for i := range 20 {
		values(a.t, a.counter(fmt.Sprint("x", i)), 1)
		time.Sleep(time.Second)
		between()
	}
}

func TestIdleCountersAreDroppedAndABusyOneIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newCrowded(t, plain(1000))
		a.useOthers(func() {})
		busy, want := a.counter("t"), int64(0)
		use := func() {
			if want++; values(t, busy, 1)[0] != want || len(a.Status()) > a.limit+2 {
				t.Fatalf("value %d was skipped, or too many are kept: %+v", want, a.Status())
			}
		}
		use()
		if a.useOthers(use); a.Served() != 40+want {
			t.Errorf("%d values counted, want %d", a.Served(), 40+want)
		}
	})
}

func TestADroppedCounterStillNoticesThatItsTagMovedBack(t *testing.T) {
	for _, kept := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			a := newCrowded(t, plain(100))
			c := a.counter("t")
			values(t, c, 1)
			a.useOthers(func() {})
			a.source.set(func() { a.source.tags["t"] = plain(100) })
			if !kept {
				c = a.counter("t")
			}
			_ = wantFailure(t, c, ErrMovedBack, time.Second)
		})
	}
}

func TestACounterThatACallerKeptSharesOneBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newCrowded(t, plain(100))
		kept := a.counter("t")
		got := values(t, kept, 1)
		a.useOthers(func() {})
		fresh := a.counter("t")
		got = slices.Concat(got, values(t, fresh, 1), values(t, kept, 1), values(t, fresh, 1))
		a.useOthers(func() {})
		got = append(got, values(t, kept, 1)...)
		a.Discard()
		if got = append(got, values(t, kept, 1)...); !slices.Equal(got, []int64{1, 101, 102, 103, 201, 301}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestDroppingUnderLoadRepeatsNothing(t *testing.T) {
	for _, strict := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			tag := plain(10)
			tag.Strict = strict
			a := newCrowded(t, tag)
			got := make([][]int64, 4)
			var callers sync.WaitGroup
			for i := range got {
				callers.Go(func() {
					c := a.counter("t")
					for n := range 20 {
						got[i] = append(got[i], values(t, c, 1+n%3)...)
						if a.useOthers(func() {}); i%2 == 0 {
							c = a.counter("t")
						}
					}
					if !slices.IsSorted(got[i]) {
						t.Errorf("strict %v: a caller's values fall: %v", strict, got[i])
					}
				})
			}
			callers.Wait()
			all := slices.Sorted(slices.Values(slices.Concat(got...)))
			if total := len(all); len(slices.Compact(all)) != total || strict && all[total-1] != int64(total) {
				t.Errorf("strict %v: got %v", strict, all)
			}
		})
	}
}

// BenchmarkMemoryPerTag reports the bytes that a counter takes, and those that stay once it is dropped.
func BenchmarkMemoryPerTag(b *testing.B) {
	const count = 50_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for unit, limit := range map[string]int{"B/kept": maxCounters, "B/dropped": 100} {
		source := &findingSource{faultySource: &faultySource{tags: map[string]Tag{}}}
		for i := range count {
			_ = source.CreateTag(b.Context(), named(fmt.Sprintf("tenant-%06d.orders", i)))
		}
		before, a := heap(), NewAllocator(source, Config{})
		a.limit = limit
		for i := range count {
			c, err := a.Counter(b.Context(), fmt.Sprintf("tenant-%06d.orders", i))
			if err == nil {
				_, err = c.Next(b.Context())
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric((heap()-before)/count, unit)
		a.Close()
	}
}
