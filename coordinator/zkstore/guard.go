package zkstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// guardedSession is one call's use of a session on which its guard, if it has one, was found to
// hold. Each write carries checks that the guard's znodes are still as they were read. A session
// never reconnects, so those reads and the write go to one server.
type guardedSession struct {
	*session
	store  *Store
	guard  base.Guard
	checks []any
}

// guarded checks the context's guard on a session.
func (s *Store) guarded(ctx context.Context, conn *session) (*guardedSession, error) {
	guard, _ := base.GuardOf(ctx)
	if guard.Incarnation != "" {
		return nil, fmt.Errorf("%w: it names an incarnation, and ZooKeeper has none", base.ErrGuard)
	}
	g := &guardedSession{session: conn, store: s, guard: guard}
	err := g.readGuard(ctx)
	if errors.Is(err, base.ErrGuard) {
		err = g.confirmGuard(ctx) // the server may only have been behind
	}
	return g, err
}

// confirmGuard checks the guard against every write that was acknowledged before the call.
func (g *guardedSession) confirmGuard(ctx context.Context) error {
	if g.guard.Key == "" && g.guard.OwnKey == "" {
		return nil
	}
	if err := g.barrier(ctx); err != nil {
		return err
	}
	return g.readGuard(ctx)
}

// readGuard checks the guard against what the session's server has, and prepares the checks.
func (g *guardedSession) readGuard(ctx context.Context) error {
	g.checks = nil
	if key := g.guard.Key; key != "" {
		// A znode's version starts again when it is recreated. Creating or deleting an item raises its
		// parent's version, which is read first so that it vouches for the item.
		at := g.store.itemPath(key)
		parent, err := g.stat(ctx, path.Dir(at))
		if err != nil {
			return err
		}
		item, stat, err := g.store.readItem(ctx, g.session, key)
		if err != nil {
			return err
		}
		if item.Version == 0 || !bytes.Equal(item.Value, g.guard.Value) {
			return fmt.Errorf("ZooKeeper at %s: %w: %s has changed", g.server, base.ErrGuard, key)
		}
		g.checks = append(g.checks,
			&zk.CheckVersionRequest{Path: at, Version: stat.Version}, &zk.CheckVersionRequest{Path: path.Dir(at), Version: parent.Version})
	}
	if key := g.guard.OwnKey; key != "" {
		item, _, err := g.store.readItem(ctx, g.session, key)
		if err != nil {
			return err
		}
		if item.Version == 0 || item.Version < g.guard.OwnVersion {
			return fmt.Errorf("ZooKeeper at %s: %w: %s is missing or behind", g.server, base.ErrGuard, key)
		}
		g.checks = append(g.checks, &zk.CheckVersionRequest{Path: g.store.itemPath(key), Version: anyVersion})
	}
	return nil
}

// errCheckFailed means that a transaction was refused for one of the guard's checks.
var errCheckFailed = errors.New("a znode of the guard has changed")

// commit runs a transaction behind the guard's checks, and returns the result of its first operation.
func (g *guardedSession) commit(ctx context.Context, verb, at string, ops ...any) (zk.MultiResponse, error) {
	for range maxRaces {
		all, checks := slices.Concat(g.checks, ops), len(g.checks)
		result, err := request(ctx, g.session, verb, at, func() (zk.MultiResponse, error) {
			results, err := g.conn.Multi(all...)
			failed := slices.IndexFunc(results, func(result zk.MultiResponse) bool { return result.Error != nil })
			switch {
			case failed >= 0 && failed < checks && (errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNoNode)):
				return zk.MultiResponse{}, errCheckFailed
			case err != nil:
				return zk.MultiResponse{}, err
			case len(results) != len(all):
				return zk.MultiResponse{}, errNotZooKeeper
			}
			return results[checks], nil
		})
		if !errors.Is(err, errCheckFailed) {
			return result, err
		}
		// The key may have been rewritten with the same value. The refusal has served as a barrier.
		if err := g.readGuard(ctx); err != nil {
			return zk.MultiResponse{}, err
		}
	}
	return zk.MultiResponse{}, fmt.Errorf("lost %d races in a row with writers of %s", maxRaces, g.store.itemPath(g.guard.Key))
}

// multi is commit for a transaction whose first operation is a set. It returns the Stat that this left.
func (g *guardedSession) multi(ctx context.Context, verb, at string, ops ...any) (zk.Stat, error) {
	result, err := g.commit(ctx, verb, at, ops...)
	if err != nil {
		return zk.Stat{}, err
	}
	if result.Stat == nil {
		return zk.Stat{}, fmt.Errorf("ZooKeeper at %s: %w", g.server, errNotZooKeeper)
	}
	return *result.Stat, nil
}

// set makes one or more writes in one transaction under the guard, and returns its time in Unix ms.
func (g *guardedSession) set(ctx context.Context, writes ...zk.SetDataRequest) (int64, error) {
	ops := make([]any, len(writes))
	for i, write := range writes {
		write.Data = bytes.Clone(write.Data)
		ops[i] = &write
	}
	written, err := g.multi(ctx, "set", writes[0].Path, ops...)
	return written.Mtime, err
}

// create is [session.create] under the guard.
func (g *guardedSession) create(ctx context.Context, at string, data []byte, flags int32) (string, error) {
	if len(g.checks) == 0 {
		return g.session.create(ctx, at, data, flags)
	}
	result, err := g.commit(ctx, "create", at, &zk.CreateRequest{Path: at, Data: bytes.Clone(data), Acl: g.access.aclFor(at), Flags: flags})
	return path.Base(result.String), err
}
