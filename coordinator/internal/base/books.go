package base

import (
	"context"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// HiddenTagPrefix starts the names of the tags that firn keeps for itself. No release serves them,
// and no code space's counter has such a name.
const HiddenTagPrefix = shortcode.CounterPrefix + ":"

// MaxRowNameBytes bounds the name of a book's row. A name starts with a letter, and is compared byte for byte.
const MaxRowNameBytes = 520

// BookUpdate is given a tag and those of the wanted rows that exist. It returns the tag's new Next
// and the rows to write; an empty value deletes a row. It must move Next unless it only deletes.
type BookUpdate func(tag segment.Tag, rows map[string]string) (next int64, changed map[string]string, err error)

// Books is implemented by the Store of each database. A book is a set of rows that belongs to a
// tag, and changes together with the tag's Next.
type Books interface {
	// UpdateBook is [segment.Source.UpdateTag] with up to MaxPage rows. The tag given to update has only
	// its Name, Next and Step for certain. If nothing changes, what was read is still durable on return.
	UpdateBook(ctx context.Context, tag string, names []string, update BookUpdate) error
	// ReadBook returns those of up to MaxPage rows that exist. It takes no lock.
	ReadBook(ctx context.Context, tag string, names []string) (map[string]string, error)
	// EachBookRow visits the rows whose names start with the letter, as the Each methods of [Rows] do.
	EachBookRow(ctx context.Context, tag string, letter byte, visit func(name, value string) error) error
	// LoadBook writes up to MaxPage rows, whether or not the tag exists yet.
	LoadBook(ctx context.Context, tag string, rows map[string]string) error
}

// Stepper is implemented by the Store of each of firn's stores.
type Stepper interface {
	// SetStep changes a tag's step and nothing else, or returns [segment.ErrUnknownTag].
	SetStep(ctx context.Context, tag string, step int64) error
}
