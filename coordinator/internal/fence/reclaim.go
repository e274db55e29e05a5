package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

// errLate makes compare start again, and so raise the fence that a late holder has found a need for.
var errLate = fmt.Errorf("%w: a grant is missing although the fence has lifted", base.ErrChanged)

// answer writes back the holder's grants if the generation is new to it, and prepares its signature.
// The holder last answered the given generation.
func (w *Watch) answer(ctx context.Context, s State, own holder, answered int64) error {
	if own.Signed == s.Generation && s.Phase != Open {
		// A predecessor has signed, and what it found missing can no longer be seen.
		own.Lost = own.Lost.join(w.signature.Lost)
		w.signature = own.signature
	}
	if s.Generation == answered {
		w.signature.Signed = answered
		return nil
	}
	var suspicion string
	var n noteHead
	w.locked(func() { suspicion, n = w.suspicion, w.notes.noteHead })
	behind := suspicion != ""
	// Once the fence has lifted, others may have been granted what this holder was too late to reclaim.
	if s.DropBuffers > answered || behind && s.Phase == Open {
		w.dropBuffers()
	}

	missed, evidence, err := w.reclaim(s.guarding(ctx), s, own, behind)
	if err != nil {
		return err
	}
	w.locked(func() {
		w.suspicion = evidence
		w.notes.Generation, w.notes.Store = s.Generation, s.Store
	})
	if evidence != "" {
		return errLate
	}
	if s.Phase == Open {
		w.signature = signature{Signed: s.Generation}
		return nil
	}
	if missed || behind {
		w.signature.Lost = w.lossOrMoment()
	}
	w.signature.Signed = s.Generation
	w.signature.Unsure = w.signature.Unsure || n.Unsure
	w.signature.Knew = w.signature.Knew || missed || n.CheckIn != 0 && answered < s.First
	return nil
}

// reclaim reports whether any grant was missing. If the fence has lifted, it leaves the counters as
// they are and returns the evidence for another.
func (w *Watch) reclaim(ctx context.Context, s State, own holder, behind bool) (missed bool, evidence string, err error) {
	if s.Phase == Moved {
		return false, "", nil
	}
	var found Reclaimed
	if w.workers != nil {
		var claims []Claim
		w.locked(func() { claims = w.notes.sortedClaims() })
		if found, err = w.workers.Reclaim(ctx, s.Generation, claims); err != nil {
			return false, "", err
		}
	}
	if s.Phase == Open {
		evidence, err = w.findMissing(ctx, own, behind)
		return false, cmp.Or(found.Taken, evidence), err
	}

	missed = found.Missed || found.Taken != ""
	for _, m := range w.marksAtRisk(own, behind || s.cameLate()) {
		wasMissing, err := w.restoreMark(ctx, s, m)
		if errors.Is(err, base.ErrIncompatible) || errors.Is(err, segment.ErrUnknownTag) {
			w.log.Warn().Err(err).Str("tag", m.Name).Int64("reserved", m.Next).Msg("cannot write a counter back; mend it, and advance it past what was reserved")
		} else if err != nil {
			return false, "", err
		}
		if missed = missed || wasMissing; wasMissing {
			w.signature.Lost = w.lossOrMoment() // now, since a second try would find it in place
		}
	}
	return missed, "", w.restoreFacts(ctx, own)
}

// marksAtRisk returns, in order of name, all marks or only those that no later check-in vouches for.
func (w *Watch) marksAtRisk(own holder, all bool) (marks []mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.notes.Marks)) {
		if m := w.notes.Marks[name]; all || w.notes.Unsure || m.CheckIn >= own.CheckIn {
			marks = append(marks, m)
		}
	}
	return marks
}

// findMissing returns how a counter is behind its mark, or "". A tag that is gone counts only if the
// store is known to have lost something; otherwise an operator has deleted it.
func (w *Watch) findMissing(ctx context.Context, own holder, afterLoss bool) (evidence string, _ error) {
	for _, m := range w.marksAtRisk(own, afterLoss) {
		tag, err := segment.Read(ctx, w.Counters, m.Name)
		switch {
		case errors.Is(err, segment.ErrUnknownTag) && afterLoss:
			return fmt.Sprintf("tag %s is gone, and %s had reserved up to %d", m.Name, w.settings.Name, m.Next), nil
		case errors.Is(err, segment.ErrUnknownTag):
			w.locked(func() { w.notes.forgetMark(m.Name) })
		case errors.Is(err, base.ErrIncompatible): // damaged, and so it serves nobody
		case err != nil:
			return "", err
		case tag.Next < m.Next:
			return w.movedBack(tag, m), nil
		}
	}
	return "", nil
}

func (w *Watch) movedBack(tag segment.Tag, m mark) string {
	return fmt.Sprintf("tag %s has moved backwards: it is at %d, and %s had reserved up to %d", tag.Name, tag.Next, w.settings.Name, m.Next)
}

// restoreMark raises a counter to the holder's mark, making it anew if it is gone.
func (w *Watch) restoreMark(ctx context.Context, s State, m mark) (wasMissing bool, _ error) {
	restored := segment.Tag(m.markedTag)
	if m.Unsure {
		restored.Next = m.Bound
	}
	tag, err := segment.Read(ctx, w.Counters, m.Name)
	gone := errors.Is(err, segment.ErrUnknownTag)
	if gone {
		tag.Next = m.First
	} else if err != nil || tag.Next >= restored.Next {
		return false, err
	}
	if wasMissing = tag.Next < m.Next; wasMissing {
		if err := recordLoss(ctx, w.Store, s, m.Name, tag.Next); err != nil {
			return false, err
		}
	}
	if gone {
		if err := w.Counters.CreateTag(ctx, restored); !errors.Is(err, segment.ErrTagExists) {
			return true, err
		}
	}
	return wasMissing, w.Counters.UpdateTag(ctx, m.Name, func(tag segment.Tag) (int64, error) {
		return max(tag.Next, restored.Next), nil
	})
}

func (w *Watch) restoreFacts(ctx context.Context, own holder) error {
	if w.settings.Restore == nil {
		return nil
	}
	var facts []fact
	w.locked(func() { facts = slices.Clone(w.notes.Facts) })
	for _, f := range facts {
		if f.CheckIn >= own.CheckIn {
			if err := w.settings.Restore(ctx, f.Key, f.Data); err != nil {
				return err
			}
		}
	}
	return nil
}
