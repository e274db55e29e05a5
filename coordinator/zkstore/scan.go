package zkstore

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// listing is the sorted keys of one prefix. ZooKeeper lists children only all at once, so a scan
// keeps a long list for its next page, which uses it if no child has come or gone.
type listing struct {
	conn   *session
	prefix string
	pzxid  int64 // the transaction that last added or removed a child
	keys   []string
}

func (b baseStore) Scan(ctx context.Context, prefix, after string, limit int) ([]base.Item, error) {
	if err := base.CheckScan(prefix, after, limit); err != nil {
		return nil, err
	}
	conn, err := b.store.current(ctx)
	if err != nil {
		return nil, err
	}
	if prefix != "" {
		return b.scanGroup(ctx, conn, prefix, after, limit)
	}
	heads, err := b.heads(ctx, conn)
	if err != nil {
		return nil, err
	}
	var items []base.Item
	for _, head := range heads {
		var more []base.Item
		switch isGroup := strings.HasSuffix(head, "/"); {
		case len(items) == limit:
			return items, nil
		case isGroup && (head > after || strings.HasPrefix(after, head)):
			more, err = b.scanGroup(ctx, conn, head, after, limit-len(items))
		case head > after:
			more, err = b.readItems(ctx, conn, []string{head})
		}
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
	return items, nil
}

// heads returns, in order, the keys that have no slash and the prefixes of the others.
func (b baseStore) heads(ctx context.Context, conn *session) ([]string, error) {
	names, err := conn.children(ctx, b.store.statePath())
	var heads []string
	for _, name := range names {
		name, isGroup := strings.CutPrefix(name, groupMark)
		head, ok := unescapeName(name)
		if ok = ok && !strings.Contains(head, "/"); ok && isGroup {
			heads = append(heads, head+"/")
		} else if ok && head != "" {
			heads = append(heads, head)
		}
	}
	slices.Sort(heads)
	return heads, err
}

func (b baseStore) scanGroup(ctx context.Context, conn *session, prefix, after string, limit int) (items []base.Item, _ error) {
	list, err := b.list(ctx, conn, prefix)
	if err != nil {
		return nil, err
	}
	start, _ := slices.BinarySearch(list.keys, after+"\x00")
	keys := list.keys[start:]
	for len(keys) > 0 && len(items) < limit {
		count := min(len(keys), limit-len(items))
		more, err := b.readItems(ctx, conn, keys[:count])
		if err != nil {
			return nil, err
		}
		items, keys = append(items, more...), keys[count:]
	}
	if len(keys) > 0 && len(list.keys) > base.MaxPage {
		b.store.listing.Store(list)
	} else {
		b.store.listing.CompareAndSwap(list, nil)
	}
	return items, nil
}

func (b baseStore) list(ctx context.Context, conn *session, prefix string) (*listing, error) {
	at := b.store.groupPath(prefix)
	parent, err := conn.stat(ctx, at)
	if err != nil {
		return nil, err
	}
	if kept := b.store.listing.Load(); kept != nil && kept.conn == conn && kept.prefix == prefix && kept.pzxid == parent.Pzxid {
		return kept, nil
	}
	names, err := conn.children(ctx, at)
	list := &listing{conn: conn, prefix: prefix, pzxid: parent.Pzxid}
	for _, name := range names {
		if rest, ok := unescapeName(name); ok {
			list.keys = append(list.keys, prefix+rest)
		}
	}
	slices.Sort(list.keys)
	return list, err
}

// readItems returns the items that exist, in the order of their keys.
func (b baseStore) readItems(ctx context.Context, conn *session, keys []string) ([]base.Item, error) {
	items := make([]base.Item, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pipelineDepth)
	for i, key := range keys {
		group.Go(func() (err error) {
			items[i], _, err = b.store.readItem(ctx, conn, key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(items, func(item base.Item) bool { return item.Version == 0 }), nil
}
