package once_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/once"
)

func errorOf[T any](_ T, err error) error { return err }

func TestTableRefusesBadInput(t *testing.T) {
	s, ctx := connect(t, "sqlite", ":memory:"), t.Context()
	for name, err := range map[string]error{
		"no database": errorOf(once.NewTable(nil, once.SQLite, "a")),
		"no dialect":  errorOf(once.NewTable(s.db, 0, "a")),
		"table name":  errorOf(once.NewTable(s.db, once.SQLite, "a; b")),
		"long key":    errorOf(s.table.Record(ctx, nil, order(strings.Repeat("a", once.MaxKeyBytes+1)))),
		"empty key":   errorOf(s.table.Do(ctx, order(""), nil)),
		"no age":      errorOf(s.table.Purge(ctx, 0, 1)),
		"no limit":    errorOf(s.table.Purge(ctx, time.Hour, 0)),
		"scope":       s.table.EachFinished(ctx, "a b", nil),
	} {
		if !errors.Is(err, once.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := s.table.Do(ctx, order("A"), nil); err == nil || !strings.Contains(err.Error(), "no such table: operations_v1") {
		t.Errorf("before Create: %v", err)
	}
}
