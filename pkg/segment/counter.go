package segment

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxBatch is the most values that one call can ask for.
	MaxBatch = 1_000_000
	// maxWaiters bounds the callers that wait for one counter's fetch.
	maxWaiters = 10_000
	// patience is how long a caller waits for values: the fetch under way, and then its own.
	patience = 2*fetchTimeout + 500*time.Millisecond
	// patienceAfterFailure is short, so that an outage is refused promptly and its end is still seen.
	patienceAfterFailure = 200 * time.Millisecond
)

// Counter serves the values of one tag, in rising order. It is safe for concurrent use.
// A call whose context has ended is still served from the buffer, but neither waits nor starts a fetch.
type Counter struct {
	name      string
	allocator *Allocator
	open      atomic.Pointer[block]

	mu      sync.Mutex
	ranges  []Range // reserved and not handed out, beside the open block; ascending
	waiters []*waiter
	served  int64
	// used is set by a call, and cleared by the search for an idle counter. A counter that is
	// dropped holds no values and fetches none.
	used, dropped bool
	fetcher
}

// block is the front of the buffer, from which Next takes values without the lock.
type block struct {
	Range
	taken atomic.Int64 // may overshoot Count
}

var noBlock = &block{}

// waiter is one call that the buffer could not serve.
type waiter struct {
	count int64 // or oneRange
	got   []Range
	err   error
	done  chan struct{}
}

// oneRange, as a count, asks for one unbroken range of up to the tag's step.
const oneRange = -1

// Next returns one value. It waits for the store only if nothing is buffered, for 5 s at most.
func (c *Counter) Next(ctx context.Context) (int64, error) {
	b := c.open.Load()
	if i := b.taken.Add(1) - 1; i < b.Count {
		return b.At(i), nil
	}
	var one [1]Range
	got, err := c.take(ctx, one[:0], 1)
	if err != nil {
		return 0, err
	}
	return got[0].First, nil
}

// AppendRanges appends count rising values to dst, or fails and uses none up. The count may exceed the step.
func (c *Counter) AppendRanges(ctx context.Context, dst []Range, count int) ([]Range, error) {
	if count < 1 || count > MaxBatch {
		return dst, fmt.Errorf("%w count %d: want 1 to %d", ErrInvalid, count, MaxBatch)
	}
	return c.take(ctx, dst, int64(count))
}

// NextRange returns up to a step of values in one range, for a caller that serves them itself.
// A strict tag gives one value, since a range held elsewhere would break its order.
func (c *Counter) NextRange(ctx context.Context) (Range, error) {
	got, err := c.take(ctx, nil, oneRange)
	if err != nil {
		return Range{}, err
	}
	return got[0], nil
}

func (c *Counter) take(ctx context.Context, dst []Range, count int64) ([]Range, error) {
	for c.lock(); c.dropped; c.lock() {
		c.mu.Unlock()
		c = c.allocator.keep(c)
	}
	c.used = true
	if got, ok := c.cut(dst, count); ok {
		c.unlock()
		return got, nil
	}
	w, wait, err := c.enqueue(ctx, count)
	c.unlock()
	if err != nil {
		return dst, err
	}

	select {
	case <-w.done:
		return append(dst, w.got...), w.err
	case <-time.After(wait):
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	c.lock()
	defer c.unlock()
	if i := slices.Index(c.waiters, w); i >= 0 {
		c.waiters = slices.Delete(c.waiters, i, i+1)
		w.err = cmp.Or(err, c.failure, fmt.Errorf("%w: no answer in %s", ErrUnavailable, wait))
	}
	return append(dst, w.got...), w.err
}

// lock takes c.mu, and puts what is left of the open block back into the buffer.
func (c *Counter) lock() {
	c.mu.Lock()
	b := c.open.Swap(noBlock)
	if b == noBlock {
		return
	}
	if taken := b.taken.Swap(math.MaxInt64 / 2); taken < b.Count {
		_, left := b.split(taken)
		c.served -= left.Count
		if len(c.ranges) > 0 && adjoin(left, c.ranges[0]) {
			left.Count += c.ranges[0].Count
			c.ranges[0] = left
		} else {
			c.ranges = slices.Insert(c.ranges, 0, left)
		}
	}
}

// unlock starts a fetch if one is due, opens a block, and releases c.mu. A block is a tenth of a
// fetch, so that Next comes by here in time to fetch ahead.
func (c *Counter) unlock() {
	defer c.mu.Unlock()
	c.fetchIfDue()
	if len(c.ranges) > 0 {
		c.open.Store(&block{Range: c.cutFront(c.size/10 + 1)})
	}
}

// The methods below need c.mu.

func (c *Counter) enqueue(ctx context.Context, count int64) (w *waiter, wait time.Duration, err error) {
	switch {
	case c.allocator.ctx.Err() != nil:
		return nil, 0, context.Cause(c.allocator.ctx)
	case len(c.waiters) >= maxWaiters:
		return nil, 0, ErrOverloaded
	case c.failure == nil:
		wait = patience
	case time.Now().Before(c.retryAt) || c.fetching && time.Since(c.fetchedAt) > patienceAfterFailure:
		return nil, 0, c.failure
	default:
		wait = patienceAfterFailure
	}
	if ctx.Err() != nil {
		return nil, 0, context.Cause(ctx)
	}
	w = &waiter{count: count, done: make(chan struct{})}
	c.waiters = append(c.waiters, w)
	return w, wait, nil
}

// cut appends count values from the buffer, if it has them all.
func (c *Counter) cut(dst []Range, count int64) ([]Range, bool) {
	if count == oneRange && len(c.ranges) > 0 {
		return append(dst, c.cutFront(c.tag.rangeSize())), true
	}
	if count == oneRange || c.buffered() < count {
		return dst, false
	}
	for count > 0 {
		dst = append(dst, c.cutFront(count))
		count -= dst[len(dst)-1].Count
	}
	return dst, true
}

func (c *Counter) cutFront(most int64) Range {
	head, tail := c.ranges[0].split(min(most, c.ranges[0].Count))
	if c.ranges[0] = tail; tail.Count == 0 {
		c.ranges = slices.Delete(c.ranges, 0, 1)
	}
	c.served += head.Count
	return head
}

func (c *Counter) buffered() (count int64) {
	for _, r := range c.ranges {
		count += r.Count
	}
	return count
}

func adjoin(a, b Range) bool { return a.Delta == b.Delta && b.First-a.Last() == a.Delta }

func (t Tag) rangeSize() int64 {
	if t.Strict {
		return 1
	}
	return t.Step
}
