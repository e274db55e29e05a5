// Package admit decides who may go ahead now: a rate for each caller, and bounded pools.
package admit

import "sync/atomic"

// Pool bounds how much of something is in use, such as bytes of memory or places to wait. It never
// makes a caller wait. It is safe for concurrent use.
type Pool struct {
	limit         int64
	used, holders atomic.Int64
}

// NewPool returns a pool of the given size.
func NewPool(limit int) *Pool { return &Pool{limit: int64(limit)} }

// Slot is a part of a pool, for one goroutine. The zero Slot holds nothing.
type Slot struct {
	pool *Pool
	size int64
}

// Take returns a slot of the given size, or reports that the pool has no room for it.
func (p *Pool) Take(size int) (Slot, bool) {
	if p.used.Add(int64(size)) > p.limit {
		p.used.Add(-int64(size))
		return Slot{}, false
	}
	p.holders.Add(1)
	return Slot{p, int64(size)}, true
}

// Release gives the slot back. It may be repeated.
func (s *Slot) Release() {
	if s.pool != nil {
		s.pool.used.Add(-s.size)
		s.pool.holders.Add(-1)
		s.pool = nil
	}
}

// Holders returns how many slots are out.
func (p *Pool) Holders() int { return int(p.holders.Load()) }

// OverHalf reports whether more than half of the pool is in use.
func (p *Pool) OverHalf() bool { return 2*p.used.Load() > p.limit }
