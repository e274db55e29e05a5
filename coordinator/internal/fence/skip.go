package fence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	lostPrefix = "lost/"
	// tagsPerPage is how many counters are moved, or keys deleted, in one Step.
	tagsPerPage = 200
	marginSteps = 10
)

// lostValues is the value of the key "lost/<first generation>/<tag>".
type lostValues struct {
	Format int `json:"format"`
	// Kept is where the counter stood before any holder raised it.
	Kept int64 `json:"kept"`
	// From and To are the counter's jump, and are written before it is made. So a jump that is made
	// again does not take the first for values that were missing.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`

	item base.Item
}

func lostKey(s State, tag string) string { return fmt.Sprintf("%s%d/%s", lostPrefix, s.First, tag) }

// recordLoss must come before a counter is raised. The first holder to find it behind decides.
func recordLoss(ctx context.Context, store base.Store, s State, tag string, kept int64) error {
	_, err := store.Swap(ctx, lostKey(s, tag), 0, encode(lostValues{Format: format, Kept: kept}))
	if errors.Is(err, base.ErrChanged) {
		return nil
	}
	return err
}

// deleteLostKeys deletes a page of them.
func deleteLostKeys(ctx context.Context, store base.Store) (done bool, _ error) {
	items, err := store.Scan(ctx, lostPrefix, "", tagsPerPage)
	for i := 0; i < len(items) && err == nil; i++ {
		err = store.Delete(ctx, items[i].Key, items[i].Version)
	}
	return err == nil && len(items) < tagsPerPage, err
}

// Gap says how many values a counter skips, given how many of them holders have found missing.
type Gap func(tag segment.Tag, missing int64) int64

// Margin is the Gap for a holder that came and went unseen: as much again as was missing, and ten
// steps at least.
func Margin(tag segment.Tag, missing int64) int64 { return max(missing, marginSteps*tag.Step) }

// Jump is the move of one counter.
type Jump struct {
	// Tag is the counter before the jump, with all that holders have written back.
	Tag segment.Tag
	// Missing is how many values they wrote back.
	Missing int64
	To      int64
	// Damage, unless nil, is why the counter cannot be read, and so cannot be moved. Tag has only its name.
	Damage error
}

func sortedTagNames(ctx context.Context, counters segment.Source) ([]string, error) {
	names, err := counters.TagNames(ctx)
	slices.Sort(names)
	return names, err
}

// skipper moves the counters of a fenced store on by a gap.
type skipper struct {
	store    base.Store
	counters segment.Source
	state    State
	gap      Gap
}

// plan returns the jumps of a page of counters, and writes nothing.
func (k skipper) plan(ctx context.Context, names []string) ([]Jump, error) {
	var tags []segment.Tag
	if finder, ok := k.counters.(segment.Finder); ok {
		var err error
		if tags, err = finder.FindTags(ctx, names, false); err != nil {
			return nil, err
		}
	}
	return k.each(ctx, names, func() bool { return true }, func(ctx context.Context, name string, lost lostValues) (Jump, error) {
		if i := slices.IndexFunc(tags, func(tag segment.Tag) bool { return tag.Name == name }); i >= 0 && tags[i].Validate() == nil {
			return k.jumpOf(tags[i], lost), nil
		}
		return k.planOne(ctx, name, lost)
	})
}

// skip makes the jumps of a page of counters, for as long as more allows. It returns those that it
// has made, also after an error.
func (k skipper) skip(ctx context.Context, names []string, more func() bool) ([]Jump, error) {
	return k.each(ctx, names, more, k.skipOne)
}

func (k skipper) each(ctx context.Context, names []string, more func() bool, one func(context.Context, string, lostValues) (Jump, error)) (jumps []Jump, _ error) {
	lost, err := k.readLost(ctx, names)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(names) && more(); i++ {
		jump, err := one(ctx, names[i], lost[names[i]])
		if errors.Is(err, base.ErrIncompatible) || errors.Is(err, segment.ErrUnknownTag) {
			jump = Jump{Tag: segment.Tag{Name: names[i]}, Damage: err}
		} else if err != nil {
			return jumps, fmt.Errorf("tag %.130q: %w", names[i], err)
		}
		jumps = append(jumps, jump)
	}
	return jumps, nil
}

func (k skipper) jumpOf(tag segment.Tag, lost lostValues) Jump {
	delta, present := max(tag.Delta, 1), tag.Next // a row of Leaf's may hold anything
	if lost.To != 0 && lost.To == tag.Next {
		tag.Next = lost.From
	}
	jump := Jump{Tag: tag}
	if lost.item.Version != 0 {
		jump.Missing = max(tag.Next-lost.Kept, 0) / delta
	}
	room := (math.MaxInt64 - max(tag.Next, 0)) / delta
	jump.To = max(tag.Next+min(max(k.gap(tag, jump.Missing), 0), room)*delta, present)
	return jump
}

func (k skipper) planOne(ctx context.Context, name string, lost lostValues) (Jump, error) {
	tag, err := segment.Read(ctx, k.counters, name)
	if err != nil {
		return Jump{}, err
	}
	return k.jumpOf(tag, lost), nil
}

func (k skipper) skipOne(ctx context.Context, name string, lost lostValues) (jump Jump, err error) {
	if lost.item.Version != 0 {
		if jump, err = k.planOne(ctx, name, lost); err != nil {
			return Jump{}, err
		}
		lost.From, lost.To = jump.Tag.Next, jump.To
		if _, err = k.store.Swap(ctx, lost.item.Key, lost.item.Version, encode(lost)); err != nil {
			return Jump{}, err
		}
	}
	err = k.counters.UpdateTag(ctx, name, func(tag segment.Tag) (int64, error) {
		jump = k.jumpOf(tag, lost)
		return jump.To, nil
	})
	return jump, err
}

// readLost returns, by name, what is recorded of the counters that were found behind.
func (k skipper) readLost(ctx context.Context, names []string) (map[string]lostValues, error) {
	// Holders reserve only from tags with valid names, and no others fit in a key.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return segment.CheckName(name) != nil })
	if k.state.Phase == Open || len(names) == 0 {
		return nil, nil
	}
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = lostKey(k.state, name)
	}
	reading, err := k.store.Get(ctx, keys...)
	found := map[string]lostValues{}
	for i, item := range reading.Items {
		lost := lostValues{item: item}
		if item.Version != 0 && (json.Unmarshal(item.Value, &lost) != nil || lost.Format != format) {
			return nil, unreadable(item)
		}
		found[names[i]] = lost
	}
	return found, err
}
