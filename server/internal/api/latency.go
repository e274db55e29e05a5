package api

import (
	"slices"
	"sync/atomic"
	"time"
)

// WaitBounds are the upper ends of the buckets in which waits for a store are counted. One more
// bucket takes the waits that are longer.
var WaitBounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond,
}

// histogram counts waits by their length. It is safe for concurrent use.
type histogram struct {
	buckets     [len(WaitBounds) + 1]atomic.Uint64
	nanoseconds atomic.Int64
}

func (h *histogram) observeSince(began time.Time) {
	took := time.Since(began)
	bucket, _ := slices.BinarySearch(WaitBounds[:], took)
	h.buckets[bucket].Add(1)
	h.nanoseconds.Add(int64(took))
}

// WaitTimes is how long the requests of one family of routes have waited for a store.
type WaitTimes struct {
	Family  string  `json:"family"`
	Count   uint64  `json:"count"`
	Seconds float64 `json:"seconds"`
	// Buckets counts each wait once, by WaitBounds.
	Buckets [len(WaitBounds) + 1]uint64 `json:"buckets"`
}

func (h *histogram) read(family string) WaitTimes {
	times := WaitTimes{Family: family, Seconds: time.Duration(h.nanoseconds.Load()).Seconds()}
	for i := range h.buckets {
		times.Buckets[i] = h.buckets[i].Load()
		times.Count += times.Buckets[i]
	}
	return times
}

// WaitTimes returns those of every family that can wait for a store.
func (a *API) WaitTimes() []WaitTimes {
	return []WaitTimes{
		a.Counters.waits.times.read("counters"), a.Codes.waits.times.read("codes"),
		a.Keys.waits.times.read("keys"), a.Leases.waits.times.read("leases"),
	}
}
