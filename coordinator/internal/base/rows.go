package base

import (
	"context"
	"math"
	"time"
)

// Never is the end of a code that does not expire.
const Never = math.MaxInt64

// Lister is implemented by the Store of each of firn's stores. It lists what the exported
// contracts can only look up by name.
type Lister interface {
	Pins(ctx context.Context) (map[string]string, error)
	SpaceNames(ctx context.Context) ([]string, error)
}

// Rows is implemented by the Store of each database. It reads and writes stored codes and
// idempotency keys as they are, with their times.
//
// The Each methods read in bounded batches, in any order, hold no connection while they call visit,
// and stop at its first error. They visit every row that exists throughout the call, and may visit
// one twice if the store is written to meanwhile. The Load methods take up to MaxPage rows, and
// replace any that exist.
type Rows interface {
	EachCode(ctx context.Context, space string, visit func(Code) error) error
	LoadCodes(ctx context.Context, space string, codes []Code) error
	// EndedCodes returns the numbers of up to limit codes that end by untilMs, in the order of their reuse.
	EndedCodes(ctx context.Context, space string, untilMs int64, limit int) ([]int64, error)
	// RetireCodes revokes those of the codes that have ended, and moves their ends on to endsMs. It
	// changes no code that is live, and no end that is later already.
	RetireCodes(ctx context.Context, space string, numbers []int64, endsMs int64) error
	// DropValues empties the values of the codes that ended after afterMs and at least keep ago, by
	// the guard's trust in the clock, and changes nothing else of them. It takes the first limit by
	// their ends, and any others of the last one's millisecond. more is set if it reached the limit.
	//
	// untilMs is the afterMs for the next call. It is less than this one's if the clock has gone back.
	// A call that finds no such code only reads, and so may ignore the guard's conditions.
	DropValues(ctx context.Context, space string, afterMs int64, keep time.Duration, limit int) (untilMs int64, more bool, err error)

	// EachKey leaves out the keys that are past their retention.
	EachKey(ctx context.Context, visit func(Key) error) error
	LoadKeys(ctx context.Context, keys []Key) error
}

// Code is a stored code.
type Code struct {
	Number int64
	// EndsMs is when the code expires or was revoked, in Unix ms, or Never. It can be reused one
	// cool-down later.
	EndsMs  int64
	Revoked bool
	Value   []byte // empty if it is revoked, or was dropped after it expired
}

// Key is an idempotency key. Its times are in Unix ms.
type Key struct {
	Scope, Name           string
	Token, Fingerprint    string
	Finished              bool
	HoldEndsMs, ExpiresMs int64
	Result                []byte
}
