package once

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Limits of a ledger.
const (
	MaxKeyBytes      = 255
	MaxResultBytes   = 64 << 10
	MaxHold          = time.Hour
	DefaultRetention = 24 * time.Hour
	MaxRetention     = 366 * 24 * time.Hour
)

var (
	// ErrInvalid is wrapped by every error for input that is out of bounds.
	ErrInvalid = errors.New("invalid")
	// ErrStaleToken means that the key is no longer, or never was, held with the token.
	ErrStaleToken = errors.New("the claim is no longer held with this token")
)

// Ledger records which operations are under way and which are done. Its methods are safe for
// concurrent use, return when their context ends, and go by the store's clock, in milliseconds.
// Each is atomic, and durable when it returns. After an error that is not named, a write may or may
// not have happened. Callers pass only valid keys and sizes.
//
// An entry that is past its retention counts as absent, whether or not it has been swept.
type Ledger interface {
	// Claim takes the key if it is absent, or held with a hold that has lapsed. It returns the
	// entry as it stands afterwards, so the caller has won if the entry has its token. The entry
	// of a claim is retained for its hold and the retention together.
	Claim(ctx context.Context, key Key, claim Claim) (Entry, error)

	// Finish stores the result, retained from now, if the key is held with the token, even past its
	// hold. If it was finished with the token already, it keeps the first result and succeeds, so
	// that it may be repeated. Otherwise it returns ErrStaleToken.
	Finish(ctx context.Context, key Key, token string, result []byte, retention time.Duration) error

	// Abandon removes the key if it is held with the token and not finished, and otherwise returns
	// ErrStaleToken.
	Abandon(ctx context.Context, key Key, token string) error

	// IsFinished reports whether the key is finished. It changes nothing.
	IsFinished(ctx context.Context, key Key) (bool, error)

	// EachFinished calls visit, in any order and perhaps more than once, with the name of every
	// key of the scope that is finished throughout the call. It reads in bounded batches, and stops
	// at visit's first error.
	EachFinished(ctx context.Context, scope string, visit func(name string) error) error

	// Sweep deletes up to limit entries that are past their retention, and returns how many. A
	// store that expires entries by itself returns 0.
	Sweep(ctx context.Context, limit int) (int, error)
}

// Key names one operation. Both parts are compared byte for byte.
type Key struct {
	Scope string
	Name  string // any bytes
}

var validScope = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,63}$`)

// Validate returns an error that wraps [ErrInvalid] and names the part that is wrong.
func (k Key) Validate() error {
	if !validScope.MatchString(k.Scope) {
		return fmt.Errorf("%w scope %.40q: want 1 to 64 ASCII letters, digits and _ . : -, not starting with . : or -", ErrInvalid, k.Scope)
	}
	if k.Name == "" || len(k.Name) > MaxKeyBytes {
		return fmt.Errorf("%w key of %d bytes: want 1 to %d", ErrInvalid, len(k.Name), MaxKeyBytes)
	}
	return nil
}

// Claim is a bid for a key.
type Claim struct {
	// Token is random, up to 64 ASCII letters and digits, and new unless the bid is being repeated.
	Token string
	// Fingerprint is up to 64 ASCII letters and digits that sum up the request, or empty.
	Fingerprint     string
	Hold, Retention time.Duration
}

// Entry is a key's state in the ledger.
type Entry struct {
	// Token and Fingerprint are those of the claim that holds or finished the key.
	Token, Fingerprint string
	Finished           bool
	Result             []byte // if finished
	// HoldLeft, if it is not finished, counts from some moment during the call. That can be before a
	// rival's claim, so it may exceed that claim's hold by the length of the call.
	HoldLeft time.Duration
}
