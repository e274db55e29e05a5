package listen

import (
	"container/list"
	"sync"
	"time"

	"github.com/firn-id/firn/server/internal/admit"
)

// arrivals bounds the memory of requests and TLS handshakes that have come only in part. A request
// leaves before its handler starts, so one that waits for the store holds nothing here.
type arrivals struct {
	memory *admit.Pool
	mu     sync.Mutex
	queue  list.List // of *conn, oldest first
}

// arrival is one connection's part in arrivals.
type arrival struct {
	// parsedBytes is the memory that what has come will take once parsed, and lastBytes the last read's part of it.
	parsedBytes, lastBytes int
	slot                   admit.Slot
	place                  *list.Element // nil without a reservation
}

func (a *arrival) add(text []byte) {
	a.lastBytes = parsedSize(text)
	a.parsedBytes += a.lastBytes
}

// reserve reports whether c may wait for more of its request. While over half of the memory is in
// use, each call times out the request that has been arriving for longest, so that slow senders
// cannot lock others out. The other half covers those until they have gone.
func (as *arrivals) reserve(c *conn) (ok bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := &c.arrival
	a.slot.Release()
	a.slot, ok = as.memory.Take(c.server.limits.HeaderBytes + MaxBodyBytes + a.parsedBytes)
	if oldest := as.queue.Front(); oldest != nil && oldest != a.place && as.memory.OverHalf() {
		slow, _ := as.queue.Remove(oldest).(*conn)
		_ = slow.SetReadDeadline(time.Now()) // fails only if it is closed already
	}
	if ok && a.place == nil {
		a.place = as.queue.PushBack(c)
	}
	return ok
}

// release ends c's arrival.
func (as *arrivals) release(c *conn) {
	a := &c.arrival
	a.parsedBytes = a.lastBytes // the last read may also have brought the start of the next request
	if a.place != nil {
		as.mu.Lock()
		defer as.mu.Unlock()
		as.queue.Remove(a.place)
		a.slot.Release()
		a.place = nil
	}
}
