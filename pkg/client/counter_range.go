package client

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync/atomic"
	"time"
)

// heldRange hands each of its values out once. Its exported fields are the answer of /range/{tag}.
type heldRange struct {
	First int64 `json:"first,string"`
	Count int64 `json:"count"`
	Delta int64 `json:"delta"`

	taken atomic.Int64
}

func (r *heldRange) take() (int64, bool) {
	i := r.taken.Add(1) - 1
	return r.First + i*r.Delta, i < r.Count
}

// rangeHolder holds two ranges at most: one in use and the next. Unlike the prefetcher's batches they
// never expire, which would leave gaps, and their size is the tag's step.
type rangeHolder struct {
	client  *Client
	target  string
	current atomic.Pointer[heldRange] // never nil

	lock     chan struct{}   // guards the fields below; a channel, so that a caller can stop waiting
	ahead    chan *heldRange // brings the next range, or nil if that failed; nil if none was ordered
	failure  error
	failedAt time.Time
}

func newRangeHolder(client *Client, target string) *rangeHolder {
	h := &rangeHolder{client: client, target: target, lock: make(chan struct{}, 1)}
	h.current.Store(new(heldRange))
	return h
}

func (h *rangeHolder) next(ctx context.Context) (int64, error) {
	if h.client.life.Err() != nil {
		return 0, ErrClosed
	}
	if value, ok := h.current.Load().take(); ok {
		return value, nil
	}
	calledAt := time.Now()
	select {
	case h.lock <- struct{}{}:
		defer func() { <-h.lock }()
	case <-ctx.Done():
		return 0, h.client.interruption(ctx)
	}
	if value, ok := h.current.Load().take(); ok {
		return value, nil
	}
	if h.failedAt.After(calledAt) {
		return 0, h.failure // shared with those who waited, so that each does not retry in turn
	}
	r, err := h.obtain(ctx)
	if err != nil {
		if timeLeft(ctx) == math.MaxInt64 && ctx.Err() == nil { // a failure under this caller's deadline is not shared
			h.failure, h.failedAt = err, time.Now()
		}
		return 0, err
	}
	value, _ := r.take()
	h.current.Store(r)
	// A strict tag's ranges have one value, so each is fetched by the call that returns it.
	if r.Count > 1 {
		ahead := make(chan *heldRange, 1)
		h.ahead = ahead
		h.client.spawn(func() {
			next, _ := h.fetch(h.client.life) // the call that needs the range tries again, and reports why
			ahead <- next
		})
	}
	return value, nil
}

// obtain returns the range that was fetched ahead, or else fetches one. The caller holds the lock.
func (h *rangeHolder) obtain(ctx context.Context) (*heldRange, error) {
	if h.ahead != nil {
		select {
		case r := <-h.ahead:
			if h.ahead = nil; r != nil {
				return r, nil
			}
		case <-ctx.Done():
		case <-h.client.life.Done():
		}
	}
	return h.fetch(ctx)
}

func (h *rangeHolder) fetch(ctx context.Context) (fetched *heldRange, err error) {
	err = h.client.do(ctx, get(h.target, maxSmallAnswerBytes, func(a answer) error {
		r := &heldRange{First: -1}
		if json.Unmarshal(a.body, r) != nil || r.First < 0 || r.Count < 1 || r.Delta < 1 || r.Count-1 > (math.MaxInt64-r.First)/r.Delta {
			return errors.New("it is not a range")
		}
		fetched = r
		return nil
	}))
	return fetched, err
}
