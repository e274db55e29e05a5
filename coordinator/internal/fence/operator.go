package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// maxRaces bounds the tries of an operator's write while holders change the state.
const maxRaces = 20

// Operator is a command's access to a store. It is no holder: it is granted nothing to serve, is
// not on the roll and keeps no note. It is safe for concurrent use.
type Operator struct {
	Environment

	mu   sync.Mutex
	last *State // nil until it is read, and after a guard has failed
}

// NewOperator calls nothing.
func NewOperator(store Store) *Operator {
	return &Operator{Environment: environmentOf(store, operatorTimeout)}
}

func (o *Operator) read(ctx context.Context) (State, error) {
	reading, err := o.Store.Get(ctx, stateKey)
	if err != nil {
		return State{}, err
	}
	return parseState(reading.Items[0], reading.Incarnation)
}

// Report is a store's fence, as an operator sees it.
type Report struct {
	Status
	// Fence is the state as a holder would leave it: raised, if the store has been replaced.
	Fence State
	// Witnesses name the holders that knew the store before the fence, and have signed it.
	Witnesses []string
	// Running names the holders on the roll.
	Running []string
}

// Inspect writes nothing. It shows a store that has been replaced as fenced, though no holder has seen it yet.
func (o *Operator) Inspect(ctx context.Context) (Report, error) {
	s, err := o.read(ctx)
	if err != nil {
		return Report{}, err
	}
	holders, err := readHolders(ctx, o.Store)
	if err != nil {
		return Report{}, err
	}
	if s.replaced() {
		s = s.raised(o.alarm("the store's server or data was replaced, and no node has reached it since"), holders)
	}
	var t tally
	if s.Phase != Open {
		t = tallyOf(s, holders)
	}
	report := Report{Status: statusOf(o.Address, s, t), Fence: s, Witnesses: t.witnesses}
	for _, h := range holders {
		if h.onRoll() {
			report.Running = append(report.Running, h.Name)
		}
	}
	slices.Sort(report.Running)
	return report, nil
}

func (o *Operator) alarm(reason string) alarm {
	return alarm{reason: reason, by: "an operator", generation: o.Clock.UnixMilli()}
}

// permit returns a state that allows the write. The first thing to be created in a store records
// the incarnation, so that even a backup from before the first node shows as one when it is restored.
func (o *Operator) permit(ctx context.Context, need Need) (State, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last != nil && !o.last.refuses(need) && (o.last.Exists() || need < NeedGrant) {
		return *o.last, nil
	}
	s, err := o.read(ctx)
	if err == nil && !s.Exists() && need >= NeedGrant {
		s.Store, s.Incarnation = o.NewID(), s.present
		s, err = s.write(ctx, o.Store)
	}
	switch {
	case err != nil:
		return State{}, err
	case s.replaced() && need >= NeedGrant:
		return State{}, &FencedError{Store: o.Address,
			Message: "the store's server or data was replaced and may have lost writes; start the nodes, or see the store's status"}
	case need == NeedPast && s.Phase == Open && s.WorkersFenced:
		return State{}, &FencedError{Store: o.Address, Message: "no node has run since the store was recovered; start the nodes, and wait until they serve"}
	case s.refuses(need):
		holders, err := readHolders(ctx, o.Store)
		if err != nil {
			return State{}, err
		}
		return State{}, fencedError(o.Address, s, tallyOf(s, holders))
	case !s.replaced():
		o.last = &s
	}
	return s, nil
}

// Do implements [Gate].
func (o *Operator) Do(ctx context.Context, need Need, write func(context.Context) error) (err error) {
	for range maxRaces {
		var s State
		if s, err = o.permit(ctx, need); errors.Is(err, base.ErrNoTable) {
			return write(ctx)
		} else if err == nil {
			err = write(s.guarding(ctx))
		}
		if !lostRace(err) {
			return err
		}
		o.mu.Lock()
		o.last = nil
		o.mu.Unlock()
	}
	return fmt.Errorf("the fence of %s keeps changing: %w", o.Address, err)
}

// Readable implements [Gate].
func (o *Operator) Readable(ctx context.Context) error {
	return o.Do(ctx, NeedWrite, func(context.Context) error { return nil })
}

// UpdateBook implements [Gate].
func (o *Operator) UpdateBook(ctx context.Context, books base.Books, tag string, names []string, update base.BookUpdate) error {
	return o.Do(ctx, NeedGrant, func(ctx context.Context) error { return books.UpdateBook(ctx, tag, names, update) })
}

// LastLossMs implements [Gate].
func (o *Operator) LastLossMs() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil {
		return o.Clock.UnixMilli()
	}
	return o.last.LossMs
}

// change applies an edit to the state as it is now, and returns the result. The edit is given a
// state that is raised if the store has been replaced, and returns false to write nothing.
func (o *Operator) change(ctx context.Context, edit func(s *State, holders []holder) (bool, error)) (State, error) {
	for try := 1; ; try++ {
		s, err := o.read(ctx)
		if err != nil {
			return State{}, err
		}
		holders, err := readHolders(ctx, o.Store)
		if err != nil {
			return State{}, err
		}
		if !s.Exists() {
			s.Store, s.Incarnation = o.NewID(), s.present
		} else if s.replaced() {
			s = s.raised(o.alarm("the store's server or data was replaced"), holders)
		}
		if changed, err := edit(&s, holders); err != nil || !changed {
			return s, err
		}
		if s, err = s.write(ctx, o.Store); !lostRace(err) || try == maxRaces {
			return s, err
		}
	}
}
