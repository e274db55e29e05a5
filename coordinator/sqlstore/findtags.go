package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/firn-id/firn/pkg/segment"
)

var _ segment.Finder = (*Store)(nil)

// FindTags implements [segment.Finder]. It locks nothing.
func (s *Store) FindTags(ctx context.Context, names []string, anyCase bool) (tags []segment.Tag, err error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return segment.CheckName(name) != nil })
	err = s.transactAttached(ctx, counterTables, reading, func(t *transaction) error {
		exact := names
		if tags = nil; anyCase {
			exact = namesInAnyCase(t, names)
		}
		for page := range slices.Chunk(exact, maxListed) {
			tags = append(tags, readTags(t, page)...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tags, nil
}

// namesInAnyCase has the server scan the names once, as leaf_alloc has no index on their lower case
// and is never altered.
func namesInAnyCase(t *transaction, names []string) (found []string) {
	if len(names) == 0 {
		return nil
	}
	lower, asked := make([]string, len(names)), map[string]bool{}
	for i, name := range names {
		lower[i] = strings.ToLower(name)
		asked[lower[i]] = true
	}
	t.each(func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		if asked[strings.ToLower(name)] { // MySQL also matches accents and trailing spaces
			found = append(found, name)
		}
		return err
	}, "SELECT biz_tag FROM leaf_alloc WHERE LOWER({tag}) IN ("+listOf("?", len(lower))+")", withList(lower)...)
	return found
}

// readTags returns the tags that have exactly these names.
func readTags(t *transaction, names []string) (tags []segment.Tag) {
	list := " IN (" + listOf("?", len(names)) + ")"
	t.each(func(rows *sql.Rows) error {
		tag := segment.Tag{Delta: 1}
		if rows.Scan(&tag.Name, &tag.Next, &tag.Step) != nil {
			tag = segment.Tag{Name: tag.Name} // another program wrote something that is no number
		}
		if slices.Contains(names, tag.Name) {
			tags = append(tags, tag)
		}
		return nil
	}, "SELECT biz_tag, max_id, step FROM leaf_alloc WHERE biz_tag"+list, withList(names)...)
	if len(tags) == 0 {
		return nil
	}
	t.each(func(rows *sql.Rows) error {
		var own segment.Tag
		damage := rows.Scan(&own.Name, &own.Delta, &own.Remainder, &own.Strict)
		if i := slices.IndexFunc(tags, func(tag segment.Tag) bool { return tag.Name == own.Name }); i >= 0 && damage != nil {
			tags[i] = segment.Tag{Name: own.Name}
		} else if i >= 0 {
			tags[i].Delta, tags[i].Remainder, tags[i].Strict = own.Delta, own.Remainder, own.Strict
		}
		return nil
	}, "SELECT name, delta, remainder, is_strict FROM firn_tags WHERE name"+list, withList(names)...)
	return tags
}
