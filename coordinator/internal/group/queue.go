// Package group gathers the calls that arrive while a trip to a store is under way, and sends them
// together as the next trip. There is no timer, so a lone call waits for nothing.
package group

import (
	"context"
	"errors"
	"runtime"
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
	trips   int // under way
	carried int // calls, in those trips
	waiting []*waiter[T]
	// yielding is set while a call that could leave lets others catch up.
	yielding bool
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
	w := &waiter[T]{ctx, call, make(chan error, 1)}
	if q.join(w) {
		defer q.endTrip(1)
		err := q.Trip(ctx, []*T{&w.call}, false)
		return w.call, err
	}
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

// join queues a call, unless it can leave at once by itself.
func (q *Queue[T]) join(w *waiter[T]) (leaves bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting = append(q.waiting, w); len(q.waiting) == 1 && q.mayLeave() {
		// Requests that have arrived may still be waiting for a processor.
		q.yielding = true
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
		if q.yielding = false; len(q.waiting) == 1 {
			q.waiting, q.trips, q.carried = q.waiting[:0], q.trips+1, q.carried+1
			return true
		}
	}
	q.startTrips()
	return false
}

// mayLeave reports whether the calls that wait are worth a trip now. Beside a large trip, a smaller
// one would cost as many round trips and gain little. It needs q.mu.
func (q *Queue[T]) mayLeave() bool {
	return !q.yielding && q.trips < q.Lanes && len(q.waiting) >= q.carried
}

func (q *Queue[T]) endTrip(calls int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.trips, q.carried = q.trips-1, q.carried-calls
	q.startTrips()
}

// startTrips sends off the oldest calls, as many at a time as have the same guard. It needs q.mu.
func (q *Queue[T]) startTrips() {
	for len(q.waiting) > 0 && q.mayLeave() {
		count := 1
		for count < min(len(q.waiting), q.MaxCalls) && base.SameGuard(q.waiting[0].ctx, q.waiting[count].ctx) {
			count++
		}
		group := slices.Clone(q.waiting[:count])
		q.waiting = slices.Delete(q.waiting, 0, count)
		q.trips, q.carried = q.trips+1, q.carried+count
		go func() {
			defer q.endTrip(count)
			q.carry(group)
		}()
	}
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
