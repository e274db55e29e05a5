package shortcode

import (
	"context"
	"time"
)

// Limits of stored codes.
const (
	MaxValueBytes  = 4096
	MaxStoredBatch = 1000
	MaxTTL         = 100 * 365 * 24 * time.Hour
)

// Vault keeps the values of stored codes, by space and number. Its methods are safe for concurrent
// use, return when their context ends, and go by the store's clock, in milliseconds. Values are
// any bytes. After an error that is not named, a write may or may not have happened.
//
// A code ends when it expires or is revoked, whichever comes first. Its entry stays until it is
// reused, though its value need not.
type Vault interface {
	// PutCodes durably stores one value under all the numbers, to expire after ttl, or never if
	// that is 0. If any number has an entry, it stores none and fails.
	PutCodes(ctx context.Context, space string, numbers []int64, value []byte, ttl time.Duration) error

	// ReuseCodes atomically gives the value and ttl to count entries that ended at least cooldown
	// ago, those that ended first, and returns their numbers. With fewer such entries it changes
	// nothing and returns ErrExhausted.
	ReuseCodes(ctx context.Context, space string, count int, cooldown time.Duration, value []byte, ttl time.Duration) ([]int64, error)

	// CodeValue returns a code's value as it is now, or ErrUnknownCode, ErrExpired or ErrRevoked.
	CodeValue(ctx context.Context, space string, number int64) ([]byte, error)

	// RevokeCode ends a code now and drops its value, or returns ErrUnknownCode. A code that has
	// ended already keeps its earlier end, so the call may be repeated. One that has expired counts
	// as revoked from then on, so that it stays ended if the store's clock was ahead and comes back.
	RevokeCode(ctx context.Context, space string, number int64) error
}
