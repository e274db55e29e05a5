package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// leafTable is the base of an SQL store, where Leaf may have inserted any row.
type leafTable interface {
	LoadLeafRow(ctx context.Context, tag segment.Tag) error
}

// limitedTags is the base of a store that can hold only so many tags.
type limitedTags interface {
	CheckRoomForTags(names []string) error
}

// checkRoom returns an error unless the store can hold the tags of all the parts.
func checkRoom(store Store, parts ...part) error {
	limited, ok := store.Base().(limitedTags)
	if !ok {
		return nil
	}
	var names []string
	for _, p := range parts {
		names = slices.AppendSeq(names, maps.Keys(p.tags))
	}
	if err := limited.CheckRoomForTags(names); err != nil {
		return fmt.Errorf("%s cannot hold %d tags: %w", store.Address(), len(names), err)
	}
	return nil
}

// writeCatalog creates the spaces, the tags and the records, and raises a tag that exists. They go in
// that order, since a space is served as soon as it has its tag, and a definition as soon as it is there.
func writeCatalog(ctx context.Context, want part, store Store, write writer) error {
	for _, name := range slices.Sorted(maps.Keys(want.spaces)) {
		if err := write(ctx, func(ctx context.Context) error { return writeSpace(ctx, store, name, want.spaces[name]) }); err != nil {
			return fmt.Errorf("code space %s: %w", name, err)
		}
	}
	err := eachTag(ctx, slices.Sorted(maps.Keys(want.tags)), func(ctx context.Context, name string) error {
		return write(ctx, func(ctx context.Context) error { return writeTag(ctx, store, want.tags[name]) })
	})
	if err != nil || len(want.records) == 0 {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(want.records)) {
		if err := write(ctx, func(ctx context.Context) error { return numbering.Load(ctx, store.Base(), key, want.records[key]) }); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return write(ctx, func(ctx context.Context) error { return numbering.Announce(ctx, store.Base()) })
}

// eachTag makes a call for each name, many at once so that they share trips to the store.
func eachTag(ctx context.Context, names []string, call func(ctx context.Context, name string) error) error {
	const atOnce = 100
	calls, running := errgroup.WithContext(ctx)
	calls.SetLimit(atOnce)
	for i := 0; i < len(names) && running.Err() == nil; i++ {
		calls.Go(func() error {
			if err := call(running, names[i]); err != nil {
				return fmt.Errorf("tag %q: %w", names[i], err)
			}
			return nil
		})
	}
	return cmp.Or(calls.Wait(), ctx.Err())
}

func writeSpace(ctx context.Context, store Store, name string, definition []byte) error {
	if err := store.CreateSpace(ctx, name, definition); !errors.Is(err, shortcode.ErrSpaceExists) {
		return err
	}
	found, err := store.SpaceDefinition(ctx, name)
	if err == nil && !bytes.Equal(found, definition) {
		return errors.New("it has been created anew meanwhile, with another key")
	}
	return err
}

func writeTag(ctx context.Context, store Store, tag segment.Tag) error {
	if table, ok := store.Base().(leafTable); ok && tag.Validate() != nil {
		if err := table.LoadLeafRow(ctx, tag); err != nil {
			return err
		}
	} else if err := store.CreateTag(ctx, tag); !errors.Is(err, segment.ErrTagExists) {
		return err
	}
	var step int64
	err := store.UpdateTag(ctx, tag.Name, func(found segment.Tag) (int64, error) {
		step = found.Step
		return max(found.Next, tag.Next), nil
	})
	if err != nil || step == tag.Step || tag.Validate() != nil {
		return err
	}
	return store.Base().(base.Stepper).SetStep(ctx, tag.Name, tag.Step) // it was changed after an earlier copy
}
