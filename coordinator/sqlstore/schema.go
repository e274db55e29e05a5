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

// column is an expression for schemaCheck to read along with the version, which saves a round trip.
type column struct {
	sql  string
	args []any
	into any
}

// schemaCheck runs in every transaction, as a newer firn may upgrade a shared database at any time.
// Its row is also the lock of exclusive transactions.
func schemaCheck(t *transaction, columns ...column) requirement {
	var version int64
	c := requirement{query: "SELECT version", into: []any{&version}}
	for _, column := range columns {
		c.query, c.args, c.into = c.query+", "+column.sql, append(c.args, column.args...), append(c.into, column.into)
	}
	c.query += " FROM firn_schema WHERE id = 1"
	if t.access == exclusive {
		c.query += " {lock}"
	}
	c.verdict = func(found bool) error {
		if !found {
			return errNoSchema
		}
		if version != schemaVersion {
			return fmt.Errorf("%w: its tables have schema version %d and this firn knows only %d; run the firn that wrote them",
				coordinator.ErrIncompatible, version, schemaVersion)
		}
		return nil
	}
	return c
}

// checkSchema is for a body that acts on the outcome, or on the columns.
func checkSchema(t *transaction, columns ...column) error {
	c := schemaCheck(t, columns...)
	return c.verdict(t.row(func(rows *sql.Rows) error { return rows.Scan(c.into...) }, c.query, c.args...))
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
