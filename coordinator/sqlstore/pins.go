package sqlstore

import (
	"context"
	"database/sql"
)

var pinTables = tables{"firn_pins (name {name} PRIMARY KEY, data {bytes} NOT NULL)"}

// Pin stores value under key unless the key has one, and returns what the key has now. An empty
// value only reads, giving "" if there is none, and creates nothing, not even a table.
func (s *Store) Pin(ctx context.Context, key, value string) (pinned string, err error) {
	pin := func(t *transaction) error {
		pinned = ""
		t.each(func(rows *sql.Rows) error { return rows.Scan(&pinned) }, "SELECT data FROM firn_pins WHERE name = ?", key)
		if pinned == "" && value != "" {
			t.exec("INSERT INTO firn_pins (name, data) VALUES (?, ?)", key, []byte(value))
			pinned = value
		} else if value != "" {
			t.rewrite("UPDATE firn_pins SET data = data WHERE name = ?", key)
		}
		return nil
	}
	if value != "" {
		err = s.transact(ctx, pinTables, exclusive, pin)
	} else if err = s.explain(s.commit(ctx, reading, withSchemaCheck(pin))); s.lacksTables(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return pinned, nil
}
