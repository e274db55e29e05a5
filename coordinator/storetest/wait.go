package storetest

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"
)

// Until calls check until it returns nil. If the context ends first, it returns check's last error.
func Until(ctx context.Context, check func() error) error {
	for began := time.Now(); ; {
		// A long wait checks less often, to leave the CPU to what it waits for.
		next := time.After(min(max(time.Since(began)/20, 2*time.Millisecond), 100*time.Millisecond))
		err := check()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// Eventually waits until a condition holds, and fails the test if it does not within a minute.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	if err := waitFor("the condition: "+what, func() (bool, error) { return holds(), nil }); err != nil {
		tb.Fatal(err)
	}
}

// waitFor is Until for a check whose error is final. It waits a minute at most.
func waitFor(what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var final error
	timeout := Until(ctx, func() error {
		var ok bool
		if ok, final = done(); ok || final != nil {
			return nil
		}
		return fmt.Errorf("waited %v for %s", patience, what)
	})
	return cmp.Or(final, timeout)
}
