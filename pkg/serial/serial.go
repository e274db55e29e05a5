// Package serial describes business numbers, such as ORD-20261225-000123: counters that have a format,
// that start again each day, month or year, or that count for each key by itself.
//
// A [Definition] says what a tag's numbers look like, and a [Printer] spells them. A node of package
// cluster is an [Issuer]. Errors are those of package segment, and the two below.
package serial

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/firn-id/firn/pkg/segment"
)

// Limits of a [Request].
const (
	MaxKeyBytes = 255
	MaxCount    = 1000
)

var (
	// ErrRetired means that a tag, of any kind, gives no more values.
	ErrRetired = errors.New("the tag is retired")
	// ErrRefReused means that a reference was first given with another count.
	ErrRefReused = errors.New("the ref was used for another count")
)

// Issuer finds the tags of business numbers. It is safe for concurrent use.
type Issuer interface {
	// Find returns nil for a name that is a plain counter's or nobody's, and [ErrRetired] for one that
	// is retired. It answers from memory, which follows the store within seconds. Only its first call
	// waits, and returns the context's cause if that has ended. The name is not retained.
	Find(ctx context.Context, name string) (Tag, error)
	// FindNow is Find, but asks the store first. Call it for a name that no plain counter has.
	FindNow(ctx context.Context, name string) (Tag, error)
	// CheckRetired asks the store whether a plain counter that has run out was retired, and if so
	// returns [ErrRetired]. Find knows only of those that were retired lately.
	CheckRetired(ctx context.Context, name string) error
	// Status returns the state of each tag that has been used, in order of name.
	Status() []Status
}

// Tag gives the numbers of one [Definition]. It is safe for concurrent use.
type Tag interface {
	// Check returns why the tag does not take the request, or nil.
	Check(r Request) error
	// Issue returns the numbers as text, all or none. If the context has ended it neither waits nor
	// calls the store, and returns the cause unless it has the numbers in memory.
	Issue(ctx context.Context, r Request) ([]string, error)
}

// Status is the state of one tag in this process.
type Status struct {
	// Definition has no Secret.
	Definition
	Served int64
	// Err is why the last call to the store failed, or nil.
	Err error
}

// Request asks for numbers.
type Request struct {
	// Key chooses the counter of a keyed tag, and is empty for any other.
	Key string
	// Ref, unless empty, makes a repeat of the request get the same numbers. It counts within its key.
	Ref string
	// Count is from 1 to MaxCount.
	Count int
}

// Key is where one key of a keyed tag stands in one period.
type Key struct {
	Key string
	// Period is its first day, or 0 if the tag never resets.
	Period Date
	Next   int64
}

// Ref is one number that a ref was given.
type Ref struct{ Key, Ref, Number string }

// Check returns an error that wraps [segment.ErrInvalid] unless the tag takes the request.
func (d Definition) Check(r Request) error {
	switch {
	case r.Count < 1 || r.Count > MaxCount:
		return fmt.Errorf("%w count %d: want 1 to %d for business numbers", segment.ErrInvalid, r.Count, MaxCount)
	case !d.Keyed && (r.Key != "" || r.Ref != ""):
		return fmt.Errorf("%w request: tag %s is not keyed, so it takes no key and no ref", segment.ErrInvalid, d.Name)
	case d.Keyed && r.Key == "":
		return fmt.Errorf("%w request: tag %s is keyed, so it needs a key", segment.ErrInvalid, d.Name)
	}
	if err := checkText("key", r.Key, MaxKeyBytes); err != nil {
		return err
	}
	return checkText("ref", r.Ref, MaxKeyBytes)
}

// checkText refuses whatever could end a line.
func checkText(what, text string, maxBytes int) error {
	endsLine := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }
	if len(text) > maxBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, endsLine) {
		return fmt.Errorf("%w %s %.40q: want at most %d bytes of UTF-8, with no line break or other control character", segment.ErrInvalid, what, text, maxBytes)
	}
	return nil
}
