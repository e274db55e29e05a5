// Package segment serves dense counters: 1, 2, 3 and so on per tag, with no clock involved.
//
// A [Counter] reserves a range in a [Source], serves it from memory, and fetches the next one
// ahead of need. Nothing is handed out before its reservation is durable, and what a process has
// not handed out when it ends is skipped. Values rise on one Counter; across processes they are
// only unique, unless the tag is strict.
package segment

import (
	"context"
	"errors"
	"fmt"
	"math"
)

// Errors of this package are, or wrap, one of these.
var (
	ErrInvalid     = errors.New("invalid")
	ErrUnknownTag  = errors.New("no such tag")
	ErrTagExists   = errors.New("a tag of that name exists, perhaps in another case")
	ErrExhausted   = errors.New("the counter has run out")
	ErrMovedBack   = errors.New("the counter has moved backwards")
	ErrOverloaded  = errors.New("too many callers are waiting for the counter")
	ErrUnavailable = errors.New("the counters' store is unavailable")
)

// Source stores tags. Its methods are safe for concurrent use and return when their context ends.
// Names are compared byte for byte, except that no two tags may differ in case alone.
type Source interface {
	// CreateTag stores a tag that is valid, or returns ErrTagExists.
	CreateTag(ctx context.Context, tag Tag) error

	// TagNames returns the names of all tags, including every one created before the call.
	TagNames(ctx context.Context) ([]string, error)

	// UpdateTag reads the tag as it is now and sets its Next to what update returns, atomically
	// and durably. It may call update again after a lost race; the last call is the one that counts.
	// If update fails, or leaves Next as it is, nothing is written. It returns update's error or
	// ErrUnknownTag; after any other error the write may or may not have happened.
	UpdateTag(ctx context.Context, name string, update func(Tag) (next int64, err error)) error
}

// Finder is what a [Source] can add so that a tag is found without a list of all names.
type Finder interface {
	// FindTags returns, in any order, the tags that have one of the names, or with anyCase have it in
	// any case. The names are distinct and at most 1,000, and one that is not valid finds nothing. It sees
	// every write that ended before the call. A damaged tag comes with only its Name; [Read] says what is wrong.
	FindTags(ctx context.Context, names []string, anyCase bool) ([]Tag, error)
}

// Tag is a counter as it is stored.
type Tag struct {
	Name string
	// Next is the least number that has not been reserved: Leaf's max_id.
	Next int64
	// Step is the least number of values that one reservation takes.
	Step int64
	// Only numbers with number % Delta == Remainder are served, so that independent stores can
	// interleave. A plain counter has 1 and 0.
	Delta, Remainder int64
	// Strict takes every request to the store, so that values rise across all processes.
	Strict bool
}

const (
	// Leaf's step column is an int.
	maxStep  = math.MaxInt32
	maxDelta = 1 << 20
)

// isValidName allows the characters that mean the same in a URL, a znode, a Redis key and any SQL collation.
func isValidName(name string) bool {
	for i, c := range []byte(name) {
		isWord := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_'
		if !isWord && (i == 0 || c != '.' && c != ':' && c != '-') {
			return false
		}
	}
	return len(name) >= 1 && len(name) <= 128
}

// CheckName returns an error that wraps [ErrInvalid] unless a tag may have the name.
func CheckName(name string) error {
	if !isValidName(name) {
		return fmt.Errorf("%w tag name %.40q: want 1 to 128 ASCII letters, digits and _ . : -, not starting with . : or -", ErrInvalid, name)
	}
	return nil
}

// Validate returns an error that wraps [ErrInvalid] and names the first field that is wrong.
func (t Tag) Validate() error {
	switch {
	case t.Next < 0:
		return fmt.Errorf("%w start %d: want 0 or more", ErrInvalid, t.Next)
	case t.Step < 1 || t.Step > maxStep:
		return fmt.Errorf("%w step %d: want 1 to %d", ErrInvalid, t.Step, maxStep)
	case t.Delta < 1 || t.Delta > maxDelta:
		return fmt.Errorf("%w delta %d: want 1 to %d", ErrInvalid, t.Delta, maxDelta)
	case t.Remainder < 0 || t.Remainder >= t.Delta:
		return fmt.Errorf("%w remainder %d: want 0 to %d, below the delta", ErrInvalid, t.Remainder, t.Delta-1)
	}
	return CheckName(t.Name)
}

// Read returns a tag as it is stored.
func Read(ctx context.Context, source Source, name string) (tag Tag, err error) {
	err = source.UpdateTag(ctx, name, func(stored Tag) (int64, error) {
		tag = stored
		return stored.Next, nil
	})
	return tag, err
}

// Advance makes sure that no number below to is reserved from now on. It refuses to move a tag down.
func Advance(ctx context.Context, source Source, name string, to int64) error {
	return source.UpdateTag(ctx, name, func(tag Tag) (int64, error) {
		if to < tag.Next {
			return 0, fmt.Errorf("%w target %d: tag %s is at %d, and going down would repeat values", ErrInvalid, to, name, tag.Next)
		}
		return to, nil
	})
}

// Range is Count values, from First up in steps of Delta.
type Range struct{ First, Count, Delta int64 }

// At returns the range's value number i, counting from 0.
func (r Range) At(i int64) int64 { return r.First + i*r.Delta }

// Last returns the range's greatest value.
func (r Range) Last() int64 { return r.At(r.Count - 1) }

func (r Range) split(count int64) (head, tail Range) {
	return Range{r.First, count, r.Delta}, Range{r.At(count), r.Count - count, r.Delta}
}

// reserve returns up to count values of the tag, all below end, and the Next that follows them.
func (t Tag) reserve(count, end int64) (r Range, next int64) {
	count = max(min(count, (end-t.Next)/t.Delta), 0)
	first := t.Next + ((t.Remainder-t.Next%t.Delta)+t.Delta)%t.Delta
	return Range{first, count, t.Delta}, t.Next + count*t.Delta
}
