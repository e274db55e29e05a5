package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

const (
	// The pace is that at which package once sweeps idempotency keys.
	sweepInterval   = time.Minute
	sweepBatchCodes = 500
	sweepPause      = 20 * time.Millisecond
	sweepTimeout    = 10 * time.Second

	// valueGrace is how long an expired code keeps its value. A clock that steps back, or a failover to
	// a server whose clock is behind, revives the codes that have just expired.
	valueGrace = 5 * time.Minute

	// bookmarkPrefix is followed by a space's name, in the database's state table.
	bookmarkPrefix = "swept/"
	bookmarkFormat = 1
)

// bookmark says up to which end a space's codes are swept. All nodes share it, so that neither a
// peer nor a restart goes through those codes again.
type bookmark struct {
	Format  int   `json:"format"`
	UntilMs int64 `json:"untilMs"`
}

// codeSweeper drops the values of stored codes that have expired.
type codeSweeper struct {
	// catalogs are all the stores, as ZooKeeper may hold the spaces whose codes are in the database.
	catalogs []store
	database base.Store
	gate     fence.Gate
}

// codeSweeper is for a node with a database, which is the last of its stores.
func (n *Node) codeSweeper() codeSweeper {
	last := len(n.stores) - 1
	return codeSweeper{n.stores, n.stores[last].Base(), n.watches[last]}
}

// run sweeps until the context ends.
func (s codeSweeper) run(ctx context.Context, log zerolog.Logger) {
	log = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	for sleep(ctx, sweepInterval) {
		err := s.sweep(ctx)
		// The watch reports a fence, and a database that has no state table.
		if _, fenced := errors.AsType[*fence.FencedError](err); err != nil && !fenced && !errors.Is(err, base.ErrNoTable) && ctx.Err() == nil {
			log.Warn().Err(err).Msg("cannot drop the values of expired codes just now")
		}
	}
}

// sweep gives the spaces a batch each in turn, until none has more. It returns the first failure,
// which holds up no other space.
func (s codeSweeper) sweep(ctx context.Context) (failure error) {
	spaces, err := s.spaces(ctx)
	if err != nil {
		return err
	}
	for len(spaces) > 0 && sleep(ctx, sweepPause) {
		more, err := s.sweepBatch(ctx, spaces[0])
		if failure == nil {
			failure = err
		}
		if more && err == nil {
			spaces = append(spaces, spaces[0])
		}
		spaces = spaces[1:]
	}
	return failure
}

func (s codeSweeper) spaces(ctx context.Context) (spaces []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	for _, catalog := range s.catalogs {
		names, err := catalog.Base().(base.Lister).SpaceNames(ctx)
		if err != nil {
			return nil, err
		}
		spaces = append(spaces, names...)
	}
	// A stray name in a store may be no valid key.
	return slices.DeleteFunc(spaces, func(name string) bool { return base.CheckKeys(bookmarkPrefix+name) != nil }), nil
}

// sweepBatch asks for as much as a grant does, so that nothing is dropped from a store that is
// fenced, being filled or moved.
func (s codeSweeper) sweepBatch(ctx context.Context, space string) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	err = s.gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		reading, err := s.database.Get(ctx, bookmarkPrefix+space)
		if err != nil {
			return err
		}
		item, before := reading.Items[0], bookmark{}
		if item.Version != 0 && (json.Unmarshal(item.Value, &before) != nil || before.Format != bookmarkFormat) {
			return fmt.Errorf("%w: the key %s is not valid in format %d; upgrade firn", base.ErrIncompatible, item.Key, bookmarkFormat)
		}
		after := bookmark{Format: bookmarkFormat}
		after.UntilMs, more, err = s.database.(base.Rows).DropValues(ctx, space, before.UntilMs, valueGrace, sweepBatchCodes)
		if err != nil || after.UntilMs == before.UntilMs {
			return err
		}
		data, _ := json.Marshal(after) // numbers cannot fail
		_, err = s.database.Swap(ctx, item.Key, item.Version, data)
		return err
	})
	if errors.Is(err, base.ErrChanged) {
		return false, nil // a peer is sweeping this space, and goes on with it
	}
	return more, err
}

// sleep reports whether the context outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
