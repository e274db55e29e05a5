package cluster

import (
	"context"

	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/pkg/serial"
)

// Tags does to a cluster's tags what its Catalog cannot: it has those of business numbers, and it
// changes and retires tags of any kind. Running nodes follow a change within seconds.
type Tags struct{ catalog mindingEmbedded }

// Tags calls no store until it is used.
func (s *Stores) Tags() Tags { return Tags{s.catalog()} }

func (t Tags) at(ctx context.Context, pin bool, call func(numbering.Home) error) error {
	home, err := locator(t.catalog.Catalog)(ctx, pin)
	if err != nil {
		return err
	}
	return explainFence(call(home))
}

// Address names the store that holds the tags, without its secrets.
func (t Tags) Address(ctx context.Context) (address string, err error) {
	err = t.at(ctx, false, func(home numbering.Home) error {
		address = home.Store.Address()
		return nil
	})
	return address, err
}

// CreateSerial stores a tag of business numbers, or returns [segment.ErrTagExists]. A keyed one needs
// the counters to be in a database.
func (t Tags) CreateSerial(ctx context.Context, d serial.Definition) error {
	if err := d.Validate(); err != nil {
		return err
	}
	if err := t.catalog.checkNotLeft(ctx, d.Name); err != nil {
		return err
	}
	// A tag that is refused must not pin the counters to ZooKeeper.
	if err := t.at(ctx, false, func(home numbering.Home) error { return home.CheckCanHold(d) }); err != nil {
		return err
	}
	return t.at(ctx, true, func(home numbering.Home) error { return home.Create(ctx, d) })
}

// Serial is a tag of business numbers, without its secret.
type Serial struct {
	serial.Definition
	// Next is the least number of the present period that no node has reserved, unless the tag is keyed.
	Next int64
}

// Serials returns the tags of business numbers. One that cannot be read gives an error beside the others.
func (t Tags) Serials(ctx context.Context) (all []Serial, err error) {
	err = t.at(ctx, false, func(home numbering.Home) error {
		listed, err := home.List(ctx)
		for _, one := range listed {
			all = append(all, Serial(one))
		}
		return err
	})
	return all, err
}

// AdvanceSerial makes sure that the present period, of the key if the tag is keyed, draws no more
// numbers below to. It returns that period, or [segment.ErrUnknownTag] for a plain counter.
func (t Tags) AdvanceSerial(ctx context.Context, name, key string, to int64) (period serial.Date, err error) {
	err = t.at(ctx, false, func(home numbering.Home) (err error) {
		period, err = home.Advance(ctx, name, key, to)
		return err
	})
	return period, err
}

// EachKey visits the keys of a keyed tag, in bounded memory and in any order. While the tag is in use
// on Redis, it may visit one twice.
func (t Tags) EachKey(ctx context.Context, name string, visit func(serial.Key) error) error {
	return t.at(ctx, false, func(home numbering.Home) error { return home.EachKey(ctx, name, visit) })
}

// EachRef is EachKey for the numbers of the refs that the tag still keeps.
func (t Tags) EachRef(ctx context.Context, name string, visit func(serial.Ref) error) error {
	return t.at(ctx, false, func(home numbering.Home) error { return home.EachRef(ctx, name, visit) })
}

// SetStep changes the step of a tag of any kind.
func (t Tags) SetStep(ctx context.Context, name string, step int64) error {
	return t.at(ctx, false, func(home numbering.Home) error { return home.SetStep(ctx, name, step) })
}

// Retire ends a tag of any kind, and keeps its name from being used again. It may be repeated.
func (t Tags) Retire(ctx context.Context, name string) error {
	return t.at(ctx, false, func(home numbering.Home) error { return home.Retire(ctx, name) })
}

// Retired returns the Next that each plain counter had when it was retired, by name.
func (t Tags) Retired(ctx context.Context) (nexts map[string]int64, err error) {
	err = t.at(ctx, false, func(home numbering.Home) (err error) {
		nexts, err = home.Retired(ctx)
		return err
	})
	return nexts, err
}
