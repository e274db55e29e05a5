package zkstore

import (
	"context"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/shortcode"
)

var _ base.Lister = baseStore{}

func (b baseStore) Pins(ctx context.Context) (map[string]string, error) {
	conn, err := b.store.current(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := conn.children(ctx, b.store.pinsPath())
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for _, key := range slices.DeleteFunc(keys, func(key string) bool { return !pinKey.MatchString(key) }) {
		at := b.store.pinsPath() + "/" + key
		node, err := conn.get(ctx, at)
		if err == nil {
			pins[key], err = decodePin(at, node.data)
		}
		if ignore(err, zk.ErrNoNode) != nil {
			return nil, err
		}
	}
	return pins, nil
}

func (b baseStore) SpaceNames(ctx context.Context) ([]string, error) {
	conn, err := b.store.current(ctx)
	if err != nil {
		return nil, err
	}
	names, err := conn.children(ctx, b.store.spacesPath())
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return shortcode.CheckName(name) != nil }), err
}
