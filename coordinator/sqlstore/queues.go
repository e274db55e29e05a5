package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/group"
)

const (
	// serverLanes lets one transaction run its statements while another waits for the disk.
	serverLanes = 2
	// sharedPatience bounds a statement that others wait behind, as it may be waiting for one row's lock.
	sharedPatience = 500 * time.Millisecond
)

// queues let the frequent calls share transactions, and so their commits.
type queues struct {
	claims   group.Queue[claimCall]
	finishes group.Queue[finishCall]
	puts     group.Queue[putCall]
	lookUps  group.Queue[lookUpCall]
	updates  group.Queue[updateCall]
}

func (s *Store) openQueues() *Store {
	s.queues, s.creates = new(queues), s.newCreateQueue()
	openQueue(s, &s.queues.claims, ledgerTables, writing, claimAll)
	openQueue(s, &s.queues.finishes, ledgerTables, writing, finishAll)
	openQueue(s, &s.queues.puts, vaultTables, writing, putAll)
	openQueue(s, &s.queues.lookUps, vaultTables, reading, lookUpAll)
	openQueue(s, &s.queues.updates, counterTables, writing, updateAll)
	return s
}

// openQueue has body carry out each trip's calls in one transaction. It may run more than once, and
// may reorder the calls.
func openQueue[T any](s *Store, q *group.Queue[T], needed tables, access access, body func(*transaction, []*T) error) {
	if q.Lanes, q.MaxCalls = serverLanes, maxListed; s.dialect.local {
		q.Lanes = 1
	}
	q.Trip = func(ctx context.Context, calls []*T, alone bool) error {
		var bodyFailed, gaveUp bool // in the last try, which was then not committed
		err := s.transactAttached(ctx, needed, access, func(t *transaction) error {
			if !alone && !s.dialect.local {
				t.patience = sharedPatience
			}
			t.planByKey()
			err := body(t, calls)
			t.patience, bodyFailed, gaveUp = 0, err != nil || t.err != nil, t.gaveUp
			return err
		})
		if err != nil && bodyFailed && (gaveUp || len(calls) > 1) && ctx.Err() == nil && !errors.Is(err, base.ErrGuard) {
			return fmt.Errorf("%w: %w", group.ErrSplit, err)
		}
		return err
	}
}

// sortedRuns sorts calls, and yields those of each scope or space. Rows that are locked in one order cannot deadlock.
func sortedRuns[T any, K cmp.Ordered](calls []*T, keyOf func(*T) (family string, key K)) iter.Seq2[string, []*T] {
	slices.SortStableFunc(calls, func(a, b *T) int {
		familyA, keyA := keyOf(a)
		familyB, keyB := keyOf(b)
		return cmp.Or(cmp.Compare(familyA, familyB), cmp.Compare(keyA, keyB))
	})
	return func(yield func(string, []*T) bool) {
		for start, end := 0, 1; start < len(calls); end++ {
			family, _ := keyOf(calls[start])
			if end < len(calls) {
				if next, _ := keyOf(calls[end]); next == family {
					continue
				}
			}
			if !yield(family, calls[start:end]) {
				return
			}
			start = end
		}
	}
}
