package sqlstore

import (
	"testing"

	"github.com/firn-id/firn/coordinator/internal/base"
)

func TestSQLiteFreesThePagesOfDroppedValues(t *testing.T) {
	store := open(t, tempFile(t))
	pagesInUse := func() (pages int) {
		check(t, store.db.QueryRowContext(t.Context(), "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count").Scan(&pages))
		return pages
	}
	rows, codes := baseStore{store}, make([]base.Code, 300)
	for i := range codes {
		codes[i] = base.Code{Number: int64(i), EndsMs: 1, Value: make([]byte, 1000)}
	}
	check(t, rows.LoadCodes(t.Context(), "links", codes))
	before := pagesInUse()
	_, _, err := rows.DropValues(t.Context(), "links", 0, 0, len(codes))
	check(t, err)
	if after := pagesInUse(); after > before/4 {
		t.Errorf("%d pages of %d are still in use", after, before)
	}
}
