package numbering

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// commandSlack stands in for the nodes' limit on their clocks, which a command does not know.
const commandSlack = 24 * time.Hour

// CheckCanHold refuses a keyed tag unless the home is a database.
func (h Home) CheckCanHold(d serial.Definition) error {
	if _, err := h.books(); d.Keyed {
		return err
	}
	return nil
}

// Create stores a new definition, with a secret of its own.
func (h Home) Create(ctx context.Context, d serial.Definition) error {
	if err := cmp.Or(d.Validate(), h.CheckCanHold(d)); err != nil {
		return err
	}
	d.Retired, d.Secret = false, make([]byte, serial.SecretBytes)
	_, _ = rand.Read(d.Secret) // it cannot fail
	state := h.Store.Base()
	return h.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		if err := h.CheckFree(ctx, d.Name); errors.Is(err, segment.ErrTagExists) {
			return cmp.Or(Announce(ctx, state), err) // an earlier call may have been cut short before that
		} else if err != nil {
			return err
		}
		if plain, err := h.Store.FindTags(ctx, []string{d.Name}, true); err != nil || len(plain) > 0 {
			return cmp.Or(err, segment.ErrTagExists)
		}
		if all, err := Records(ctx, state, DefinitionPrefix); err != nil {
			return err
		} else if len(all) >= maxDefinitions {
			return fmt.Errorf("%w tag: the store has %d tags of business numbers, which is the most; let one keyed tag serve many tenants", segment.ErrInvalid, len(all))
		}
		if err := createRoot(ctx, h.Store, d); err != nil {
			return err
		}
		if _, err := state.Swap(ctx, definitionKey(d.Name), 0, encodeDefinition(d)); errors.Is(err, base.ErrChanged) {
			return segment.ErrTagExists
		} else if err != nil {
			return err
		}
		return base.AfterWrite(Announce(ctx, state))
	})
}

// CheckFree returns an error that wraps [segment.ErrTagExists] if a definition or a retired counter has
// the name, in any case.
func (h Home) CheckFree(ctx context.Context, name string) error {
	items, err := get(ctx, h.Store.Base(), definitionKey(name), retiredKey(name))
	if err != nil {
		return err
	}
	if d, _, _ := DecodeDefinition(items[0]); d.Retired || items[1].Version != 0 {
		return fmt.Errorf("%w; it is retired, and a new one would repeat its values, so choose another name", segment.ErrTagExists)
	} else if items[0].Version != 0 {
		return segment.ErrTagExists
	}
	return nil
}

// find returns [segment.ErrUnknownTag] unless a definition has the very name.
func (h Home) find(ctx context.Context, name string) (series, error) {
	if err := cmp.Or(segment.CheckName(name), h.Gate.Readable(ctx)); err != nil {
		return series{}, err
	}
	items, err := get(ctx, h.Store.Base(), definitionKey(name))
	if err != nil || items[0].Version == 0 {
		return series{}, cmp.Or(err, segment.ErrUnknownTag)
	}
	d, printer, err := DecodeDefinition(items[0])
	if err == nil && d.Name != name {
		return series{}, segment.ErrUnknownTag
	}
	return series{d, printer, commandSlack}, err
}

// findUnretired is find, but refuses a retired tag of any kind.
func (h Home) findUnretired(ctx context.Context, name string) (series, error) {
	s, err := h.find(ctx, name)
	if errors.Is(err, segment.ErrUnknownTag) {
		items, readErr := get(ctx, h.Store.Base(), retiredKey(name))
		if readErr != nil {
			return s, readErr
		}
		stone, _ := decode[tombstone](items[0]) // it has no name if there is none
		s.Retired = stone.Name == name
	}
	if s.Retired {
		return s, retired(name)
	}
	return s, err
}

func (h Home) edit(ctx context.Context, name string, edit func(*serial.Definition)) error {
	return rewrite(ctx, h.Store.Base(), definitionKey(name), func(item base.Item) ([]byte, error) {
		d, _, err := DecodeDefinition(item)
		edit(&d)
		return encodeDefinition(d), err
	})
}

// Retire ends a tag of any kind for good. It may be repeated.
func (h Home) Retire(ctx context.Context, name string) error {
	_, err := h.find(ctx, name)
	isPlain, state := errors.Is(err, segment.ErrUnknownTag), h.Store.Base()
	if err != nil && !isPlain {
		return err
	}
	return h.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		if !isPlain {
			if err := h.edit(ctx, name, func(d *serial.Definition) { d.Retired = true }); err != nil {
				return err
			}
			return Announce(ctx, state)
		}
		tag, err := segment.Read(ctx, h.Store, name)
		if err != nil {
			return err
		}
		_, err = state.Swap(ctx, retiredKey(name), 0, encode(tombstone{versioned{format}, name, tag.Next}))
		if err != nil && !errors.Is(err, base.ErrChanged) {
			return err
		}
		if err := segment.Advance(ctx, h.Store, name, math.MaxInt64); err != nil {
			return err
		}
		return Announce(ctx, state, name)
	})
}

// SetStep changes the step of a tag of any kind, from each node's next fetch on.
func (h Home) SetStep(ctx context.Context, name string, step int64) error {
	if err := (segment.Tag{Name: name, Step: step, Delta: 1}).Validate(); err != nil {
		return err
	}
	s, err := h.findUnretired(ctx, name)
	isPlain, stepper := errors.Is(err, segment.ErrUnknownTag), h.Store.Base().(base.Stepper)
	if err != nil && !isPlain {
		return err
	}
	return h.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		if isPlain {
			return stepper.SetStep(ctx, name, step)
		}
		if err := h.edit(ctx, name, func(d *serial.Definition) { d.Step = step }); err != nil {
			return err
		}
		if err := stepper.SetStep(ctx, RootName(name), step); err != nil {
			return s.explainRoot(err)
		}
		err := stepper.SetStep(ctx, periodName(name, s.printer.Period(s.printer.Date(time.Now()))), step)
		if err != nil && !errors.Is(err, segment.ErrUnknownTag) {
			return err
		}
		return Announce(ctx, h.Store.Base())
	})
}

// Advance makes sure that the present period, of the key if the tag is keyed, draws no more numbers
// below to. It returns that period.
func (h Home) Advance(ctx context.Context, name, key string, to int64) (serial.Date, error) {
	s, err := h.findUnretired(ctx, name)
	if err != nil {
		return 0, err
	}
	now, limit := time.Now(), min(s.printer.End(), serial.MaxNumber)
	period, d := s.printer.Period(s.printer.Date(now)), draw{Request: serial.Request{Key: key, Count: 1}, advanceTo: to}
	switch err := s.Check(d.Request); {
	case err != nil:
		return 0, err
	case to < 1 || to > limit:
		return 0, fmt.Errorf("%w target %d: want 1 to %d", segment.ErrInvalid, to, limit)
	case s.Keyed:
		err = s.drawAll(ctx, h, now, now.UnixMilli(), []*draw{&d})
		return period, cmp.Or(err, d.err)
	}
	if err := s.openPeriod(ctx, h, period); err != nil {
		return 0, err
	}
	return period, h.Gate.Do(ctx, fence.NeedWrite, func(ctx context.Context) error { return segment.Advance(ctx, h.Store, periodName(name, period), to) })
}
