package fence

import (
	"context"
	"time"
)

// Seal fences an open store for good, naming its successor, and waits until no holder can use a
// further grant from it. It can be repeated. A store that is fenced is refused with a *FencedError.
func (o *Operator) Seal(ctx context.Context, movedTo string, grace time.Duration) (Report, error) {
	longest := grace
	sealed, err := o.change(ctx, func(s *State, holders []holder) (bool, error) {
		for _, h := range holders {
			if h.onRoll() && h.Format == format {
				longest = max(longest, time.Duration(h.SilenceMs)*time.Millisecond)
			}
		}
		switch s.Phase {
		case Open:
			if s.WorkersFenced {
				return false, &FencedError{Store: o.Address, Message: "no node has run since the store was recovered; start one first"}
			}
			*s = s.raised(o.alarm("an operator has moved the store"), holders)
			if s.Idle {
				s.Roll = nil // nobody who could be granted anything is running
			}
		case Fenced, InDoubt:
			return false, fencedError(o.Address, *s, tallyOf(*s, holders))
		case Moved:
		}
		changed := s.Phase != Moved || s.MovedTo != movedTo
		s.Phase, s.MovedTo = Moved, movedTo
		return changed, nil
	})
	if err != nil {
		return Report{}, err
	}
	return o.await(ctx, sealed, longest, func(r Report) bool { return len(r.Unsigned) == 0 })
}

// Heritage is what a copy of a store takes over from the state of the original.
type Heritage struct {
	Store      string `json:"store"`
	Generation int64  `json:"generation"`
	FloorMs    int64  `json:"floor"`
	// CopiedMs is the time up to which the copy is whole.
	CopiedMs int64 `json:"copiedAt"`
}

// Heritage returns what a copy that is begun at the given time takes over.
func (s State) Heritage(copiedMs int64) Heritage {
	return Heritage{Store: s.Store, Generation: s.Generation, FloorMs: s.FloorMs, CopiedMs: copiedMs}
}

// Inherit gives a store that is being filled the state of a copy. If behind is set, the copy is
// fenced until an operator recovers it; otherwise it is open.
func (o *Operator) Inherit(ctx context.Context, from Heritage, reason string, behind bool) error {
	_, err := o.change(ctx, func(s *State, _ []holder) (bool, error) {
		fresh := State{Store: s.Store, Phase: Open, Generation: max(s.Generation, from.Generation), FloorMs: from.FloorMs, item: s.item, present: s.present}
		if from.Store != "" {
			fresh.Store = from.Store
		}
		a := o.alarm(reason)
		a.late = behind
		*s = fresh.raised(a, nil)
		if s.HistoryEndMs, s.ForOperator = from.CopiedMs, true; !behind {
			*s = s.lifted()
			s.WorkersFenced = false
		}
		return true, nil
	})
	return err
}
