package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// access is what a transaction may do.
type access int

const (
	reading access = iota
	// writing must lock, or compare and swap, the rows that it depends on.
	writing
	// exclusive runs alone among its kind, so it can check for a row and then insert it.
	exclusive
)

// transaction runs statements until one fails, and skips the rest. Nothing is committed after a
// failure, and that failure outranks whatever the body concluded from the zero values it got.
//
// It sends BEGIN and COMMIT as statements because [sql.Tx] commits and rolls back without a
// context, and would hold its caller for as long as a MySQL server is frozen.
type transaction struct {
	ctx     context.Context
	conn    *sql.Conn
	dialect *dialect
	access  access
	err     error
	// patience, unless 0, bounds each statement. gaveUp is set if one has outlasted it.
	patience time.Duration
	gaveUp   bool
	// heldBack go to the server together with the next statement, where the dialect has a pipeline.
	heldBack []requirement
	// begun is set once the server has answered, and unreached if the connection failed before that.
	begun, unreached bool
}

// requirement is a statement whose outcome the body does not need, beyond that all is well.
type requirement struct {
	query string
	args  []any
	// into, unless nil, takes the first row. verdict is then told whether there was one.
	into    []any
	verdict func(found bool) error
}

// require fails the transaction unless the requirement is met. The next statement may run before that is
// known, but is then neither committed nor reported.
func (t *transaction) require(c requirement) {
	switch {
	case t.dialect.pipelines:
		t.heldBack = append(t.heldBack, c)
	case c.into == nil:
		t.exec(c.query, c.args...)
	default:
		if found := t.row(func(rows *sql.Rows) error { return rows.Scan(c.into...) }, c.query, c.args...); t.err == nil {
			t.err = c.verdict(found)
		}
	}
}

// post is exec for a write whose count of rows is of no interest, and which can so go with the commit.
func (t *transaction) post(query string, args ...any) {
	t.require(requirement{query: query, args: args})
}

// planByKey is for a transaction that finds each row by its key.
func (t *transaction) planByKey() {
	if t.dialect == postgresDialect {
		t.post(postgresByKey)
	}
}

// commit shares a round trip with what is held back, unless that may still fail the transaction
// without the server knowing.
func (t *transaction) commit() {
	if t.begun && !slices.ContainsFunc(t.heldBack, func(r requirement) bool { return r.verdict != nil }) {
		t.post("COMMIT")
		t.flush()
		return
	}
	t.exec("COMMIT")
}

// flush sends what is held back.
func (t *transaction) flush() {
	if t.err == nil && len(t.heldBack) > 0 {
		t.pipeline("", nil)
	}
}

// statementContext returns the context for one statement, and a function to call when that has ended.
func (t *transaction) statementContext() (_ context.Context, end func()) {
	if t.patience == 0 {
		return t.ctx, func() {}
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.patience)
	return ctx, func() {
		t.gaveUp = t.err != nil && ctx.Err() != nil
		cancel()
	}
}

// exec returns the number of rows changed.
func (t *transaction) exec(query string, args ...any) (changed int64) {
	if t.err == nil && len(t.heldBack) > 0 && len(args) > 0 {
		return t.pipeline(query, args)
	}
	if t.flush(); t.err != nil {
		return 0
	}
	ctx, end := t.statementContext()
	defer end()
	var result sql.Result
	if result, t.err = t.conn.ExecContext(ctx, t.dialect.spell(query), args...); t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// each calls scan for every row.
func (t *transaction) each(scan func(*sql.Rows) error, query string, args ...any) {
	if t.flush(); t.err != nil {
		return
	}
	ctx, end := t.statementContext()
	defer end()
	rows, err := t.conn.QueryContext(ctx, t.dialect.spell(query), args...)
	if err != nil {
		t.err = err
		return
	}
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	t.err = errors.Join(err, rows.Err(), rows.Close())
}

// row scans the row of a query for at most one.
func (t *transaction) row(scan func(*sql.Rows) error, query string, args ...any) (found bool) {
	t.each(func(rows *sql.Rows) error {
		found = true
		return scan(rows)
	}, query, args...)
	return found
}

// number returns the value of a query for one integer.
func (t *transaction) number(query string, args ...any) (value int64, found bool) {
	found = t.row(func(rows *sql.Rows) error { return rows.Scan(&value) }, query, args...)
	return value, found
}

// rewrite is for a call that finds its work done already. That may be the work of an earlier try
// which gave up waiting for a synchronous standby, and which only this server has. A commit waits
// for the standby only if it wrote something, so rewrite runs an UPDATE that changes no value.
func (t *transaction) rewrite(update string, args ...any) {
	switch t.dialect {
	case postgresDialect:
		t.exec(update, args...)
	case mysqlDialect:
		// MySQL keeps such an update out of its binary log, so a row is added and removed instead.
		id := -1 - rand.Int32N(math.MaxInt32)
		t.exec("INSERT INTO firn_schema (id, version) VALUES (?, ?)", id, schemaVersion)
		t.exec("DELETE FROM firn_schema WHERE id = ?", id)
	}
}

// discard closes the connection instead of returning it to the pool.
func (t *transaction) discard() {
	_ = t.conn.Raw(func(any) error { return driver.ErrBadConn })
}
