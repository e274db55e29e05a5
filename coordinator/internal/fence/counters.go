package fence

import (
	"context"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

// updateTag is [segment.Source.UpdateTag] on one tag.
type updateTag func(ctx context.Context, update func(segment.Tag) (int64, error)) error

// reserve updates a tag under a permit, and has its mark in the note before it returns. With always
// set, it also notes a tag that it has only read.
func (w *Watch) reserve(ctx context.Context, name string, store updateTag, update func(segment.Tag) (int64, error), always bool) error {
	var before segment.Tag
	var next int64
	return w.do(ctx, NeedGrant, func(ctx context.Context) error {
		var m mark
		w.locked(func() { m = w.notes.Marks[name] })
		var evidence string
		err := store(ctx, func(tag segment.Tag) (_ int64, err error) {
			if evidence = ""; tag.Next < m.Next {
				evidence = w.movedBack(tag, m)
				return 0, fmt.Errorf("%w: %s", base.ErrGuard, evidence)
			}
			before = tag
			next, err = update(tag)
			return next, err
		})
		if evidence != "" && errors.Is(err, base.ErrGuard) {
			w.Suspect(evidence)
		} else if errors.Is(err, segment.ErrUnknownTag) {
			w.locked(func() { w.notes.forgetMark(name) }) // the guard held, so it was deleted on purpose
		}
		return err
	}, func(n *notes) {
		if always || next > before.Next {
			n.addMark(before, next, w.attempts)
		}
	})
}

// UpdateBook implements [Gate]. A holder may hand out what another has written to the book and never
// noted, so it notes the tag even if it changes nothing.
func (w *Watch) UpdateBook(ctx context.Context, books base.Books, name string, names []string, update base.BookUpdate) error {
	var rows, changed map[string]string
	store := func(ctx context.Context, check func(segment.Tag) (int64, error)) error {
		return books.UpdateBook(ctx, name, names, func(tag segment.Tag, read map[string]string) (int64, map[string]string, error) {
			rows = read
			next, err := check(tag)
			return next, changed, err
		})
	}
	return w.reserve(ctx, name, store, func(tag segment.Tag) (next int64, err error) {
		next, changed, err = update(tag, rows)
		return next, err
	}, true)
}

// Witness notes where a counter stands, as if this holder had reserved that far, and returns that.
func (w *Watch) Witness(ctx context.Context, name string) (next int64, err error) {
	store := func(ctx context.Context, update func(segment.Tag) (int64, error)) error {
		return w.Counters.UpdateTag(ctx, name, update)
	}
	err = w.reserve(ctx, name, store, func(tag segment.Tag) (int64, error) {
		next = tag.Next
		return next, nil
	}, true)
	return next, err
}

// UpdateTag is [segment.Source.UpdateTag] for a holder: a reservation waits for a permit, and is in
// the note before it returns. Behind a fence a tag can still be read.
func (w *Watch) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	err := w.reserve(ctx, name, func(ctx context.Context, update func(segment.Tag) (int64, error)) error {
		return w.Counters.UpdateTag(ctx, name, update)
	}, update, false)
	if _, fenced := errors.AsType[*FencedError](err); !fenced || w.Readable(ctx) != nil {
		return err
	}

	// Whatever else the store answers now, such as that there is no such tag, may be due to the loss.
	readErr := w.Counters.UpdateTag(ctx, name, func(tag segment.Tag) (int64, error) {
		if next, updateErr := update(tag); updateErr != nil || next != tag.Next {
			return 0, err
		}
		return tag.Next, nil
	})
	if readErr != nil {
		return err
	}
	return nil
}
