package fence

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
)

var errFencedAgain = remedy.Attach(errors.New("the store was fenced anew meanwhile; see its status, and run this again"), remedy.InspectStore)

// recoveryReason is that of a fence which only an operator saw a need for. Stores hold this text, so it
// must not change.
const recoveryReason = "an operator ran firn store recover"

// HasWitness reports whether some holder can tell how much the store has lost. Holders that noticed
// nothing until an operator fenced the store cannot, although they sign.
func (r Report) HasWitness() bool {
	return len(r.Witnesses) > 0 && (r.Fence.Reason != recoveryReason || !r.LostFrom.IsZero())
}

// KeptUntil returns the time up to which the store's history is whole, or zero if that is not known:
// after a restore that nothing noticed, nodes have gone on checking in.
func (r Report) KeptUntil() time.Time {
	if !r.LostFrom.IsZero() || r.Fence.Reason == recoveryReason {
		return r.LostFrom
	}
	return timeOf(r.Fence.HistoryEndMs)
}

// Plan returns the jumps that Recover would make if no further holder signed. It writes nothing.
func (o *Operator) Plan(ctx context.Context, s State, gap Gap) (jumps []Jump, _ error) {
	names, err := sortedTagNames(ctx, o.Counters)
	if err != nil {
		return nil, err
	}
	for page := range slices.Chunk(names, tagsPerPage) {
		planned, err := skipper{o.Store, o.Counters, s, gap}.plan(ctx, page)
		if err != nil {
			return nil, err
		}
		jumps = append(jumps, planned...)
	}
	return jumps, nil
}

// Hold fences the store until Recover lifts it, and gives holders the grace to reclaim. A store
// that was open may have been restored unnoticed, so holders also drop their buffers.
func (o *Operator) Hold(ctx context.Context, grace time.Duration) (Report, error) {
	held, err := o.change(ctx, func(s *State, holders []holder) (bool, error) {
		if s.Phase == Moved {
			return false, fencedError(o.Address, *s, tally{})
		}
		if s.Phase == Open {
			a := o.alarm(recoveryReason)
			a.late = true
			*s = s.raised(a, holders)
		}
		s.ForOperator = true
		return true, nil
	})
	if err != nil {
		return Report{}, err
	}
	return o.await(ctx, held, grace, func(r Report) bool { return !r.Fence.WorkersFenced })
}

// await returns the report once it meets the condition, or the time has passed.
func (o *Operator) await(ctx context.Context, s State, longest time.Duration, done func(Report) bool) (Report, error) {
	for end := o.Clock.Elapsed() + longest; ; o.Clock.Sleep(min(longest/10, shortestPeriod/2)) {
		over := o.Clock.Elapsed() >= end
		report, err := o.Inspect(ctx)
		switch {
		case err != nil:
			return Report{}, err
		case report.Fence.Generation != s.Generation:
			return Report{}, errFencedAgain
		case over || done(report):
			return report, nil
		}
	}
}

// Recover follows Hold. It moves every counter on by the gap, tells moved of each, and lifts the
// fence. The first holder to see that sets the workers aside, if none has yet.
func (o *Operator) Recover(ctx context.Context, held State, gap Gap, moved func(Jump)) error {
	names, err := sortedTagNames(ctx, o.Counters)
	if err != nil {
		return err
	}
	sameFence := func(s *State) error {
		if s.Generation != held.Generation || !s.ForOperator {
			return errFencedAgain
		}
		return nil
	}
	for races := 0; len(names) > 0; {
		s, err := o.change(ctx, func(s *State, _ []holder) (bool, error) { return false, sameFence(s) })
		if err != nil {
			return err
		}
		page := names[:min(tagsPerPage, len(names))]
		jumps, err := skipper{o.Store, o.Counters, s, gap}.skip(s.guarding(ctx), page, func() bool { return true })
		for _, jump := range jumps {
			moved(jump)
		}
		if names = names[len(jumps):]; lostRace(err) && races < maxRaces {
			races++
		} else if err != nil {
			return err
		}
	}
	s, err := o.change(ctx, func(s *State, holders []holder) (bool, error) {
		err := sameFence(s)
		s.Lost = tallyOf(*s, holders).lost
		*s = s.lifted()
		return true, err
	})
	if err != nil {
		return err
	}
	for done, err := false, error(nil); !done && err == nil; { // the next fence's lifter deletes any that stay
		done, err = deleteLostKeys(s.guarding(ctx), o.Store)
	}
	return nil
}
