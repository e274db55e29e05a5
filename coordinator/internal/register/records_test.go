package register

import (
	"path/filepath"
	"testing"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/shortcode"
)

// A node that comes back after a recovery has noted another history than the store's.
func TestALateNoteDoesNotUndoARedemption(t *testing.T) {
	db, err := sqlstore.OpenSQLite(filepath.Join(t.TempDir(), "firn.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	name := shortcode.Code{Text: "welcome", Number: shortcode.NoNumber}
	for _, row := range []recordRow{
		{Serial: 2, RedeemedMs: 20, By: "winner"},
		{Serial: 3},
		{Serial: 4, RedeemedMs: 10, By: "forgotten"},
	} {
		row.Format, row.Chosen = format, true
		if err := Restore(t.Context(), db, "links", encodeFact(map[string]string{rowName(name): encode(row)})); err != nil {
			t.Fatal(err)
		}
		records, err := Store{db, fence.NewOperator(db)}.readRecords(t.Context(), "links", []shortcode.Code{name})
		if err != nil || records[0].By != "winner" {
			t.Fatalf("after %+v the store has %+v, %v", row, records, err)
		}
	}
}
