package zkstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator"
)

// pipelineDepth is how many gets one Read or List keeps in flight.
const pipelineDepth = 64

// Read implements [coordinator.Store]. A znode that is ephemeral, unreadable, oversized or ahead of
// the sequence comes with nil Data.
func (s *Store) Read(ctx context.Context, keys []string) (coordinator.Snapshot, error) {
	return s.snapshot(ctx, func(*session) ([]string, error) { return keys, nil })
}

// List implements [coordinator.Store]. It leaves out znodes whose names do not end in a number.
// Besides those that Read distrusts, znodes that share a number come with nil Data.
func (s *Store) List(ctx context.Context, label string) (coordinator.Snapshot, error) {
	var names []string
	snapshot, err := s.snapshot(ctx, func(conn *session) (_ []string, err error) {
		names, err = conn.children(ctx, s.forever)
		prefix := namePrefix(label)
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return label != "" && !strings.HasPrefix(name, prefix)
		}), err
	})
	counts := countByWorker(names)
	for i, entry := range snapshot.Entries {
		if counts[entry.Worker] > 1 {
			snapshot.Entries[i].Data = nil
		}
	}
	slices.SortFunc(snapshot.Entries, func(a, b coordinator.Entry) int {
		return cmp.Or(cmp.Compare(a.Worker, b.Worker), cmp.Compare(a.Key, b.Key))
	})
	return snapshot, err
}

// snapshot reads the identity, the entries and the parent, in that order and on one session.
func (s *Store) snapshot(ctx context.Context, chooseKeys func(*session) ([]string, error)) (coordinator.Snapshot, error) {
	conn, err := s.caughtUp(ctx)
	if err != nil {
		return coordinator.Snapshot{}, err
	}
	identity, err := conn.get(ctx, s.config)
	if ignore(err, zk.ErrNoNode) != nil {
		return coordinator.Snapshot{}, err
	}
	keys, err := chooseKeys(conn)
	if err != nil {
		return coordinator.Snapshot{}, err
	}
	entries, err := s.fetchAll(ctx, conn, keys)
	if err != nil {
		return coordinator.Snapshot{}, err
	}
	parent, err := conn.stat(ctx, s.forever)
	if err != nil {
		return coordinator.Snapshot{}, err
	}
	next := nextWorker(parent)
	for i, entry := range entries {
		if entry.Worker >= next {
			entries[i].Data = nil
		}
	}
	return coordinator.Snapshot{Identity: identity.data, Entries: entries, Parent: parent.Czxid, NextWorker: next}, nil
}

// fetchAll returns the records that exist, in the order of their keys.
func (s *Store) fetchAll(ctx context.Context, conn *session, keys []string) ([]coordinator.Entry, error) {
	entries := make([]coordinator.Entry, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(pipelineDepth, len(keys)) {
		group.Go(func() (err error) {
			for err == nil {
				i := int(taken.Add(1)) - 1
				if i >= len(keys) {
					break
				}
				entries[i], err = s.fetch(ctx, conn, keys[i])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(entry coordinator.Entry) bool { return entry.Key == "" }), nil
}

// fetch returns the zero Entry if there is no such record.
func (s *Store) fetch(ctx context.Context, conn *session, key string) (coordinator.Entry, error) {
	worker, ok := workerOf(key)
	if !ok {
		return coordinator.Entry{}, nil
	}
	node, err := conn.get(ctx, s.recordPath(key))
	if ignore(err, zk.ErrNoAuth) != nil {
		return coordinator.Entry{}, ignore(ignore(err, zk.ErrNoNode), zk.ErrInvalidPath)
	}
	entry := coordinator.Entry{Key: key, Worker: worker, Version: int64(node.stat.Version)}
	if !errors.Is(err, zk.ErrNoAuth) && node.stat.EphemeralOwner == 0 && len(node.data) <= maxRecordBytes {
		entry.Data = node.data
	}
	return entry, nil
}
