package base

import (
	"bytes"
	"context"
	"errors"
)

// ErrGuard means that a call wrote nothing, because its Guard did not hold.
var ErrGuard = errors.New("the store is not in the state that this call requires")

// Guard is a condition on a call to a store. It travels in the context, since the stores' exported
// methods cannot gain a parameter.
//
// Every method of a store that can write honours it: those of [Store], and those for workers,
// tags, pins, code spaces, stored codes and idempotency keys. The store checks it in the same
// transaction, script or ZooKeeper session as the write, and so on the same server. The check comes
// before any answer is drawn from the data, such as "no such tag" or "this key is held". Methods
// that only read may ignore it.
type Guard struct {
	// Incarnation must be the store's. A store may compare only the part that names the server,
	// where the rest is costly to read.
	Incarnation string

	// Key, unless empty, must hold exactly Value.
	Key   string
	Value []byte

	// OwnKey, unless empty, must exist with a version of OwnVersion or more.
	OwnKey     string
	OwnVersion int64

	// LatestMs, unless 0, is no condition but a limit on trust in the store's clock. In deciding
	// whether a hold has lapsed, a key can be forgotten or a code can be reused, the store takes the
	// time to be LatestMs if its clock says more.
	LatestMs int64
}

type guardKey struct{}

// WithGuard returns a context whose calls are conditional on the guard.
func WithGuard(ctx context.Context, guard Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// GuardOf returns the guard of a context, if it has one.
func GuardOf(ctx context.Context) (guard Guard, ok bool) {
	guard, ok = ctx.Value(guardKey{}).(Guard)
	return guard, ok
}

// SameGuard reports whether two calls may share a write: neither has a guard, or theirs differ only
// in what [Guard.Stricter] settles.
func SameGuard(a, b context.Context) bool {
	g, hasG := GuardOf(a)
	h, hasH := GuardOf(b)
	return hasG == hasH && g.Incarnation == h.Incarnation && g.Key == h.Key && bytes.Equal(g.Value, h.Value) && g.OwnKey == h.OwnKey
}

// Stricter returns a guard that holds only if both do, and trusts the store's clock no more than either.
func (g Guard) Stricter(other Guard) Guard {
	g.OwnVersion = max(g.OwnVersion, other.OwnVersion)
	if g.LatestMs == 0 || other.LatestMs != 0 && other.LatestMs < g.LatestMs {
		g.LatestMs = other.LatestMs
	}
	return g
}
