package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/firn-id/firn/pkg/segment"
)

// leaf_alloc is Leaf's, and is never altered. firn_tags has what it lacks; a tag with no row there
// is a plain counter.
var counterTables = tables{
	"leaf_alloc (biz_tag VARCHAR(128) NOT NULL DEFAULT '' PRIMARY KEY, max_id BIGINT NOT NULL DEFAULT 1, step INTEGER NOT NULL, " +
		"description VARCHAR(256), update_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP {touched})",
	"firn_tags (name {name} PRIMARY KEY, delta BIGINT NOT NULL, remainder BIGINT NOT NULL, is_strict BOOLEAN NOT NULL)",
}

var _ segment.Source = (*Store)(nil)

// CreateTag implements [segment.Source].
func (s *Store) CreateTag(ctx context.Context, tag segment.Tag) error {
	if err := tag.Validate(); err != nil {
		return err
	}
	var taken bool
	err := s.transactAttached(ctx, counterTables, exclusive, func(t *transaction) error {
		// The second test finds whatever else the table's own collation takes for this name.
		const similar = "SELECT 1 FROM leaf_alloc WHERE LOWER({tag}) = ? OR biz_tag = ?"
		if _, taken = t.number(similar, strings.ToLower(tag.Name), tag.Name); taken {
			t.rewrite("UPDATE firn_schema SET version = version") // locked already, unlike the tag's row
			return nil
		}
		t.exec("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (?, ?, ?)", tag.Name, tag.Next, tag.Step)
		t.exec("DELETE FROM firn_tags WHERE name = ?", tag.Name) // left by a tag that was deleted by hand
		t.exec("INSERT INTO firn_tags (name, delta, remainder, is_strict) VALUES (?, ?, ?, ?)", tag.Name, tag.Delta, tag.Remainder, tag.Strict)
		return nil
	})
	if err == nil && taken {
		return fmt.Errorf("%s: %w", s.address, segment.ErrTagExists)
	}
	return err
}

// TagNames implements [segment.Source]. It includes rows that others inserted, whatever their names.
func (s *Store) TagNames(ctx context.Context) (names []string, err error) {
	err = s.transactAttached(ctx, counterTables, reading, func(t *transaction) error {
		names = nil
		t.each(func(rows *sql.Rows) error {
			names = append(names, "")
			return rows.Scan(&names[len(names)-1])
		}, "SELECT biz_tag FROM leaf_alloc")
		return nil
	})
	return names, err
}

// UpdateTag implements [segment.Source]. It holds the row lock that Leaf's UPDATE takes, so that
// the two can share a tag.
func (s *Store) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (next int64, err error)) error {
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return segment.ErrUnknownTag // no column holds it, and PostgreSQL refuses to look
	}
	return s.transactAttached(ctx, counterTables, writing, func(t *transaction) error {
		tag, found := lockTag(t, name)
		if !found {
			return refusal{segment.ErrUnknownTag}
		}
		next, err := update(tag)
		if err != nil {
			return refusal{err}
		}
		if next == tag.Next {
			return nil
		}
		const advance = "UPDATE leaf_alloc SET max_id = ?, update_time = CURRENT_TIMESTAMP WHERE biz_tag = ? AND max_id = ?"
		if t.exec(advance, next, name, tag.Next) != 1 {
			return errors.New("a locked row of leaf_alloc changed; the table needs row locks (InnoDB) and a unique biz_tag")
		}
		// Outside its strict mode, MySQL clips a number that is too large for its column.
		if stored, _ := t.number("SELECT max_id FROM leaf_alloc WHERE biz_tag = ?", name); stored != next {
			return fmt.Errorf("leaf_alloc stored %d for %d; max_id must be a BIGINT", stored, next)
		}
		return nil
	})
}

func lockTag(t *transaction, name string) (tag segment.Tag, found bool) {
	tag.Delta = 1
	t.each(func(rows *sql.Rows) error { return rows.Scan(&tag.Name, &tag.Next, &tag.Step) },
		"SELECT biz_tag, max_id, step FROM leaf_alloc WHERE biz_tag = ? {lock}", name)
	// MySQL also matches other cases, accents and trailing spaces.
	if name == "" || tag.Name != name {
		return tag, false
	}
	t.each(func(rows *sql.Rows) error { return rows.Scan(&tag.Delta, &tag.Remainder, &tag.Strict) },
		"SELECT delta, remainder, is_strict FROM firn_tags WHERE name = ?", name)
	return tag, t.err == nil
}
