package coordinator

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

// simTables is what a simStore holds beside the worker records.
type simTables struct {
	items map[string]base.Item
	tags  map[string]segment.Tag
}

func newSimTables() simTables {
	return simTables{map[string]base.Item{}, map[string]segment.Tag{
		"plain":  {Name: "plain", Next: 1, Step: 3, Delta: 1},
		"strict": {Name: "strict", Next: 1, Step: 4, Delta: 1, Strict: true},
	}}
}

func (t simTables) clone() simTables { return simTables{maps.Clone(t.items), maps.Clone(t.tags)} }

func (s *simStore) checkGuard(ctx context.Context) error {
	g, guarded := base.GuardOf(ctx)
	if guarded && (g.Incarnation != s.incarnation ||
		g.Key != "" && !bytes.Equal(s.items[g.Key].Value, g.Value) ||
		g.OwnKey != "" && s.items[g.OwnKey].Version < max(g.OwnVersion, 1)) {
		return base.ErrGuard
	}
	return nil
}

// simTable is a process's connection to the key-value table and the counters.
type simTable struct{ c *simClient }

func (t simTable) fate() fate {
	if t.c.process.muted {
		return fate{lost: true}
	}
	return t.c.randomFate()
}

func (simTable) Local() bool { return false }

func (simTable) Describe(context.Context) (base.Description, error) { return base.Description{}, nil }

func (t simTable) Get(ctx context.Context, keys ...string) (reading base.Reading, err error) {
	var found base.Reading
	err = t.c.call(ctx, t.fate(), false, func() error {
		found.Incarnation = t.c.store.incarnation
		for _, key := range keys {
			item := t.c.store.items[key]
			item.Key = key
			found.Items = append(found.Items, item)
		}
		return nil
	})
	if err != nil {
		return reading, err
	}
	return found, nil
}

func (t simTable) Scan(ctx context.Context, prefix, after string, limit int) (items []base.Item, err error) {
	err = t.c.call(ctx, t.fate(), false, func() error {
		for _, key := range slices.Sorted(maps.Keys(t.c.store.items)) {
			if strings.HasPrefix(key, prefix) && key > after && len(items) < limit {
				items = append(items, t.c.store.items[key])
			}
		}
		return nil
	})
	return items, err
}

func (t simTable) Swap(ctx context.Context, key string, version int64, value []byte) (item base.Item, err error) {
	p, store := t.c.process, t.c.store
	var written int
	err = t.c.call(ctx, t.fate(), true, func() error {
		if store.items[key].Version != version {
			return base.ErrChanged
		}
		item = base.Item{Key: key, Value: value, Version: version + 1, WrittenMs: p.world.trueMs() + store.offsetMs}
		store.items[key] = item
		if p.world.trace != nil && !bytes.Contains(value, []byte(`"admitted":true,"period"`)) {
			p.world.logf("%s: writes %s %s", p, key, value)
		}
		written = store.audit.wroteItem(p, store, item)
		return nil
	})
	if err == nil && key == p.holder {
		p.lastCheckIn, p.ownVersion = written, item.Version
	}
	return item, err
}

func (t simTable) Delete(ctx context.Context, key string, version int64) error {
	return t.c.call(ctx, t.fate(), true, func() error {
		if t.c.store.items[key].Version != version {
			return base.ErrChanged
		}
		delete(t.c.store.items, key)
		return nil
	})
}

func (t simTable) CreateTag(ctx context.Context, tag segment.Tag) error {
	return t.c.call(ctx, t.c.randomFate(), true, func() error {
		if _, exists := t.c.store.tags[tag.Name]; exists {
			return segment.ErrTagExists
		}
		t.c.store.tags[tag.Name] = tag
		return nil
	})
}

func (t simTable) TagNames(ctx context.Context) (names []string, err error) {
	err = t.c.call(ctx, t.c.randomFate(), false, func() error {
		names = slices.Sorted(maps.Keys(t.c.store.tags))
		return nil
	})
	return names, err
}

// UpdateTag calls update when the call reaches the store, unless the caller has given up by then.
func (t simTable) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	p, store, returned := t.c.process, t.c.store, false
	if p.beforeTag != nil {
		if err := p.beforeTag(p, name); err != nil {
			return err
		}
	}
	err := t.c.call(ctx, t.c.randomFate(), true, func() error {
		tag, exists := store.tags[name]
		if !exists || returned {
			return segment.ErrUnknownTag
		}
		next, err := update(tag)
		if err != nil || next == tag.Next {
			return err
		}
		p.world.logf("%s: moves %s from %d to %d", p, name, tag.Next, next)
		tag.Next, store.highest = next, max(store.highest, next)
		store.tags[name] = tag
		store.audit.wrote(ctx, p, grantValues)
		return nil
	})
	if returned = true; p.slowReserve > 0 && p.running != p.keeper {
		p.Sleep(p.slowReserve)
	}
	return err
}
