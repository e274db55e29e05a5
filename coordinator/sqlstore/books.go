package sqlstore

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

var bookTables = slices.Concat(counterTables, tables{
	"firn_books (tag {name} NOT NULL, name {long_key} NOT NULL, data {bytes} NOT NULL, PRIMARY KEY (tag, name))",
})

var _ base.Books = baseStore{}

// UpdateBook locks the tag's row, and so needs no lock on those of the book.
func (b baseStore) UpdateBook(ctx context.Context, name string, names []string, update base.BookUpdate) error {
	return b.store.transactAttached(ctx, bookTables, writing, func(t *transaction) error {
		tag, rows := lockBook(t, name, names)
		if t.err != nil || tag.Name != name {
			return refusal{segment.ErrUnknownTag}
		}
		next, changed, err := update(tag, rows)
		if err != nil {
			return refusal{err}
		}
		storeBookRows(t, name, changed)
		switch {
		case t.dialect == postgresDialect: // also if it stays, so that the commit waits for a standby
			t.post("UPDATE leaf_alloc SET max_id = ?, update_time = CURRENT_TIMESTAMP WHERE biz_tag = ?", next, name)
		case next == tag.Next:
			t.rewrite("")
		default:
			return storeNexts(t, map[string]segment.Tag{name: tag}, map[string]int64{name: next})
		}
		return nil
	})
}

// lockBook returns a tag without a name if there is none. On PostgreSQL it takes one round trip,
// together with the transaction's beginning.
func lockBook(t *transaction, name string, names []string) (segment.Tag, map[string]string) {
	tag, rows, accept := segment.Tag{Delta: 1}, map[string]string{}, func(bool) error { return nil }
	t.planByKey()
	t.require(requirement{"SELECT biz_tag, max_id, step FROM leaf_alloc WHERE biz_tag = ? {lock}", []any{name}, []any{&tag.Name, &tag.Next, &tag.Step}, accept})
	if len(names) == 0 {
		t.flush()
		return tag, rows
	}
	hasKey, args := among(t.dialect, "tag", "name", name, asBytes(names))
	if t.dialect != postgresDialect {
		t.each(intoRows(rows), "SELECT name, data FROM firn_books WHERE "+hasKey, args...)
		return tag, rows
	}
	var found, values [][]byte
	t.require(requirement{"SELECT array_agg(name), array_agg(data) FROM firn_books WHERE " + hasKey, args, []any{&found, &values}, accept})
	t.flush()
	for i := range min(len(found), len(values)) {
		rows[string(found[i])] = string(values[i])
	}
	return tag, rows
}

func (b baseStore) ReadBook(ctx context.Context, tag string, names []string) (map[string]string, error) {
	rows := map[string]string{}
	err := b.store.transactAttached(ctx, bookTables, reading, func(t *transaction) error {
		clear(rows)
		if t.planByKey(); len(names) > 0 {
			hasKey, args := among(t.dialect, "tag", "name", tag, asBytes(names))
			t.each(intoRows(rows), "SELECT name, data FROM firn_books WHERE "+hasKey, args...)
		}
		return nil
	})
	return rows, err
}

func storeBookRows(t *transaction, tag string, rows map[string]string) {
	var written [][]any
	var deleted []string
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		if rows[name] == "" {
			deleted = append(deleted, name)
		} else {
			written = append(written, []any{tag, []byte(name), []byte(rows[name])})
		}
	}
	if len(deleted) > 0 {
		hasKey, args := among(t.dialect, "tag", "name", tag, asBytes(deleted))
		t.post("DELETE FROM firn_books WHERE "+hasKey, args...)
	}
	for batch := range slices.Chunk(written, base.MaxPage) {
		values, args := t.dialect.values("?, ?, ?", slices.Concat(batch...))
		t.post("INSERT INTO firn_books (tag, name, data) "+values+t.dialect.orReplace("tag, name", "data"), args...)
	}
}

func (b baseStore) EachBookRow(ctx context.Context, tag string, letter byte, visit func(name, value string) error) error {
	const next = "SELECT name, data FROM firn_books WHERE tag = ? AND name >= ? AND name < ? ORDER BY name LIMIT ?"
	for from := []byte{letter}; ; {
		page := map[string]string{}
		err := b.readExisting(ctx, func(t *transaction) {
			clear(page)
			t.each(intoRows(page), next, tag, from, []byte{letter + 1}, base.MaxPage)
		})
		names := slices.Sorted(maps.Keys(page))
		for i := 0; i < len(names) && err == nil; i++ {
			err = visit(names[i], page[names[i]])
		}
		if err != nil || len(names) < base.MaxPage {
			return err
		}
		from = append([]byte(names[len(names)-1]), 0)
	}
}

func (b baseStore) LoadBook(ctx context.Context, tag string, rows map[string]string) error {
	return b.store.transactAttached(ctx, bookTables, writing, func(t *transaction) error {
		storeBookRows(t, tag, rows)
		return nil
	})
}

func intoRows(rows map[string]string) func(*sql.Rows) error {
	return func(row *sql.Rows) error {
		var name, value string
		err := row.Scan(&name, &value)
		rows[name] = value
		return err
	}
}

func asBytes(texts []string) [][]byte {
	list := make([][]byte, len(texts))
	for i, text := range texts {
		list[i] = []byte(text)
	}
	return list
}
