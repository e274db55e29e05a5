package snowflake

import (
	"sync/atomic"
	"time"
)

const (
	// burstBlock is how many IDs share one reading of the clock in a burst.
	burstBlock = 128
	// burstRate is the calls per millisecond from which reading the clock is most of the cost.
	burstRate = 1024
	// burstExpiry is when a block is taken back, so that the first ID after a pause is fresh.
	burstExpiry = 250 * time.Microsecond
)

// burst lets Next run without the lock or the clock while it is called millions of times a second.
// The cursor lends it the rest of an aligned block of sequence numbers, and takes back what is
// left before it does anything else, so IDs still rise and a Revoke is still immediate.
type burst struct {
	_ [64]byte // keeps the fields around it off its cache line
	// next is the next ID of the lent block. A multiple of burstBlock means that there is none.
	// No ID is lent twice after it was used, so a stale compare-and-swap cannot succeed.
	next atomic.Int64
	_    [56]byte

	enabled bool
	expiry  *time.Timer // guarded by Generator.mu, as is armed
	armed   bool
}

// take gives up on losing a race. The caller then queues for the lock and leaves the block to the
// winner, which is faster than two cores trading a cache line.
func (b *burst) take() (ID, bool) {
	id := b.next.Load()
	return ID(id), id%burstBlock != 0 && b.next.CompareAndSwap(id, id+1)
}

// lock takes g.mu, and gives the cursor back what is left of the lent block.
func (g *Generator) lock() {
	g.mu.Lock()
	if g.burst.next.Load()%burstBlock == 0 {
		return
	}
	g.skip(-(-g.burst.next.Swap(0) & (burstBlock - 1)))
}

// lend needs g.mu.
func (g *Generator) lend() {
	count := -int64(g.next) & (burstBlock - 1)
	if !g.burst.enabled || g.singles < burstRate*g.layout.unitMs || count == 0 || count > g.left {
		return
	}
	g.burst.next.Store(int64(g.next))
	g.skip(count)
	if g.burst.armed {
		return
	}
	g.burst.armed = true
	if g.burst.expiry == nil {
		g.burst.expiry = time.AfterFunc(burstExpiry, g.endBurst)
	} else {
		g.burst.expiry.Reset(burstExpiry)
	}
}

// skip moves the cursor by count single IDs, either way.
func (g *Generator) skip(count int64) {
	g.cut(count)
	g.singles += count
}

func (g *Generator) endBurst() {
	g.lock()
	defer g.mu.Unlock()
	g.burst.armed = false
}
