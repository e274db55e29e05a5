package cluster

import (
	"context"
	"errors"
	"math"

	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/pkg/segment"
)

// forWatch returns a store as its watch is to see it.
func (s *Stores) forWatch(opened store) store {
	if opened == s.zooKeeper {
		return withoutMovedCounters{opened}
	}
	return opened
}

// withoutMovedCounters is a ZooKeeper whose counters may have been moved to a database. A node's note
// still has them as this store's, so it shows each as used up here. Were one missing, the node would
// take that for a loss.
type withoutMovedCounters struct{ store }

func (z withoutMovedCounters) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	err := z.store.UpdateTag(ctx, name, update)
	if !errors.Is(err, segment.ErrUnknownTag) {
		return err
	}
	if moved, pinErr := placement.HasLeftCounters(ctx, z); pinErr != nil {
		return pinErr
	} else if !moved {
		return err
	}
	next, updateErr := update(segment.Tag{Name: name, Next: math.MaxInt64, Step: 1, Delta: 1})
	if updateErr != nil || next != math.MaxInt64 {
		return err
	}
	return nil
}
