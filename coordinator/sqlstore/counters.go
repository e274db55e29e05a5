package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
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

type updateCall struct {
	name   string
	update func(segment.Tag) (next int64, err error)
	err    error // the result
}

// UpdateTag implements [segment.Source]. It holds the row lock that Leaf's UPDATE takes, so that
// the two can share a tag.
func (s *Store) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (next int64, err error)) error {
	if name == "" || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return segment.ErrUnknownTag // no column holds it, and PostgreSQL refuses to look
	}
	// A shared transaction may outlast this call, and must not run update after it.
	var inUse sync.Mutex
	returned := false
	defer func() {
		inUse.Lock()
		defer inUse.Unlock()
		returned = true
	}()
	call, err := s.queues.updates.Do(ctx, updateCall{name: name, update: func(tag segment.Tag) (int64, error) {
		inUse.Lock()
		defer inUse.Unlock()
		if returned {
			return 0, context.Canceled
		}
		return update(tag)
	}})
	return cmp.Or(err, call.err)
}

func updateAll(t *transaction, calls []*updateCall) error {
	var names []string
	for _, c := range calls {
		names = append(names, c.name)
	}
	before := lockTags(t, slices.Compact(slices.Sorted(slices.Values(names))))
	tags, moved := maps.Clone(before), map[string]int64{}
	for _, c := range calls {
		tag, found := tags[c.name]
		if c.err = segment.ErrUnknownTag; !found || t.err != nil {
			continue
		}
		var next int64
		if next, c.err = c.update(tag); c.err == nil && next != tag.Next {
			tag.Next, moved[c.name] = next, next
			tags[c.name] = tag
		}
	}
	return storeNexts(t, before, moved)
}

// lockTags returns the tags by their own names. MySQL also matches other cases, accents and trailing spaces.
func lockTags(t *transaction, names []string) map[string]segment.Tag {
	tags, list, args := map[string]segment.Tag{}, " IN ("+listOf("?", len(names))+")", withList(names)
	if t.dialect == postgresDialect {
		list, args = " = ANY(?)", []any{names}
	}
	t.each(func(rows *sql.Rows) error {
		tag := segment.Tag{Delta: 1}
		err := rows.Scan(&tag.Name, &tag.Next, &tag.Step)
		tags[tag.Name] = tag
		return err
	}, "SELECT biz_tag, max_id, step FROM leaf_alloc WHERE biz_tag"+list+" ORDER BY biz_tag {lock}", args...)
	t.each(func(rows *sql.Rows) error {
		var own segment.Tag
		err := rows.Scan(&own.Name, &own.Delta, &own.Remainder, &own.Strict)
		if tag, found := tags[own.Name]; found {
			own.Next, own.Step = tag.Next, tag.Step
			tags[own.Name] = own
		}
		return err
	}, "SELECT name, delta, remainder, is_strict FROM firn_tags WHERE name"+list, args...)
	return tags
}

// storeNexts moves locked tags on.
func storeNexts(t *transaction, before map[string]segment.Tag, nexts map[string]int64) error {
	if len(nexts) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(nexts))
	var to, from, cells []any
	for _, name := range names {
		to, from, cells = append(to, name, nexts[name]), append(from, name, before[name].Next), append(cells, name, before[name].Next, nexts[name])
	}
	const update = "UPDATE leaf_alloc SET update_time = CURRENT_TIMESTAMP, max_id = "
	byName, where := "CASE biz_tag"+strings.Repeat(" WHEN ? THEN ?", len(names))+" END", " WHERE biz_tag IN ("+listOf("?", len(names))+")"
	var changed int64
	if t.dialect == postgresDialect {
		table, args := unnest(3, cells)
		changed = t.exec(update+"v.c2 FROM "+table+" WHERE biz_tag = v.c0 AND max_id = v.c1", args...)
	} else {
		changed = t.exec(update+byName+where+" AND max_id = "+byName, slices.Concat(to, withList(names), from)...)
	}
	if changed != int64(len(names)) {
		return errors.New("a locked row of leaf_alloc changed; the table needs row locks (InnoDB) and a unique biz_tag")
	}
	// Outside its strict mode, MySQL clips a number that is too large for its column.
	if t.dialect != mysqlDialect {
		return nil
	}
	if stored, _ := t.number("SELECT COUNT(*) FROM leaf_alloc"+where+" AND max_id = "+byName, slices.Concat(withList(names), to)...); stored != int64(len(names)) {
		return errors.New("leaf_alloc stored another number than it was given; max_id must be a BIGINT")
	}
	return nil
}

func (b baseStore) SetStep(ctx context.Context, name string, step int64) error {
	return b.store.transactAttached(ctx, counterTables, writing, func(t *transaction) error {
		if _, found := lockTags(t, []string{name})[name]; !found {
			return refusal{segment.ErrUnknownTag}
		}
		if t.exec("UPDATE leaf_alloc SET step = ? WHERE biz_tag = ?", step, name) == 0 {
			t.rewrite("") // MySQL counts no row that has the step already
		}
		return nil
	})
}
