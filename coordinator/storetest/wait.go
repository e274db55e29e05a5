package storetest

import (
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
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := Until(ctx, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("gave up waiting until %s", what)
	})
	if err != nil {
		tb.Fatal(err)
	}
}
