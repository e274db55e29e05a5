package storetest

import (
	"context"
	"errors"
	"testing"
	"time"
)

const (
	// instant is a lifetime that a check waits out, and brief one that it also measures.
	instant = time.Millisecond
	brief   = 60 * time.Millisecond
	// long is a lifetime that no check outlasts.
	long = time.Hour
)

// clients is one check's store. A check writes through store and reads through peer, to see what is
// held and not what a client remembers.
type clients[Store any] struct {
	*testing.T
	store, peer Store
	connect     func() Store
}

// namedCheck is one sentence of a contract.
type namedCheck[Suite any] struct {
	name string
	run  func(Suite)
}

// runChecks gives each check an empty store.
func runChecks[Store, Suite any](t *testing.T, open func(*testing.T) func() Store, suiteOf func(clients[Store]) Suite, checks []namedCheck[Suite]) {
	t.Helper()
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			connect := open(t)
			check.run(suiteOf(clients[Store]{T: t, store: connect(), peer: connect(), connect: connect}))
		})
	}
}

func (c *clients[Store]) wantErr(got, want error) {
	c.Helper()
	if !errors.Is(got, want) {
		c.Fatalf("got error %v, want %v", got, want)
	}
}

func (c *clients[Store]) race(run func(racer int, store Store) error) {
	c.Helper()
	c.wantErr(raceClients(c.connect, run), nil)
}

// await waits for a condition, which must not come true until a span has passed since start. The
// stores run on this machine's clock, and round it to milliseconds.
func (c *clients[Store]) await(what string, start time.Time, span time.Duration, done func() bool) {
	c.Helper()
	c.wantErr(waitFor(what, func() (bool, error) { return done(), nil }), nil)
	if waited := time.Since(start); waited < span-time.Millisecond {
		c.Fatalf("waited only %v for %s, want %v", waited, what, span)
	}
}

func (c *clients[Store]) endedContext() context.Context {
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	return ctx
}

// everyByte returns data that runs through all values of a byte.
func everyByte(length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(i)
	}
	return data
}

// As adapts a function that opens a store of a concrete type to the suite of one of its interfaces.
func As[Contract, Store any](open func(*testing.T) func() Store) func(*testing.T) func() Contract {
	return func(t *testing.T) func() Contract {
		connect := open(t)
		return func() Contract { return any(connect()).(Contract) }
	}
}
