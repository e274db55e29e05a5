package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/group"
	"github.com/firn-id/firn/pkg/segment"
)

type createCall struct {
	tag   segment.Tag
	taken bool // the result
}

// CreateTag implements [segment.Source]. Calls that arrive together share a transaction, and so its
// search for names in another case.
func (s *Store) CreateTag(ctx context.Context, tag segment.Tag) error {
	if err := tag.Validate(); err != nil {
		return err
	}
	call, err := s.creates.Do(ctx, createCall{tag: tag})
	if err == nil && call.taken {
		return fmt.Errorf("%s: %w", s.address, segment.ErrTagExists)
	}
	return err
}

// newCreateQueue has one lane, as its transactions exclude each other.
func (s *Store) newCreateQueue() *group.Queue[createCall] {
	return &group.Queue[createCall]{Lanes: 1, MaxCalls: maxListed, Trip: func(ctx context.Context, calls []*createCall, _ bool) error {
		var statementFailed bool // in the last try, which was then not committed
		err := s.transactAttached(ctx, counterTables, exclusive, func(t *transaction) error {
			markTaken(t, calls)
			insertTags(t, calls)
			statementFailed = t.err != nil
			return nil
		})
		if err != nil && statementFailed && len(calls) > 1 && ctx.Err() == nil {
			return fmt.Errorf("%w: %w", group.ErrSplit, err)
		}
		return err
	}}
}

func markTaken(t *transaction, calls []*createCall) {
	var names, free []string
	for _, c := range calls {
		names = append(names, c.tag.Name)
	}
	taken := namesInAnyCase(t, names)
	for _, c := range calls {
		if c.taken = slices.ContainsFunc(taken, func(name string) bool { return strings.EqualFold(name, c.tag.Name) }); !c.taken {
			taken, free = append(taken, c.tag.Name), append(free, c.tag.Name)
		}
	}
	// The table's own collation may take yet other names for these.
	anyExists := func(names ...string) bool {
		_, found := t.number("SELECT 1 FROM leaf_alloc WHERE biz_tag IN ("+listOf("?", len(names))+")", withList(names)...)
		return found
	}
	if len(free) > 0 && anyExists(free...) {
		for _, c := range calls {
			c.taken = c.taken || anyExists(c.tag.Name)
		}
	}
}

func insertTags(t *transaction, calls []*createCall) {
	var names, rows, settings []any
	for _, c := range calls {
		if tag := c.tag; !c.taken {
			names, rows = append(names, tag.Name), append(rows, tag.Name, tag.Next, tag.Step)
			settings = append(settings, tag.Name, tag.Delta, tag.Remainder, tag.Strict)
		}
	}
	if len(names) == 0 {
		t.rewrite("UPDATE firn_schema SET version = version") // locked already, unlike the tags' rows
		return
	}
	t.exec("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES "+listOf("(?, ?, ?)", len(names)), rows...)
	t.exec("DELETE FROM firn_tags WHERE name IN ("+listOf("?", len(names))+")", names...) // left by tags that were deleted by hand
	t.exec("INSERT INTO firn_tags (name, delta, remainder, is_strict) VALUES "+listOf("(?, ?, ?, ?)", len(names)), settings...)
}
