package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// leafTable is the base of an SQL store, where Leaf may have inserted any row.
type leafTable interface {
	LoadLeafRow(ctx context.Context, tag segment.Tag) error
}

// writeCatalog creates the spaces and the tags, and raises a tag that exists. The tags come last,
// since a space is served as soon as it has its tag.
func writeCatalog(ctx context.Context, want part, store Store, write writer) error {
	for _, name := range slices.Sorted(maps.Keys(want.spaces)) {
		if err := write(ctx, func(ctx context.Context) error { return writeSpace(ctx, store, name, want.spaces[name]) }); err != nil {
			return fmt.Errorf("code space %s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want.tags)) {
		if err := write(ctx, func(ctx context.Context) error { return writeTag(ctx, store, want.tags[name]) }); err != nil {
			return fmt.Errorf("tag %q: %w", name, err)
		}
	}
	return nil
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
	return store.UpdateTag(ctx, tag.Name, func(found segment.Tag) (int64, error) { return max(found.Next, tag.Next), nil })
}
