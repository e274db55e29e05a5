package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// gated is a store's counters and code spaces behind its fence. It does not embed the store, so
// that no method can get round the fence by being forgotten here.
type gated struct {
	store store
	gate  fence.Gate
	// watch is the gate of a node, and nil for a command.
	watch *fence.Watch
}

// explainFence gives a refusal by the fence its code.
func explainFence(err error) error {
	if fenced, ok := errors.AsType[*fence.FencedError](err); ok {
		return &coordinator.UnavailableError{Code: coordinator.CodeStoreFenced, Message: fenced.Message, RetryAfter: time.Second}
	}
	return err
}

func (g gated) write(ctx context.Context, need fence.Need, write func(context.Context) error) error {
	return explainFence(g.gate.Do(ctx, need, write))
}

func (g gated) readable(ctx context.Context) error { return explainFence(g.gate.Readable(ctx)) }

func (g gated) home() numbering.Home { return numbering.Home{Store: g.store, Gate: g.gate} }

// locator finds the store of a catalog that [Stores.arrange] has returned.
func locator(catalog placement.Catalog) numbering.Locate {
	return func(ctx context.Context, pin bool) (numbering.Home, error) {
		found, err := placement.StoreOf(ctx, catalog, pin)
		if err != nil {
			return numbering.Home{}, err
		}
		return found.(interface{ home() numbering.Home }).home(), nil
	}
}

func (g gated) Address() string { return g.store.Address() }

func (g gated) Pin(ctx context.Context, key, value string) (string, error) {
	return g.store.Pin(ctx, key, value)
}

func (g gated) CreateTag(ctx context.Context, tag segment.Tag) error {
	return g.write(ctx, fence.NeedGrant, func(ctx context.Context) error {
		if !strings.HasPrefix(tag.Name, shortcode.CounterPrefix) && tag.Validate() == nil {
			if err := g.home().CheckFree(ctx, tag.Name); err != nil {
				return err
			}
		}
		return g.store.CreateTag(ctx, tag)
	})
}

func (g gated) TagNames(ctx context.Context) ([]string, error) {
	if err := g.readable(ctx); err != nil {
		return nil, err
	}
	return g.store.TagNames(ctx)
}

func (g gated) FindTags(ctx context.Context, names []string, anyCase bool) ([]segment.Tag, error) {
	if err := g.readable(ctx); err != nil {
		return nil, err
	}
	return g.store.FindTags(ctx, names, anyCase)
}

func (g gated) SpaceNames(ctx context.Context) ([]string, error) {
	if err := g.readable(ctx); err != nil {
		return nil, err
	}
	return g.store.Base().(base.Lister).SpaceNames(ctx)
}

func (g gated) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	if g.watch != nil {
		return explainFence(g.watch.UpdateTag(ctx, name, update))
	}
	// A command only reads or advances a counter, which is safe behind a fence too.
	return g.write(ctx, fence.NeedWrite, func(ctx context.Context) error { return g.store.UpdateTag(ctx, name, update) })
}

func (g gated) CreateSpace(ctx context.Context, name string, definition []byte) error {
	return g.write(ctx, fence.NeedGrant, func(ctx context.Context) error { return g.store.CreateSpace(ctx, name, definition) })
}

func (g gated) SpaceDefinition(ctx context.Context, name string) ([]byte, error) {
	if err := g.readable(ctx); err != nil {
		return nil, err
	}
	definition, err := g.store.SpaceDefinition(ctx, name)
	if err == nil && g.watch != nil {
		err = g.watch.Remember(spaceFact+name, definition)
	}
	return definition, err
}

// gatedDatabase adds stored codes and idempotency keys, which only a node uses.
type gatedDatabase struct {
	gated
	db database
}

// PutCodes needs no open store, as its numbers were reserved already.
func (g gatedDatabase) PutCodes(ctx context.Context, space string, numbers []int64, value []byte, ttl time.Duration) error {
	return g.write(ctx, fence.NeedWrite, func(ctx context.Context) error { return g.db.PutCodes(ctx, space, numbers, value, ttl) })
}

func (g gatedDatabase) ReuseCodes(ctx context.Context, space string, count int, cooldown time.Duration, value []byte, ttl time.Duration) ([]int64, error) {
	var numbers []int64
	err := g.watch.DoAndRemember(ctx, reuseFact+space, func(ctx context.Context) (fact []byte, err error) {
		if numbers, err = g.db.ReuseCodes(ctx, space, count, cooldown, value, ttl); err != nil {
			return nil, err
		}
		return encodeReuse(numbers, ttl), nil
	})
	if err != nil {
		return nil, explainFence(err)
	}
	return numbers, nil
}

func (g gatedDatabase) CodeValue(ctx context.Context, space string, number int64) ([]byte, error) {
	if err := g.readable(ctx); err != nil {
		return nil, err
	}
	return g.db.CodeValue(ctx, space, number)
}

func (g gatedDatabase) RevokeCode(ctx context.Context, space string, number int64) error {
	return g.write(ctx, fence.NeedWrite, func(ctx context.Context) error { return g.db.RevokeCode(ctx, space, number) })
}

func (g gatedDatabase) Claim(ctx context.Context, key once.Key, claim once.Claim) (once.Entry, error) {
	var entry once.Entry
	err := g.write(ctx, fence.NeedGrant, func(ctx context.Context) (err error) {
		entry, err = g.db.Claim(ctx, key, claim)
		return err
	})
	if err != nil {
		return once.Entry{}, err
	}
	return entry, nil
}

func (g gatedDatabase) Finish(ctx context.Context, key once.Key, token string, result []byte, retention time.Duration) error {
	return g.write(ctx, fence.NeedWrite, func(ctx context.Context) error { return g.db.Finish(ctx, key, token, result, retention) })
}

func (g gatedDatabase) Abandon(ctx context.Context, key once.Key, token string) error {
	return g.write(ctx, fence.NeedWrite, func(ctx context.Context) error { return g.db.Abandon(ctx, key, token) })
}

func (g gatedDatabase) IsFinished(ctx context.Context, key once.Key) (bool, error) {
	if err := g.readable(ctx); err != nil {
		return false, err
	}
	return g.db.IsFinished(ctx, key)
}

func (g gatedDatabase) EachFinished(ctx context.Context, scope string, visit func(name string) error) error {
	if err := g.readable(ctx); err != nil {
		return err
	}
	return g.db.EachFinished(ctx, scope, visit)
}

func (g gatedDatabase) Sweep(ctx context.Context, limit int) (deleted int, err error) {
	err = g.write(ctx, fence.NeedWrite, func(ctx context.Context) (err error) {
		deleted, err = g.db.Sweep(ctx, limit)
		return err
	})
	return deleted, err
}
