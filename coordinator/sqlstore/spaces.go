package sqlstore

import (
	"context"
	"database/sql"

	"github.com/firn-id/firn/pkg/shortcode"
)

var spaceTables = tables{"firn_spaces (name {name} PRIMARY KEY, data {bytes} NOT NULL)"}

var _ shortcode.Catalog = (*Store)(nil)

// CreateSpace implements [shortcode.Catalog].
func (s *Store) CreateSpace(ctx context.Context, name string, definition []byte) error {
	if err := shortcode.CheckName(name); err != nil {
		return err
	}
	var taken bool
	err := s.transactAttached(ctx, spaceTables, writing, func(t *transaction) error {
		if taken = t.exec("INSERT INTO firn_spaces (name, data) VALUES (?, ?) {if_new}", name, notNull(definition)) != 1; taken {
			t.rewrite("UPDATE firn_spaces SET data = data WHERE name = ?", name)
		}
		return nil
	})
	if err == nil && taken {
		return shortcode.ErrSpaceExists
	}
	return err
}

// SpaceDefinition implements [shortcode.Catalog].
func (s *Store) SpaceDefinition(ctx context.Context, name string) (definition []byte, err error) {
	if shortcode.CheckName(name) != nil {
		return nil, shortcode.ErrUnknownSpace
	}
	err = s.transactAttached(ctx, spaceTables, reading, func(t *transaction) error {
		if !t.row(func(rows *sql.Rows) error { return rows.Scan(&definition) }, "SELECT data FROM firn_spaces WHERE name = ?", name) {
			return refusal{shortcode.ErrUnknownSpace}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return definition, nil
}
