// Package dial connects to whichever of several servers answers first. Trying them one after another
// is not enough: a frozen server accepts a connection and says nothing, and so uses up the deadline.
package dial

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Race opens a connection of type T.
type Race[T any] struct {
	// HeadStart is how long one target is tried before the next is tried as well.
	HeadStart time.Duration
	// Discard closes a connection that opened after the winner's.
	Discard func(T)
}

// First tries the targets in order, and returns the first connection to open. The next target is
// tried as soon as one fails or has had its head start. There must be a target, and open must return
// soon after its context ends. The error names every target that was tried, with its cause.
func (r Race[T]) First(ctx context.Context, targets []string, open func(ctx context.Context, index int) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		racers sync.WaitGroup
		mu     sync.Mutex
		opened []T
		failed failures
	)
	for i, target := range targets {
		finished := make(chan struct{})
		racers.Go(func() {
			defer close(finished)
			conn, err := open(ctx, i)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed = append(failed, failure{target, err})
				return
			}
			opened = append(opened, conn)
			cancel()
		})
		select {
		case <-finished:
		case <-time.After(r.HeadStart):
		}
		if ctx.Err() != nil {
			break
		}
	}
	racers.Wait()
	if len(opened) == 0 {
		slices.SortFunc(failed, func(a, b failure) int { return strings.Compare(a.target, b.target) })
		var none T
		return none, failed
	}
	for _, late := range opened[1:] {
		r.Discard(late)
	}
	return opened[0], nil
}

// FirstOrOnly is First, but the error of a sole target does not name it.
func (r Race[T]) FirstOrOnly(ctx context.Context, targets []string, open func(ctx context.Context, index int) (T, error)) (T, error) {
	if len(targets) == 1 {
		return open(ctx, 0)
	}
	return r.First(ctx, targets, open)
}

type failure struct {
	target string
	cause  error
}

type failures []failure

// Error gives a cause that all targets share only once.
func (fs failures) Error() string {
	var targets, lines []string
	shared := true
	for _, f := range fs {
		targets, lines = append(targets, f.target), append(lines, fmt.Sprintf("%s: %v", f.target, f.cause))
		shared = shared && f.cause.Error() == fs[0].cause.Error()
	}
	if shared {
		return fmt.Sprintf("%s: %v", strings.Join(targets, ","), fs[0].cause)
	}
	return strings.Join(lines, "; ")
}

func (fs failures) Unwrap() (causes []error) {
	for _, f := range fs {
		causes = append(causes, f.cause)
	}
	return causes
}
