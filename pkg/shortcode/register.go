package shortcode

import (
	"context"
	"time"
)

// Record is what has happened to a code. Its zero value is that of most codes: nothing.
type Record struct {
	// RedeemedAt is zero until the code is redeemed. By says for what, and may be empty.
	RedeemedAt time.Time
	By         string
	// Revoked is set for a chosen name, and for any code that a command revoked. A node revokes other codes in the Vault.
	Revoked bool
	// Chosen is set for a name, which keeps its Value here until EndsAt, or for good if that is zero.
	Chosen bool
	Value  []byte
	EndsAt time.Time
}

// Ended returns [ErrRevoked], [ErrExpired] or nil.
func (r Record) Ended(now time.Time) error {
	switch {
	case r.Revoked:
		return ErrRevoked
	case !r.EndsAt.IsZero() && !now.Before(r.EndsAt):
		return ErrExpired
	}
	return nil
}

// Revoke returns the record with the code ended. One that has ended already keeps its earlier end.
func (r Record) Revoke(now time.Time) Record {
	if r.Chosen && r.Ended(now) == nil {
		r.EndsAt = now
	}
	r.Revoked, r.Value = true, nil
	return r
}

// Tally counts some of a space's codes.
type Tally struct{ Batched, Redeemed, Chosen int64 }

// Register keeps the records of codes. Its methods are safe for concurrent use, return when their
// context ends, and go by the store's clock. A node of package cluster has one if it has a database.
type Register interface {
	// InUse reports whether any code of the space may have a record. Once that is so, it calls no store.
	InUse(ctx context.Context, space string) (bool, error)
	// Record returns a code's record as it is now.
	Record(ctx context.Context, space string, code Code) (r Record, now time.Time, err error)
	// UpdateRecord durably replaces a record with what update makes of it, or returns update's error.
	// It may call update more than once, and also after it has returned.
	UpdateRecord(ctx context.Context, space string, code Code, update func(r Record, now time.Time) (Record, error)) (Record, error)
	// NextToReuse returns up to limit stored codes that have rested, in the order of [Vault.ReuseCodes].
	NextToReuse(ctx context.Context, space string, cooldown time.Duration, limit int) ([]int64, error)
	// BarFromReuse is given stored codes that are next to be reused, or just were. It ends for good those
	// that are redeemed, revoked by a command, in a batch or blocked, and returns the others.
	BarFromReuse(ctx context.Context, space string, numbers []int64, isBlocked func(number int64) bool) (kept []int64, err error)
	Tally(ctx context.Context, space string) (Tally, error)
}
