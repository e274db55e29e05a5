package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// maxWait bounds a transaction with all its tries, for a caller whose context would allow more.
const maxWait = 10 * time.Second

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
	if t.err != nil {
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
	if t.err != nil {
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

// transact runs body in a transaction on tables of the known schema, creating those that are
// missing. The body may run more than once. Unless it only reads, the context's guard must hold.
func (s *Store) transact(ctx context.Context, needed tables, access access, body func(*transaction) error) error {
	if access != reading {
		if err := s.checkEngines(ctx, needed); err != nil {
			return s.explain(err)
		}
	}
	if guard, ok := base.GuardOf(ctx); ok && access != reading {
		return s.explain(s.commitGuarded(ctx, guard, needed, access, body))
	}
	return s.explain(s.commitCreating(ctx, needed, access, withSchemaCheck(body)))
}

// commitCreating is commit, tried again after creating the tables if any is missing.
func (s *Store) commitCreating(ctx context.Context, needed tables, access access, body func(*transaction) error) error {
	if err := s.commit(ctx, access, body); !s.lacksTables(err) {
		return err
	}
	if err := s.create(ctx, needed); err != nil {
		return err
	}
	return s.commit(ctx, access, body)
}

func (s *Store) create(ctx context.Context, needed tables) error {
	if err := s.commit(ctx, writing, needed.create); err != nil {
		return fmt.Errorf("%w: %w", errCannotCreate, err)
	}
	return s.checkEngines(ctx, needed) // a server may put another engine in place of the one asked for
}

// refusal carries an answer that is no failure of the store, and so needs no address.
type refusal struct{ error }

// transactAttached is transact, unless the database's file was deleted or replaced. It returns the
// error inside a refusal as it is.
func (s *Store) transactAttached(ctx context.Context, needed tables, access access, body func(*transaction) error) error {
	err := s.transact(ctx, needed, access, func(t *transaction) error {
		if err := s.file.checkAttached(); err != nil {
			return err
		}
		return body(t)
	})
	if answer, ok := errors.AsType[refusal](err); ok {
		return answer.error
	}
	return err
}

func withSchemaCheck(body func(*transaction) error) func(*transaction) error {
	return func(t *transaction) error {
		if err := checkSchema(t); err != nil {
			return err
		}
		return body(t)
	}
}

func (s *Store) lacksTables(err error) bool {
	return errors.Is(err, errNoSchema) || s.dialect.failed(err, missingTable)
}

// explain adds the store's address to an error, and the fix where one is known.
func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.dialect.failed(err, denied):
		return fmt.Errorf("%s: %w; grant this user SELECT, INSERT, UPDATE and DELETE, and CREATE until the tables exist", s.address, err)
	case s.dialect.failed(err, readOnly):
		return fmt.Errorf("%s: %w; %w", s.address, err, errStandby)
	}
	return fmt.Errorf("%s: %w", s.address, err)
}

// commit runs body in a transaction, and again if it loses a race or meets a read-only server.
func (s *Store) commit(ctx context.Context, access access, body func(*transaction) error) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	try := func() error { return s.commitOnce(ctx, access, body) }
	err := s.retryRaces(ctx, try)
	if s.isReadOnly(err) && ctx.Err() == nil {
		s.closeIdleConnections() // a new one may reach the new primary
		err = s.retryRaces(ctx, try)
	}
	return err
}

func (s *Store) commitOnce(ctx context.Context, access access, body func(*transaction) error) (err error) {
	t, err := s.begin(ctx, access)
	if err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			s.closeIdleConnections() // if their server is frozen, each would use up another call
		}
		return err
	}
	committed := false
	defer func() {
		if !committed {
			if _, failure := t.conn.ExecContext(t.ctx, "ROLLBACK"); failure != nil || s.isReadOnly(err) {
				t.discard()
			}
		}
		_ = t.conn.Close() // only returns it to the pool
	}()
	if err := body(t); err != nil && t.err == nil {
		return err
	}
	t.exec("COMMIT")
	committed = t.err == nil
	return t.err
}

func (s *Store) isReadOnly(err error) bool {
	return errors.Is(err, errStandby) || s.dialect.failed(err, readOnly)
}

func (s *Store) closeIdleConnections() {
	if !s.dialect.local {
		s.db.SetMaxIdleConns(0)
		s.db.SetMaxIdleConns(maxConnections)
	}
}

// begin passes over the pooled connections that a restart of the server has left dead.
func (s *Store) begin(ctx context.Context, access access) (*transaction, error) {
	statements := s.dialect.beginWriting
	if access == reading {
		statements = s.dialect.beginReading
	}
	for dead := 0; ; dead++ {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		t := &transaction{ctx: ctx, conn: conn, dialect: s.dialect, access: access}
		if s.dialect.local {
			t.ctx = context.WithoutCancel(ctx)
		}
		for _, statement := range statements {
			t.exec(statement)
		}
		if t.err == nil {
			return t, nil
		}
		if s.dialect.local {
			return nil, errors.Join(t.err, conn.Close())
		}
		t.discard()
		if dead == maxConnections {
			return nil, t.err
		}
	}
}

func (s *Store) retryRaces(ctx context.Context, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		if !s.dialect.failed(err, lostRace) || time.Since(start) > maxWait {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		case <-time.After(rand.N(5 * time.Millisecond)):
		}
	}
}
