package monitor

import (
	"context"
	"sync"
	"time"
)

// readingWait is how long a request waits for a reading, counted from the reading's start.
const readingWait = 250 * time.Millisecond

// storeView keeps the last reading of something in the store. It reads only when asked, one reading
// at a time, and in the background, so that a stalled store holds up no request for long and no
// number of requests can load the store.
type storeView[T any] struct {
	mu      sync.Mutex
	last    reading[T]
	triedAt time.Time
	pending *pendingReading // nil unless one is under way
	stopped bool
}

type reading[T any] struct {
	value T
	at    time.Time // zero until a reading has succeeded
	err   error     // of the latest attempt, which leaves value and at as they were
}

func (r reading[T]) ageSeconds() int64 { return int64(time.Since(r.at) / time.Second) }

type pendingReading struct {
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
}

// get returns the last reading, after a short wait for a new one if the last attempt is maxAge old.
func (v *storeView[T]) get(maxAge time.Duration, read func(context.Context) (T, error)) reading[T] {
	if pending := v.refresh(maxAge, read); pending != nil {
		select {
		case <-pending.done:
		case <-time.After(readingWait - time.Since(pending.began)):
		}
	}
	return v.latest()
}

// latest returns the last reading, and starts none.
func (v *storeView[T]) latest() reading[T] {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.last
}

// refresh starts a reading if one is due, and returns the one under way or nil.
func (v *storeView[T]) refresh(maxAge time.Duration, read func(context.Context) (T, error)) *pendingReading {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pending == nil && !v.stopped && time.Since(v.triedAt) >= maxAge {
		ctx, cancel := context.WithCancel(context.Background())
		pending := &pendingReading{time.Now(), cancel, make(chan struct{})}
		v.pending = pending
		go func() {
			defer close(pending.done)
			defer cancel()
			v.keep(read(ctx))
		}()
	}
	return v.pending
}

func (v *storeView[T]) keep(value T, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pending, v.triedAt = nil, time.Now()
	switch {
	case v.stopped:
	case err != nil:
		v.last.err = err
	default:
		v.last = reading[T]{value: value, at: v.triedAt}
	}
}

func (v *storeView[T]) stop() {
	v.mu.Lock()
	pending := v.pending
	v.stopped = true
	v.mu.Unlock()
	if pending != nil {
		pending.cancel()
		<-pending.done
	}
}
