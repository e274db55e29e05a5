package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	minBatchCount = 16
	maxOrderCount = 5 * maxBatchCount // enough requests to overlap; 4 MB
)

// batch hands each of its IDs out once: ids never changes, and taken never returns to an index.
type batch struct {
	ids   []snowflake.ID
	taken atomic.Int64
}

func (b *batch) take() (snowflake.ID, bool) {
	if i := uint64(b.taken.Add(1) - 1); i < uint64(len(b.ids)) {
		return b.ids[i], true
	}
	return 0, false
}

// discard drops the IDs that are left.
func (b *batch) discard() { b.taken.Store(int64(len(b.ids))) }

// delivery is the next batch, on its way or arrived. Its fields may be read once done is closed.
type delivery struct {
	done              chan struct{}
	ids               []snowflake.ID
	sentAt, arrivedAt time.Time
	err               error
}

func (d *delivery) arrived() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

// prefetcher holds two batches at most: one in use and the next. Only one is fetched at a time, which
// keeps them in order, and only a call to Next starts a fetch, so an idle client asks for nothing.
type prefetcher struct {
	client  *Client
	current atomic.Pointer[batch] // never nil; replaced under mu

	mu         sync.Mutex
	next       *delivery // nil if none was ordered
	orderCount int
	startedAt  time.Time   // when current came into use
	expiry     *time.Timer // discards current when it is too old, so that Next need not read the clock
}

func newPrefetcher(client *Client) *prefetcher {
	p := &prefetcher{client: client, orderCount: minBatchCount}
	p.current.Store(new(batch))
	return p
}

// await is Next for when the current batch has run out.
func (p *prefetcher) await(ctx context.Context) (snowflake.ID, error) {
	for {
		id, pending := p.advance()
		if pending == nil {
			return id, nil
		}
		select {
		case <-pending.done:
		case <-ctx.Done():
		case <-p.client.life.Done():
		}
		if err := p.client.interruption(ctx); err != nil {
			return 0, err
		}
		if pending.err != nil {
			return 0, pending.err
		}
		if p.lifeLeft(pending) <= 0 {
			// The batch was too old when it arrived, so fetch one ID for this call alone.
			return p.client.fetchOne(ctx)
		}
	}
}

// advance returns an ID, or else the delivery to wait for.
func (p *prefetcher) advance() (snowflake.ID, *delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id, ok := p.current.Load().take(); ok {
		return id, nil
	}
	d := p.next
	switch {
	case d == nil:
	case !d.arrived():
		return 0, d
	case d.err != nil || p.lifeLeft(d) <= 0:
		p.orderCount = max(p.orderCount/2, minBatchCount)
	default:
		p.start(d)
		p.order()
		return d.ids[0], nil
	}
	p.order()
	return 0, p.next
}

func (p *prefetcher) lifeLeft(d *delivery) time.Duration {
	return p.client.config.PrefetchMaxAge - time.Since(d.sentAt)
}

// start puts a delivery to use, with its first ID kept for the caller, and sizes the next order. A
// batch waits for the one before it, so each should last between an eighth and half of the maximum age.
func (p *prefetcher) start(d *delivery) {
	maxAge, now := p.client.config.PrefetchMaxAge, time.Now()
	lasted, took := now.Sub(p.startedAt), d.arrivedAt.Sub(d.sentAt)
	// A batch that ran out before the next one came was too small, however long that took.
	tooSmall := lasted < max(maxAge/8, 2*took)
	slow := took > min(maxAge, p.client.config.AttemptTimeout)/2
	switch {
	case slow || lasted > maxAge/2:
		p.orderCount = max(p.orderCount/2, minBatchCount)
	case tooSmall:
		p.orderCount = min(2*p.orderCount, maxOrderCount)
	}

	b := &batch{ids: d.ids}
	b.taken.Store(1)
	p.stopExpiry()
	p.startedAt, p.expiry = now, time.AfterFunc(p.lifeLeft(d), b.discard)
	p.current.Store(b)
}

func (p *prefetcher) order() {
	d, count := &delivery{done: make(chan struct{})}, p.orderCount
	p.next = d
	p.client.spawn(func() {
		defer close(d.done)
		d.ids = make([]snowflake.ID, count)
		d.sentAt, d.err = p.client.fetchPipelined(d.ids)
		d.arrivedAt = time.Now()
	})
}

func (p *prefetcher) stopExpiry() {
	if p.expiry != nil {
		p.expiry.Stop()
	}
}

// drop forgets every ID. It is for Close, once no more can arrive.
func (p *prefetcher) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopExpiry()
	p.next = nil
	p.current.Swap(new(batch)).discard()
}
