package zkstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// An item's znode holds itemHeader and then the value. Its version is one less than the item's.
const (
	itemFormat = 1
	itemHeader = "1:"
)

// baseStore is a Store as package base sees it.
type baseStore struct{ store *Store }

// Base is for firn's own packages. It is no stable API.
func (s *Store) Base() base.Store { return baseStore{s} }

func (b baseStore) Local() bool { return false }

// Describe can only say what is needed, as ZooKeeper does not show its settings to clients.
func (b baseStore) Describe(ctx context.Context) (base.Description, error) {
	if _, err := b.store.caughtUp(ctx); err != nil {
		return base.Description{}, err
	}
	return base.Description{Settings: []base.Setting{
		{Name: "forceSync", Value: "cannot be read; must be yes, the default"},
		{Name: "dataDir, dataLogDir", Value: "cannot be read; must outlive the server's container"},
	}}, nil
}

// Get reads the keys one after another, so each item is at least as recent as those before it.
func (b baseStore) Get(ctx context.Context, keys ...string) (base.Reading, error) {
	if err := base.CheckKeys(keys...); err != nil {
		return base.Reading{}, err
	}
	conn, err := b.store.current(ctx)
	if err != nil {
		return base.Reading{}, err
	}
	items := make([]base.Item, len(keys))
	for i, key := range keys {
		if items[i], _, err = b.store.readItem(ctx, conn, key); err != nil {
			return base.Reading{}, err
		}
	}
	return base.Reading{Items: items}, nil
}

// readItem returns an item with version 0 if there is no such znode.
func (s *Store) readItem(ctx context.Context, conn *session, key string) (base.Item, zk.Stat, error) {
	node, err := conn.get(ctx, s.itemPath(key))
	if err != nil {
		return base.Item{Key: key}, zk.Stat{}, ignore(err, zk.ErrNoNode)
	}
	value, ok := bytes.CutPrefix(node.data, []byte(itemHeader))
	if !ok {
		return base.Item{}, zk.Stat{}, unreadable(s.itemPath(key), node.data, itemFormat)
	}
	return base.Item{Key: key, Value: value, Version: int64(uint32(node.stat.Version)) + 1, WrittenMs: node.stat.Mtime}, node.stat, nil
}

func (b baseStore) Swap(ctx context.Context, key string, version int64, value []byte) (base.Item, error) {
	if err := base.CheckWrite(key, value); err != nil {
		return base.Item{}, err
	}
	conn, read, err := b.prepareWrite(ctx, key, version)
	if err != nil {
		return base.Item{}, err
	}
	at, data := b.store.itemPath(key), append([]byte(itemHeader), value...)
	var written zk.Stat
	if version == 0 {
		written, err = createItem(ctx, conn, at, data)
	} else {
		written, err = conn.multi(ctx, "set", at, &zk.SetDataRequest{Path: at, Data: data, Version: read.Version})
		if err == nil && written.Czxid != read.Czxid {
			err = fmt.Errorf("znode %s was deleted and made anew during a write, which replaced the new value", at)
		}
	}
	if err != nil {
		return base.Item{}, changedIfRefused(err)
	}
	return base.Item{Key: key, Value: append([]byte{}, value...), Version: version + 1, WrittenMs: written.Mtime}, nil
}

// createItem also rewrites the parent, because the answer to a create does not tell its time.
func createItem(ctx context.Context, conn *guardedSession, at string, data []byte) (zk.Stat, error) {
	if err := conn.ensure(ctx, path.Dir(at)); err != nil {
		return zk.Stat{}, err
	}
	return conn.multi(ctx, "create", at, touchParent(at), &zk.CreateRequest{Path: at, Data: data, Acl: conn.access.aclFor(at)})
}

// Delete also raises the parent's version, by which a guard tells a recreated item from the one that it read.
func (b baseStore) Delete(ctx context.Context, key string, version int64) error {
	if err := base.CheckKeys(key); err != nil {
		return err
	}
	conn, read, err := b.prepareWrite(ctx, key, version)
	if err != nil {
		return err
	}
	if version == 0 {
		return cmp.Or(conn.confirmGuard(ctx), base.ErrChanged)
	}
	at := b.store.itemPath(key)
	_, err = conn.multi(ctx, "delete", at, touchParent(at), &zk.DeleteRequest{Path: at, Version: read.Version})
	return changedIfRefused(err)
}

func touchParent(at string) *zk.SetDataRequest {
	return &zk.SetDataRequest{Path: path.Dir(at), Data: []byte{}, Version: anyVersion}
}

// prepareWrite checks the guard, and the item's format and version.
func (b baseStore) prepareWrite(ctx context.Context, key string, version int64) (*guardedSession, zk.Stat, error) {
	conn, err := b.store.writer(ctx)
	if err != nil {
		return nil, zk.Stat{}, err
	}
	item, stat, err := b.store.readItem(ctx, conn.session, key)
	if err == nil && item.Version != version {
		// The server may only have been behind.
		if err = conn.barrier(ctx); err == nil {
			err = conn.readGuard(ctx)
		}
		if err == nil {
			item, stat, err = b.store.readItem(ctx, conn.session, key)
		}
	}
	switch {
	case err != nil:
		return nil, zk.Stat{}, err
	case item.Version != version:
		return nil, zk.Stat{}, base.ErrChanged
	case stat.Version == anyVersion:
		return nil, zk.Stat{}, fmt.Errorf("znode %s has used up its versions; delete it", b.store.itemPath(key))
	}
	return conn, stat, nil
}

func changedIfRefused(err error) error {
	if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNodeExists) {
		return base.ErrChanged
	}
	return err
}
