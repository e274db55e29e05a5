package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator"
)

const schemaVersion = 1

// anchorWorker numbers a row of firn_workers that is no record. Its version repeats the counter's
// parent, so that emptying or dropping either table shows.
const anchorWorker = -1

const schemaTable = "firn_schema (id INTEGER PRIMARY KEY, version BIGINT NOT NULL)"

// tables are the definitions that one feature needs, beside schemaTable. An index is written as a
// UNIQUE constraint that includes the primary key: only so does every database create it together
// with its table.
type tables []string

// All but firn_workers have one row, with id 1, as firn_schema has.
var workerTables = tables{
	"firn_clock (id INTEGER PRIMARY KEY, touched_ms BIGINT NOT NULL)",
	"firn_identity (id INTEGER PRIMARY KEY, data {bytes} NOT NULL)",
	"firn_worker_counter (id INTEGER PRIMARY KEY, parent BIGINT NOT NULL, next_worker BIGINT NOT NULL)",
	"firn_workers (worker BIGINT PRIMARY KEY, version BIGINT NOT NULL, data {bytes} NOT NULL)",
}

var (
	errNoSchema     = errors.New("firn_schema is empty")
	errCannotCreate = errors.New("cannot create firn's tables")
)

// column is an expression for checkSchema to read along with the version, which saves a round trip.
type column struct {
	sql  string
	args []any
	into any
}

// checkSchema runs in every transaction, as a newer firn may upgrade a shared database at any time.
// Its row is also the lock of exclusive transactions.
func checkSchema(t *transaction, columns ...column) error {
	var version int64
	var args []any
	query, into := "SELECT version", []any{&version}
	for _, c := range columns {
		query, args, into = query+", "+c.sql, append(args, c.args...), append(into, c.into)
	}
	query += " FROM firn_schema WHERE id = 1"
	if t.access == exclusive {
		query += " {lock}"
	}
	if !t.row(func(rows *sql.Rows) error { return rows.Scan(into...) }, query, args...) {
		return errNoSchema
	}
	if version != schemaVersion {
		return fmt.Errorf("%w: its tables have schema version %d and this firn knows only %d; run the firn that wrote them",
			coordinator.ErrIncompatible, version, schemaVersion)
	}
	return nil
}

// create adds the tables that are missing, unless the others are of an unknown version.
func (ts tables) create(t *transaction) error {
	t.exec("CREATE TABLE IF NOT EXISTS " + schemaTable + " {engine}")
	if err := checkSchema(t); errors.Is(err, errNoSchema) {
		t.exec("INSERT INTO firn_schema (id, version) VALUES (1, ?)", schemaVersion)
	} else if err != nil {
		return err
	}
	for _, table := range ts {
		t.exec("CREATE TABLE IF NOT EXISTS " + table + " {engine}")
	}
	return nil
}
