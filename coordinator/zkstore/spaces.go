package zkstore

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/pkg/shortcode"
)

var _ shortcode.Catalog = (*Store)(nil)

// CreateSpace implements [shortcode.Catalog]. The znode holds the definition as it is, which
// carries its own format.
func (s *Store) CreateSpace(ctx context.Context, name string, definition []byte) error {
	if err := shortcode.CheckName(name); err != nil {
		return err
	}
	conn, err := s.writer(ctx)
	if err != nil {
		return err
	}
	if err := conn.ensure(ctx, s.spacesPath()); err != nil {
		return err
	}
	_, err = conn.create(ctx, s.spacesPath()+"/"+name, definition, zk.FlagPersistent)
	if errors.Is(err, zk.ErrNodeExists) {
		return shortcode.ErrSpaceExists
	}
	return err
}

// SpaceDefinition implements [shortcode.Catalog].
func (s *Store) SpaceDefinition(ctx context.Context, name string) ([]byte, error) {
	if shortcode.CheckName(name) != nil {
		return nil, shortcode.ErrUnknownSpace
	}
	conn, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	node, err := conn.get(ctx, s.spacesPath()+"/"+name)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, shortcode.ErrUnknownSpace
	}
	return node.data, s.blame(ctx, conn, err)
}

func (s *Store) spacesPath() string { return s.root + "/codes" }
