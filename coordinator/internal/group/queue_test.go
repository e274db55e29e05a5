package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// doubler is a queue whose trips take a second, double each number, and cannot share a negative one.
type doubler struct {
	Queue[int]
	mu     sync.Mutex
	sizes  []int
	guards []base.Guard
}

var errNegative = errors.New("negative")

func newDoubler() *doubler {
	d := new(doubler)
	d.Lanes, d.MaxCalls = 1, 10
	d.Trip = func(ctx context.Context, calls []*int, alone bool) error {
		guard, _ := base.GuardOf(ctx)
		d.mu.Lock()
		d.sizes, d.guards = append(d.sizes, len(calls)), append(d.guards, guard)
		d.mu.Unlock()
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
		for _, n := range calls {
			if *n *= 2; *n < 0 && alone {
				return errNegative
			} else if *n < 0 {
				return fmt.Errorf("%w: %w", ErrSplit, errNegative)
			}
		}
		return nil
	}
	return d
}

// call starts a call, and returns once it waits. The function that it returns waits for the outcome.
func (d *doubler) call(ctx context.Context, n int) func() (int, error) {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = d.Do(ctx, n)
	}()
	synctest.Wait()
	return func() (int, error) {
		<-done
		return n, err
	}
}

func TestCallsThatArriveDuringATripShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := newDoubler(), time.Now()
		var outcomes []func() (int, error)
		for n := range 15 {
			outcomes = append(outcomes, d.call(t.Context(), n))
		}
		for n, outcome := range outcomes {
			if got, err := outcome(); got != 2*n || err != nil {
				t.Errorf("call %d: got %d, %v", n, got, err)
			}
		}
		if !slices.Equal(d.sizes, []int{1, 10, 4}) || time.Since(began) != 3*time.Second {
			t.Errorf("trips of %v took %s", d.sizes, time.Since(began))
		}
	})
}

func TestASecondLaneWaitsForAsManyCallsAsAreUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		d.Lanes = 2
		start := func(calls int) {
			for range calls {
				d.call(t.Context(), 1)
			}
		}
		start(6)
		time.Sleep(3 * time.Second / 2)
		start(3)
		before := len(d.sizes)
		if _, _ = d.call(t.Context(), 1)(); before != 3 || !slices.Equal(d.sizes, []int{1, 1, 4, 4}) {
			t.Errorf("got trips of %v, %d of them before the last call", d.sizes, before)
		}
	})
}

func TestEachCallKeepsItsOwnFailureAndDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		within := func(limit time.Duration) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			t.Cleanup(cancel)
			return ctx
		}
		d.call(t.Context(), 0)
		neverSent, leftEarly := d.call(within(time.Second/2), 1), d.call(within(3*time.Second/2), 2)
		good, bad := d.call(t.Context(), 3), d.call(t.Context(), -1)
		for _, outcome := range []func() (int, error){neverSent, leftEarly} {
			if _, err := outcome(); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("past its deadline: %v", err)
			}
		}
		got, err := good()
		if _, badErr := bad(); got != 6 || err != nil || !errors.Is(badErr, errNegative) || !slices.Equal(d.sizes, []int{1, 3, 1, 1}) {
			t.Errorf("got %d, %v and %v, in trips of %v", got, err, badErr, d.sizes)
		}
	})
}

func TestATripHasTheStrictestGuardOfItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler()
		d.call(t.Context(), 0)
		for _, guard := range []base.Guard{
			{Incarnation: "a", OwnVersion: 2, LatestMs: 20}, {Incarnation: "a", OwnVersion: 1, LatestMs: 10}, {Incarnation: "a"}, {Incarnation: "b"},
		} {
			d.call(base.WithGuard(t.Context(), guard), 1)
		}
		_, _ = d.call(t.Context(), 1)()
		want := []base.Guard{{}, {Incarnation: "a", OwnVersion: 2, LatestMs: 10}, {Incarnation: "b"}, {}}
		if fmt.Sprint(d.guards) != fmt.Sprint(want) {
			t.Errorf("got the guards %v", d.guards)
		}
	})
}
