package fence

import (
	"cmp"
	"context"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// noSuccessor is the MovedTo of a store that is being filled with a copy. Its phase is Moved, as
// that is the one phase which grants nothing, and which neither a holder nor a recovery ends.
const noSuccessor = "no other store: an import or a move into this one has not finished"

// Filling reports whether the store is between BeginFill and FinishFill.
func (s State) Filling() bool { return s.Phase == Moved && s.MovedTo == noSuccessor }

// BeginFill closes a store to all but the writes that the returned state guards. It fails if the
// state is no longer the one that was seen. It may be repeated, which shuts out the earlier caller.
func (o *Operator) BeginFill(ctx context.Context, seen State, from Heritage, reason string) (State, error) {
	seen.Store = cmp.Or(seen.Store, o.NewID())
	s := seen.inherited(from, o.alarm(reason), true)
	s.Phase, s.MovedTo = Moved, noSuccessor
	s, err := s.write(ctx, o.Store)
	if err != nil {
		return State{}, err
	}
	// A holder's key vouches for its earlier writes, and the copy may replace those.
	holders, err := readHolders(ctx, o.Store)
	for i := 0; i < len(holders) && err == nil; i++ {
		err = o.Store.Delete(s.guarding(ctx), holders[i].item.Key, holders[i].item.Version)
	}
	return s, err
}

// FinishFill is Inherit, provided that the store has had the state from BeginFill all along.
func (o *Operator) FinishFill(ctx context.Context, filling State, from Heritage, reason string, behind bool) error {
	_, err := filling.inherited(from, o.alarm(reason), behind).write(ctx, o.Store)
	return err
}

// WaitOutFills keeps the holder away from a store that is being filled, so that it serves nothing
// from half a copy, and compares its note with the whole one. It must come before the first Step.
func (w *Watch) WaitOutFills() { w.Store = wholeStore{w.Store, w} }

// wholeStore does not show the state of a store that is being filled.
type wholeStore struct {
	base.Store
	watch *Watch
}

func (s wholeStore) Get(ctx context.Context, keys ...string) (base.Reading, error) {
	reading, err := s.Store.Get(ctx, keys...)
	if err != nil || len(keys) == 0 || keys[0] != stateKey {
		return reading, err
	}
	if state, _ := parseState(reading.Items[0], ""); state.Filling() { // the caller reports one that is unreadable
		err = &FencedError{Store: s.watch.Address,
			Message: "the store is being filled; wait for `firn store import` or `firn store move` to end, or run it again if it was interrupted"}
		s.watch.Refuse(err)
	}
	return reading, err
}
