package fence

import (
	"cmp"
	"context"
	"slices"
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
			if last, ok := lastToStop(holders); ok { // which can be granted nothing more
				s.Roll = slices.DeleteFunc(s.Roll, func(id string) bool { return id == last.id })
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
	LossMs     int64  `json:"loss,omitempty"`
	// CopiedMs is the time up to which the copy is whole.
	CopiedMs int64 `json:"copiedAt"`
}

// Heritage returns what a copy that is begun at the given time takes over.
func (s State) Heritage(copiedMs int64) Heritage {
	return Heritage{Store: s.Store, Generation: s.Generation, FloorMs: s.FloorMs, LossMs: s.LossMs, CopiedMs: copiedMs}
}

func (s State) inherited(from Heritage, a alarm, behind bool) State {
	fresh := State{
		Store: cmp.Or(from.Store, s.Store), Phase: Open, Generation: max(s.Generation, from.Generation),
		FloorMs: from.FloorMs, LossMs: from.LossMs, item: s.item, present: s.present,
	}
	a.late = behind
	s = fresh.raised(a, nil)
	if s.HistoryEndMs, s.ForOperator = from.CopiedMs, behind; !behind {
		s = s.lifted()
		s.WorkersFenced = false
	}
	return s
}

// InheritLoss must come before a store in use is given the counters of one with that [State.LossMs].
func (o *Operator) InheritLoss(ctx context.Context, lossMs int64) error {
	_, err := o.change(ctx, func(s *State, _ []holder) (bool, error) {
		isLater := lossMs > s.LossMs
		s.LossMs = max(s.LossMs, lossMs)
		return isLater, nil
	})
	return err
}

// Sealed reports whether the store has been left for another.
func (s State) Sealed() bool { return s.Phase == Moved && !s.Filling() }

// Guard returns a context whose writes land only while the store is in this very state.
func (s State) Guard(ctx context.Context) context.Context { return s.guarding(ctx) }
