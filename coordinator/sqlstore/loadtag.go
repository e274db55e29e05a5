package sqlstore

import (
	"context"

	"github.com/firn-id/firn/pkg/segment"
)

// LoadLeafRow inserts a row of leaf_alloc that CreateTag would refuse, as a copy of one that Leaf
// inserted. It leaves an existing row as it is.
func (b baseStore) LoadLeafRow(ctx context.Context, tag segment.Tag) error {
	return b.store.transactAttached(ctx, counterTables, exclusive, func(t *transaction) error {
		if _, exists := t.number("SELECT 1 FROM leaf_alloc WHERE biz_tag = ?", tag.Name); !exists {
			t.exec("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (?, ?, ?)", tag.Name, tag.Next, tag.Step)
		}
		return nil
	})
}
