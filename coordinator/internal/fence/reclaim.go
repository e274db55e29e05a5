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

// marksPerRecheck is how many counters a holder that has signed looks at again in one Step.
const marksPerRecheck = 50

// backlog is what a holder has yet to write back before it can sign.
type backlog struct {
	marks []mark
	facts []fact
}

// answer begins to write back the holder's grants if the generation is new to it. The holder last
// answered the given generation, and the store shows its key as own.
func (w *Watch) answer(ctx context.Context, s State, own holder, answered int64) error {
	if s.Phase != Open && (own.Signed == s.Generation || own.Reclaiming != 0) {
		// What a predecessor has found missing, and put back, can no longer be seen.
		own.Lost = own.Lost.join(w.signature.Lost)
		w.signature = own.signature
	}
	if s.Generation == answered {
		w.signature.Signed, w.signature.Reclaiming = answered, 0
		return nil
	}
	var behind bool
	var n noteHead
	w.locked(func() { behind, n = w.suspicion != "", w.notes.noteHead })
	kept := own.CheckIn
	if own.Reclaiming != 0 {
		kept = min(kept, own.KeptCheckIn)
	} else if own.item.Version == 0 && !behind {
		kept = n.CheckIn // the key was pruned
	}
	// Once the fence has lifted, others may have been granted what this holder was too late to reclaim.
	tooLate := s.Phase == Open && (behind || own.Reclaiming != 0)
	if s.LateGeneration > answered || tooLate {
		w.dropBuffers()
	}

	ctx = s.guarding(ctx)
	found, err := w.reclaimWorkers(ctx, s)
	if err != nil {
		return err
	}
	if s.Phase == Open {
		return w.answerLate(ctx, s, kept, tooLate, found.Taken)
	}
	if behind || found.Missed || found.Taken != "" {
		w.signature.Lost = w.knownLoss()
	}
	w.signature.Reclaiming, w.signature.KeptCheckIn = s.Generation, kept
	w.signature.Unsure = w.signature.Unsure || n.Unsure
	w.signature.Witness = w.signature.Witness || n.CheckIn != 0 && answered < s.First
	w.backlog = backlog{}
	if s.Phase != Moved {
		w.backlog = backlog{w.marksSince(kept, behind || s.cameLate()), w.factsSince(kept)}
	}
	w.locked(func() { w.suspicion = "" })
	w.signIfDone(s)
	return nil
}

func (w *Watch) reclaimWorkers(ctx context.Context, s State) (Reclaimed, error) {
	if w.workers == nil || s.Phase == Moved {
		return Reclaimed{}, nil
	}
	var claims []Claim
	w.locked(func() { claims = w.notes.sortedClaims() })
	return w.workers.Reclaim(ctx, s.Generation, claims)
}

// answerLate is for a fence that came and went without this holder. A counter that is still behind
// is not raised in the open, as peers may be serving from it: it is evidence for another fence.
func (w *Watch) answerLate(ctx context.Context, s State, kept int64, behind bool, taken string) error {
	evidence, err := w.findMissing(ctx, w.marksSince(kept, behind), behind)
	if err != nil {
		return err
	}
	// With a counter missing, the facts wait for that fence too: a definition would be served from its start.
	if behind && evidence == "" && (s.Lost.any() || s.cameLate()) {
		for _, f := range w.factsSince(kept) {
			if err := w.settings.Restore(ctx, f.Key, f.Data); err != nil {
				return err
			}
		}
	}
	evidence, w.backlog = cmp.Or(taken, evidence), backlog{}
	w.locked(func() { w.suspicion, w.notes.Generation, w.notes.Store = evidence, s.Generation, s.Store })
	if evidence != "" {
		return errLate
	}
	w.signature = signature{Signed: s.Generation}
	return nil
}

// workOffBacklog writes back counters and facts for half a period, and signs after the last. The
// holder's key says meanwhile that it is reclaiming, so the fence waits for it, and its leases are
// renewed however long that takes.
func (w *Watch) workOffBacklog(ctx context.Context) error {
	s, b := w.State(), &w.backlog
	if w.signature.Reclaiming == 0 {
		return nil
	}
	guarded, more := s.guarding(ctx), w.timeSlice()
	for ; len(b.marks) > 0 && more(); b.marks = b.marks[1:] {
		m := b.marks[0]
		err := w.restoreMark(guarded, s, m)
		if errors.Is(err, base.ErrIncompatible) || errors.Is(err, segment.ErrUnknownTag) {
			w.log.Error().Err(err).Str("tag", m.Name).Int64("reserved", m.Next).Msg("cannot write a counter back; mend it, and advance it past what was reserved")
			w.locked(func() { w.notes.forgetMark(m.Name) })
		} else if err != nil {
			return err
		}
	}
	for ; len(b.facts) > 0 && more(); b.facts = b.facts[1:] {
		if err := w.settings.Restore(guarded, b.facts[0].Key, b.facts[0].Data); err != nil {
			return err
		}
	}
	if !w.signIfDone(s) {
		return nil
	}
	return w.checkIn(ctx, w.self)
}

// signIfDone makes the next check-in sign the fence.
func (w *Watch) signIfDone(s State) (done bool) {
	if done = len(w.backlog.marks)+len(w.backlog.facts) == 0; done {
		w.signature.Signed, w.signature.Reclaiming, w.signature.KeptCheckIn = s.Generation, 0, 0
		w.locked(func() { w.notes.Generation, w.notes.Store = s.Generation, s.Store })
	}
	return done
}

// timeSlice returns a test that holds at its first call, and then for half a period.
func (w *Watch) timeSlice() (more func() bool) {
	end, first := w.Clock.Elapsed()+w.period()/2, true
	return func() bool {
		more := first || w.Clock.Elapsed() < end
		first = false
		return more
	}
}

// recheck looks at the next few counters again. A dump that is loaded table by table can set them
// back after the holder has signed.
func (w *Watch) recheck(ctx context.Context, s State) error {
	if !w.signature.Lost.any() || w.signature.Signed != s.Generation {
		return nil
	}
	marks := w.marksSince(0, true)
	if w.rechecked >= len(marks) {
		w.rechecked = 0
	}
	marks = marks[w.rechecked:min(w.rechecked+marksPerRecheck, len(marks))]
	evidence, err := w.findMissing(s.guarding(ctx), marks, true)
	if w.rechecked += len(marks); evidence != "" {
		w.Suspect(evidence)
		return ErrRaced
	}
	return err
}

// marksSince returns, in order of name, all marks or only those that a check-in which the store has
// kept does not vouch for.
func (w *Watch) marksSince(kept int64, all bool) (marks []mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.notes.Marks)) {
		if m := w.notes.Marks[name]; all || w.notes.Unsure || m.CheckIn >= kept {
			marks = append(marks, m)
		}
	}
	return marks
}

func (w *Watch) factsSince(kept int64) []fact {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.notes.Facts), func(f fact) bool { return f.CheckIn < kept || w.settings.Restore == nil })
}

// findMissing returns how a counter is behind its mark, or "". A tag that is gone counts only if the
// store is known to have lost something; otherwise an operator has deleted it.
func (w *Watch) findMissing(ctx context.Context, marks []mark, afterLoss bool) (evidence string, _ error) {
	for _, m := range marks {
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
func (w *Watch) restoreMark(ctx context.Context, s State, m mark) error {
	restored := segment.Tag(m.markedTag)
	if m.UpToBound {
		restored.Next = m.Bound
	}
	tag, err := segment.Read(ctx, w.Counters, m.Name)
	gone := errors.Is(err, segment.ErrUnknownTag)
	if gone {
		tag.Next = m.First
	} else if err != nil || tag.Next >= restored.Next {
		return err
	}
	if tag.Next < m.Next {
		w.signature.Lost, w.signature.Witness = w.knownLoss(), true
		if err := recordLoss(ctx, w.Store, s, m.Name, tag.Next); err != nil {
			return err
		}
	}
	if gone {
		if err := w.Counters.CreateTag(ctx, restored); !errors.Is(err, segment.ErrTagExists) {
			return err
		}
	}
	return w.Counters.UpdateTag(ctx, m.Name, func(tag segment.Tag) (int64, error) {
		return max(tag.Next, restored.Next), nil
	})
}
