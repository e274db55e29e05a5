package fence

import (
	"context"
	"errors"
	"slices"
	"time"
)

// maxDoublings bounds the growth of the patience with a lifter.
const maxDoublings = 4

// wait is how long a holder has watched a fence. Time in which the store did not answer it does not
// count, as the others may not have been able to reclaim then.
type wait struct {
	total time.Duration
	// unchanged is since the state was last written, and shows if the lifter has died.
	unchanged time.Duration
	// countedUntil is by Clock.Elapsed. It is 0 at first, and after a Step that failed.
	countedUntil time.Duration
}

// lift takes a fence as far towards open as the signatures allow.
func (w *Watch) lift(ctx context.Context, s State) error {
	now := w.Clock.Elapsed()
	if w.wait.countedUntil != 0 {
		// A longer gap was a pause of this process, which says nothing of the store.
		passed := min(now-w.wait.countedUntil, max(2*w.period(), w.settings.Grace/4))
		w.wait.total, w.wait.unchanged = w.wait.total+passed, w.wait.unchanged+passed
	}
	w.wait.countedUntil = now
	if s.Phase == InDoubt && s.Lifter == "" && !w.isLookDue() {
		return nil
	}
	if err := w.recheck(ctx, s); err != nil {
		return err
	}
	holders, err := readHolders(ctx, w.Store)
	if err != nil {
		return err
	}
	t := tallyOf(s, holders)
	w.locked(func() { w.tally = t })

	untouched := s.Phase == Fenced && s.Lifter == ""
	switch {
	case untouched && t.nothingLost(s):
		s.WorkersFenced = false
		return w.change(ctx, s.lifted())
	case untouched && w.wait.total < w.settings.Grace:
		return nil
	case s.Phase == InDoubt && s.Lifter == "" && t.doubt(s) != "":
		return nil
	case s.Lifter == w.process:
		s.Lost = t.lost
		return w.applyMargins(ctx, s, t)
	case s.Lifter == "":
		s.Lifter = w.process
		return w.change(ctx, s)
	case w.wait.unchanged > max(w.settings.Grace/2, 2*callTimeout)<<min(s.Takeovers, maxDoublings):
		// The patience doubles, so that on a slow store two holders do not depose each other for ever.
		s.Lifter, s.Takeovers = w.process, s.Takeovers+1
		return w.change(ctx, s)
	}
	return nil
}

// applyMargins does the next part of making room for a holder that came and went unseen. It does
// one part in a Step, so that the lifter's own leases are renewed in between.
func (w *Watch) applyMargins(ctx context.Context, s State, t tally) error {
	switch {
	case s.WorkersFenced:
		if w.workers != nil {
			floorMs, err := w.workers.SetAside(s.guarding(ctx), s, t.unsigned)
			if err != nil {
				return err
			}
			s.FloorMs = max(s.FloorMs, floorMs)
		}
		if s.WorkersFenced = false; s.Phase == Open { // an operator has done the rest
			s = s.lifted()
		}
		return w.change(ctx, s)
	case t.doubt(s) != "":
		s.Phase, s.Lifter = InDoubt, ""
		return w.change(ctx, s)
	case s.Lost.any():
		names, err := sortedTagNames(ctx, w.Counters)
		if err != nil {
			return err
		}
		next, found := slices.BinarySearch(names, s.Skipped)
		if found {
			next++
		}
		page := names[next:min(next+tagsPerPage, len(names))]
		jumps, err := skipper{w.Store, w.Counters, s, Margin}.skip(s.guarding(ctx), page, w.timeSlice())
		if len(jumps) > 0 && next+len(jumps) < len(names) {
			s.Skipped = page[len(jumps)-1]
			return errors.Join(err, w.change(ctx, s))
		} else if err != nil {
			return err
		}
	}
	w.peers.untidy = true
	return w.change(ctx, s.lifted())
}

func (w *Watch) change(ctx context.Context, s State) error {
	s, err := s.write(ctx, w.Store)
	if err != nil {
		w.keyIsCurrent = false // it may have landed
		return err
	}
	w.observe(s)
	return nil
}
