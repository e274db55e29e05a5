package zkstore

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/pkg/segment"
)

// multiReadFrom is the number of znodes from which a session of their own costs less than a get for each.
const multiReadFrom = 200

var _ segment.Finder = (*Store)(nil)

// FindTags implements [segment.Finder]. One barrier serves all the names.
func (s *Store) FindTags(ctx context.Context, names []string, anyCase bool) ([]segment.Tag, error) {
	conn, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	if anyCase {
		parent, err := conn.stat(ctx, s.tagsPath())
		if err != nil {
			return nil, err
		}
		index, err := s.indexTags(ctx, conn, parent)
		if err != nil {
			return nil, err
		}
		names = index.inAnyCase(names...)
	}

	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return segment.CheckName(name) != nil })
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = s.tagPath(name)
	}
	data, err := s.readMany(ctx, conn, paths)
	if err != nil {
		return nil, err
	}
	var tags []segment.Tag
	for i, name := range names {
		if data[i] != nil {
			tag, _ := s.decodeTag(name, data[i]) // one that cannot be read has only its name
			tag.Name = name
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

// readMany returns the data of each znode: nil if it does not exist, and empty if its ACL hides it.
func (s *Store) readMany(ctx context.Context, conn *session, paths []string) ([][]byte, error) {
	if len(paths) >= multiReadFrom && !conn.multiReadFailed.Load() {
		data, err := s.connector.multiRead(ctx, conn, paths)
		if err == nil {
			return data, nil
		}
		if !errors.Is(ctx.Err(), context.Canceled) {
			conn.multiReadFailed.Store(true)
		}
	}
	data := make([][]byte, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pipelineDepth)
	for i, at := range paths {
		group.Go(func() error {
			node, err := conn.get(ctx, at)
			if data[i] = node.data; errors.Is(err, zk.ErrNoAuth) {
				data[i], err = []byte{}, nil
			}
			return ignore(err, zk.ErrNoNode)
		})
	}
	return data, group.Wait()
}
