package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// These keys of a store's state table let a command that is run again see how far it had got.
const (
	// receiptPrefix is followed by an export's checksum, or by the ID of the store that is moved.
	receiptPrefix = "copies/"
	successorKey  = "successor"
	// gapNeededKey holds the time of a copy whose counters no node can vouch for. See NeedsGap.
	gapNeededKey = "gap-needed"

	keyFormat = 1
)

// receipt is kept in a store that a copy is written to.
type receipt struct {
	// ID is random, and tells this store from any other that the same copy was begun in.
	ID    string `json:"id"`
	Merge bool   `json:"merge,omitempty"`
}

// successor is kept in a sealed store, from the moment that its copy may be used.
type successor struct {
	// Receipts has the ID of the receipt in each new store.
	Receipts []string `json:"receipts"`
	Address  string   `json:"address"`
	// Done is set when the copy is complete and open.
	Done bool `json:"done,omitempty"`
}

// stored is the value of one of the keys. Its version is 0 if the key does not exist.
type stored[T any] struct {
	Format  int `json:"format"`
	Value   T   `json:"value"`
	version int64
}

func (s stored[T]) exists() bool { return s.version != 0 }

func readKey[T any](ctx context.Context, store Store, key string) (s stored[T], _ error) {
	reading, err := ask(ctx, func(ctx context.Context) (base.Reading, error) { return store.Base().Get(ctx, key) })
	if err != nil {
		return s, fmt.Errorf("cannot read %s: %w", store.Address(), err)
	}
	item := reading.Items[0]
	if s.version = item.Version; s.exists() && (json.Unmarshal(item.Value, &s) != nil || s.Format != keyFormat) {
		return s, fmt.Errorf("%w: the key %s of %s is not valid in format %d; upgrade firn", base.ErrIncompatible, key, store.Address(), keyFormat)
	}
	return s, nil
}

// write stores the value, unless the key has changed since it was read.
func (s *stored[T]) write(ctx context.Context, store Store, key string, value T) error {
	data, _ := json.Marshal(stored[T]{Format: keyFormat, Value: value}) // strings and numbers cannot fail
	item, err := ask(ctx, func(ctx context.Context) (base.Item, error) { return store.Base().Swap(ctx, key, s.version, data) })
	if err == nil {
		s.Value, s.version = value, item.Version
	}
	return err
}

// NeedsGap reports whether the store is fenced for an import that put ZooKeeper and a database into
// one. Nodes noted their counters for the database, so their signatures here say nothing of those.
func NeedsGap(ctx context.Context, store Store, s fence.State) (bool, error) {
	copiedMs, err := readKey[int64](ctx, store, gapNeededKey)
	return copiedMs.exists() && s.Phase != fence.Open && s.HistoryEndMs == copiedMs.Value, err
}

// IsMoved reports whether a move from the store has been completed.
func IsMoved(ctx context.Context, store Store) (bool, error) {
	next, err := readKey[successor](ctx, store, successorKey)
	return next.Value.Done, err
}

// explainRace puts a refusal by a guard into an operator's words.
func explainRace(err error) error {
	if errors.Is(err, base.ErrGuard) || errors.Is(err, base.ErrChanged) {
		return fmt.Errorf("a store failed over, or another process changed its state (%w)", err)
	}
	return err
}
