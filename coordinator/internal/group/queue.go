// Package group gathers the calls that arrive while a trip to a store is under way, and sends them
// together as the next trip. There is no timer, so a lone call waits for nothing.
package group

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// ErrSplit is wrapped by the error of a trip that has certainly had no effect, and for which one of
// its calls may be to blame. Each call then makes a trip alone, so that a bad one fails alone.
var ErrSplit = errors.New("the calls must be made one by one")

// Queue carries calls of one kind. A call of type T has both its arguments and its results. The
// exported fields are set before first use.
type Queue[T any] struct {
	// Trip carries out calls, and writes each one's results into it. An error is that of them all.
	// Unless it is alone, it holds up the calls behind it, and should give up early with ErrSplit.
	Trip func(ctx context.Context, calls []*T, alone bool) error
	// Lanes is how many trips may be under way at once, and MaxCalls how many calls one may carry.
	Lanes, MaxCalls int

	mu      sync.Mutex
	busy    int // lanes
	waiting []*waiter[T]
}

type waiter[T any] struct {
	ctx  context.Context
	call T
	done chan error
}

// Do returns the call with its results. A trip that begins after Do was called carries it, so a read
// sees every earlier write. If ctx ends first, a trip that has taken the call goes on with its own copy.
func (q *Queue[T]) Do(ctx context.Context, call T) (result T, err error) {
	if result, err = q.share(ctx, call); errors.Is(err, ErrSplit) {
		result = call
		err = q.Trip(ctx, []*T{&result}, true)
	}
	return result, err
}

func (q *Queue[T]) share(ctx context.Context, call T) (T, error) {
	q.mu.Lock()
	if q.busy < q.Lanes {
		q.busy++
		q.mu.Unlock()
		defer q.passLaneOn()
		err := q.Trip(ctx, []*T{&call}, false)
		return call, err
	}
	w := &waiter[T]{ctx, call, make(chan error, 1)}
	q.waiting = append(q.waiting, w)
	q.mu.Unlock()
	select {
	case err := <-w.done:
		return w.call, err
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, w); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return call, ctx.Err()
}

// passLaneOn frees the caller's lane, or has it carry those that wait until none is left.
func (q *Queue[T]) passLaneOn() {
	if group := q.next(); group != nil {
		go func() {
			for ; group != nil; group = q.next() {
				q.carry(group)
			}
		}()
	}
}

// next takes the oldest calls that have the same guard, or else frees the lane and returns nil.
func (q *Queue[T]) next() []*waiter[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.busy--
		return nil
	}
	count := 1
	for count < min(len(q.waiting), q.MaxCalls) && base.SameGuard(q.waiting[0].ctx, q.waiting[count].ctx) {
		count++
	}
	group := slices.Clone(q.waiting[:count])
	q.waiting = slices.Delete(q.waiting, 0, count)
	return group
}

// carry makes one trip, under the strictest of the calls' guards. It lasts while any caller waits.
func (q *Queue[T]) carry(group []*waiter[T]) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		for _, w := range group {
			select {
			case <-w.ctx.Done():
			case <-ctx.Done():
				return
			}
		}
	}()
	calls, guarded := make([]*T, len(group)), ctx
	guard, hasGuard := base.GuardOf(group[0].ctx)
	for i, w := range group {
		own, _ := base.GuardOf(w.ctx)
		calls[i], guard = &w.call, guard.Stricter(own)
	}
	if hasGuard {
		guarded = base.WithGuard(ctx, guard)
	}
	err := q.Trip(guarded, calls, false)
	for _, w := range group {
		if err != nil && w.ctx.Err() != nil {
			w.done <- w.ctx.Err() // the trip's own context says only that it was cancelled
		} else {
			w.done <- err
		}
	}
}
