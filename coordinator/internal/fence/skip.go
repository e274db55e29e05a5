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
}

func lostKey(s State, tag string) string { return fmt.Sprintf("%s%d/%s", lostPrefix, s.First, tag) }

// recordLoss must come before a counter is raised. The first holder to find it behind decides.
func recordLoss(ctx context.Context, store base.Store, s State, tag string, kept int64) error {
	_, err := store.Swap(ctx, lostKey(s, tag), 0, encode(lostValues{format, kept}))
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

// skip works out the jumps of a page of counters, and makes them if apply is set. After an error it
// returns those that it has made.
func skip(ctx context.Context, store base.Store, counters segment.Source, s State, names []string, gap Gap, apply bool) (jumps []Jump, _ error) {
	kept, err := readKept(ctx, store, s, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		jump := Jump{Tag: segment.Tag{Name: name}}
		err := counters.UpdateTag(ctx, name, func(tag segment.Tag) (int64, error) {
			delta := max(tag.Delta, 1) // a row of Leaf's may hold anything
			jump = Jump{Tag: tag}
			if from, ok := kept[name]; ok {
				jump.Missing = max(tag.Next-from, 0) / delta
			}
			room := (math.MaxInt64 - max(tag.Next, 0)) / delta
			if jump.To = tag.Next + min(max(gap(tag, jump.Missing), 0), room)*delta; apply {
				return jump.To, nil
			}
			return tag.Next, nil
		})
		if errors.Is(err, base.ErrIncompatible) || errors.Is(err, segment.ErrUnknownTag) {
			jump.Damage = err
		} else if err != nil {
			return jumps, err
		}
		jumps = append(jumps, jump)
	}
	return jumps, nil
}

// readKept returns where each counter that was found behind had stood.
func readKept(ctx context.Context, store base.Store, s State, names []string) (map[string]int64, error) {
	// Holders reserve only from tags with valid names, and no others fit in a key.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return segment.CheckName(name) != nil })
	if s.Phase == Open || len(names) == 0 {
		return nil, nil
	}
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = lostKey(s, name)
	}
	reading, err := store.Get(ctx, keys...)
	kept := map[string]int64{}
	for i, item := range reading.Items {
		var lost lostValues
		if item.Version == 0 {
			continue
		}
		if json.Unmarshal(item.Value, &lost) != nil || lost.Format != format {
			return nil, unreadable(item)
		}
		kept[names[i]] = lost.Kept
	}
	return kept, err
}
