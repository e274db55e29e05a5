package segment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
)

const (
	fetchTimeout = 2 * time.Second
	retryPause   = 100 * time.Millisecond
	// horizon is how long a fetch should last at the present rate, and so the outage that a
	// counter in steady use rides out.
	horizon = 10 * time.Minute
)

// fetcher is the part of a Counter that talks to the store, one fetch at a time.
type fetcher struct {
	tag  Tag   // as the last fetch left it; its Next is the counter's high-water mark
	size int64 // of the last fetch, not counting what a batch added

	fetching      bool
	fetchedAt     time.Time // when the last fetch began
	servedAtFetch int64
	discards      int64 // calls of Allocator.Discard

	failure error // of the last fetch
	retryAt time.Time
}

// fetchIfDue needs c.mu.
func (c *Counter) fetchIfDue() {
	low := !c.tag.Strict && c.size > 0 && c.buffered() <= c.size*9/10
	if c.fetching || len(c.waiters) == 0 && !low {
		return
	}
	now := time.Now()
	if len(c.waiters) == 0 && (now.Before(c.retryAt) || c.failure != nil && c.served == c.servedAtFetch) {
		return // after a failure it takes a caller to try again, so an idle counter leaves the store alone
	}
	request := fetch{c.tag.Next, c.nextSize(now), c.buffered(), c.discards, slices.Clone(c.waiters)}
	c.fetchedAt, c.servedAtFetch = now, c.served
	c.fetching = c.allocator.spawn(func(ctx context.Context) { c.run(ctx, request) })
}

// nextSize follows the rate, by a factor of two at most. It needs c.mu.
func (c *Counter) nextSize(now time.Time) int64 {
	served, most := c.served-c.servedAtFetch, 2*c.size
	if served <= c.size/2 {
		most = c.size // a few values in quick succession are no rate
	}
	rate := float64(served) / max(now.Sub(c.fetchedAt).Seconds(), 1e-6)
	return min(int64(min(max(rate*horizon.Seconds(), float64(c.size/2)), float64(most))), c.allocator.config.MaxStep)
}

// fetch is one trip to the store, shared by all who were waiting when it began.
type fetch struct {
	highWater, size, buffered, discards int64
	waiters                             []*waiter
}

// plan is what a fetch does with the tag as it stands.
type plan struct {
	reserved Range
	tag      Tag // afterwards
	// tooLarge are the batches that the counter's last values cannot fill. Nothing is reserved
	// for them, or one such request would take all that is left away from the other processes.
	tooLarge []*waiter
}

func (f fetch) plan(tag Tag, end int64) (p plan, err error) {
	if err := tag.Validate(); err != nil {
		return p, fmt.Errorf("tag %s is stored with %s", tag.Name, err.Error()) // not the caller's fault, so not ErrInvalid
	}
	if tag.Next < f.highWater {
		return p, remedy.Attach(fmt.Errorf(
			"%w: tag %s is at %d, and this node had reserved up to %d; find the greatest value in use on any node, then advance tag %[2]s above it",
			ErrMovedBack, tag.Name, tag.Next, f.highWater), remedy.AdvanceTag, tag.Name)
	}
	left, _ := tag.reserve(math.MaxInt64, end)
	if left.Count == 0 {
		return p, fmt.Errorf("%w: tag %s has no values left below %d", ErrExhausted, tag.Name, end)
	}
	var count int64
	for _, w := range f.waiters {
		switch {
		case w.count == oneRange:
			count += tag.rangeSize()
		case count+w.count-f.buffered <= left.Count:
			count += w.count
		default:
			p.tooLarge = append(p.tooLarge, w)
		}
	}
	if !tag.Strict && (count > 0 || len(f.waiters) == 0) {
		count = max(count, f.size, tag.Step)
	}
	p.reserved, tag.Next = tag.reserve(count, end)
	p.tag = tag
	return p, nil
}

func (c *Counter) run(ctx context.Context, f fetch) {
	var p plan
	err := c.allocator.callStore(ctx, func(ctx context.Context) error {
		return c.allocator.source.UpdateTag(ctx, c.name, func(stored Tag) (next int64, err error) {
			p, err = f.plan(stored, c.allocator.config.End)
			return p.tag.Next, err
		})
	})

	c.lock()
	changed := (err == nil) != (c.failure == nil) || errors.Is(err, ErrMovedBack) != errors.Is(c.failure, ErrMovedBack)
	c.fetching, c.failure = false, err
	if err == nil {
		c.tag = p.tag
		if p.reserved.Count > 0 {
			c.size = max(f.size, p.tag.Step)
		}
		if c.discards == f.discards { // otherwise the waiters get the next fetch
			c.refuse(p.tooLarge)
			c.deliver(p.reserved, f.waiters)
		}
	} else {
		c.fail(err)
	}
	c.unlock()
	if report := c.allocator.config.OnChange; changed && report != nil && ctx.Err() == nil {
		report(c.name, err)
	}
}

// The methods below need c.mu.

// deliver adds a range to the buffer and serves the waiters in order. A strict tag serves only those
// who asked before the range was reserved, and keeps nothing.
func (c *Counter) deliver(reserved Range, asked []*waiter) {
	if last := len(c.ranges) - 1; last >= 0 && adjoin(c.ranges[last], reserved) {
		c.ranges[last].Count += reserved.Count
	} else if reserved.Count > 0 {
		c.ranges = append(c.ranges, reserved)
	}
	c.waiters = slices.DeleteFunc(c.waiters, func(w *waiter) (served bool) {
		if c.tag.Strict {
			i := slices.Index(asked, w) // both lists are in order of arrival
			if asked = asked[i+1:]; i < 0 {
				return false
			}
		}
		if w.got, served = c.cut(nil, w.count); served {
			close(w.done)
		}
		return served
	})
	if c.tag.Strict {
		c.ranges = nil
	}
}

func (c *Counter) refuse(tooLarge []*waiter) {
	for _, w := range tooLarge {
		if i := slices.Index(c.waiters, w); i >= 0 {
			c.waiters = slices.Delete(c.waiters, i, i+1)
			w.err = fmt.Errorf("%w: tag %s has fewer than %d values left", ErrExhausted, c.name, w.count)
			close(w.done)
		}
	}
}

func (c *Counter) fail(err error) {
	c.retryAt = time.Now().Add(retryPause)
	if errors.Is(err, ErrMovedBack) || errors.Is(err, ErrUnknownTag) {
		c.ranges = nil // the store may give these to another node
	}
	for _, w := range c.waiters {
		w.err = err
		close(w.done)
	}
	c.waiters = nil
}
