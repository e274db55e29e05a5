package storetest

import (
	"errors"
	"io"
	"os"
	"testing"
)

// NewZooKeeper starts an ensemble of the given size, 1 for a standalone server, that ends with the
// test. Without ZooKeeper the test is skipped, or fails if FIRN_TEST_REQUIRE_SERVERS is 1.
func NewZooKeeper(tb testing.TB, size int) *ZooKeeper {
	tb.Helper()
	z, err := StartZooKeeper(size)
	return closedWithTest(tb, z, err)
}

// Require ends the test on an error. If that is [ErrNotInstalled], it skips or fails as [NewZooKeeper] does.
func Require(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("FIRN_TEST_REQUIRE_SERVERS") != "1" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// closedWithTest takes the results of starting a server or a client.
func closedWithTest[T io.Closer](tb testing.TB, started T, err error) T {
	tb.Helper()
	Require(tb, err)
	tb.Cleanup(func() {
		if err := started.Close(); err != nil {
			tb.Error(err)
		}
	})
	return started
}

// NewProxy starts a proxy to target that ends with the test.
func NewProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	p, err := StartProxy(target)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(p.Close)
	return p
}
