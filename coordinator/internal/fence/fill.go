package fence

import (
	"cmp"
	"context"
)

// Filling reports whether the store is between BeginFill and FinishFill. Its phase is then Moved, as
// that is the one which grants nothing, and which neither a holder nor a recovery ends.
func (s State) Filling() bool { return s.Phase == Moved && s.BeingFilled }

// BeginFill closes a store to all but the writes that the returned state guards. It fails if the
// state is no longer the one that was seen. It may be repeated, which shuts out the earlier caller.
func (o *Operator) BeginFill(ctx context.Context, seen State, from Heritage, reason string) (State, error) {
	seen.Store = cmp.Or(seen.Store, o.NewID())
	s := seen.inherited(from, o.alarm(reason), true)
	s.Phase, s.BeingFilled = Moved, true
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

// FinishFill gives the store the state of a copy, provided that it has had the state from BeginFill all
// along. If behind is set, the copy is fenced until an operator recovers it; otherwise it is open.
func (o *Operator) FinishFill(ctx context.Context, filling State, from Heritage, reason string, behind bool) error {
	_, err := filling.inherited(from, o.alarm(reason), behind).write(ctx, o.Store)
	return err
}
