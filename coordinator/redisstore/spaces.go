package redisstore

import (
	"context"

	"github.com/firn-id/firn/pkg/shortcode"
)

const spacesHash = "firn:spaces"

var _ shortcode.Catalog = (*Store)(nil)

var createSpaceScript = newScript(spacesHash, createField)

// CreateSpace implements [shortcode.Catalog].
func (s *Store) CreateSpace(ctx context.Context, name string, definition []byte) error {
	if err := shortcode.CheckName(name); err != nil {
		return err
	}
	reply, err := s.write(ctx, createSpaceScript, name, string(definition))
	if err == nil && len(reply) == 0 {
		return shortcode.ErrSpaceExists
	}
	return err
}

var readSpaceScript = newScript(spacesHash, `return {get(ARGV[1]) or nil}`)

// SpaceDefinition implements [shortcode.Catalog].
func (s *Store) SpaceDefinition(ctx context.Context, name string) ([]byte, error) {
	if shortcode.CheckName(name) != nil {
		return nil, shortcode.ErrUnknownSpace
	}
	reply, err := s.run(ctx, readSpaceScript, name)
	if err != nil {
		return nil, err
	}
	if len(reply) == 0 {
		return nil, shortcode.ErrUnknownSpace
	}
	return []byte(reply[0]), nil
}
