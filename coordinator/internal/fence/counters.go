package fence

import (
	"context"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

// UpdateTag is [segment.Source.UpdateTag] for a holder: a reservation waits for a permit, and is in
// the note before it returns. Behind a fence a tag can still be read.
func (w *Watch) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	var before segment.Tag
	var next int64
	err := w.do(ctx, NeedGrant, func(ctx context.Context) error {
		var m mark
		w.locked(func() { m = w.notes.Marks[name] })
		var evidence string
		err := w.Counters.UpdateTag(ctx, name, func(tag segment.Tag) (_ int64, err error) {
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
		if next > before.Next {
			n.addMark(before, next, w.attempts)
		}
	})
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
