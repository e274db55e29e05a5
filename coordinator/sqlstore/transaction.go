package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// maxBusyWait bounds the wait for another process's lock.
const maxBusyWait = 10 * time.Second

// dialect is what differs between databases.
type dialect interface {
	// nowMs is an SQL expression for the database's clock, in Unix ms.
	nowMs() string
	// statementContext derives the context that a transaction runs under from its caller's.
	statementContext(ctx context.Context) context.Context
	// isBusy reports that nothing was committed and that another try may succeed.
	isBusy(err error) bool
	isMissingTable(err error) bool
	// detached reports that the open database is no longer the one at the store's address.
	detached() (bool, error)
}

// transaction runs statements until one fails, and skips the rest. Nothing is committed after a
// failure, and that failure outranks whatever the body concluded from the zero values it got.
type transaction struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

// exec returns the number of rows changed.
func (t *transaction) exec(query string, args ...any) (changed int64) {
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = t.tx.ExecContext(t.ctx, query, args...); t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// each calls scan for every row.
func (t *transaction) each(scan func(*sql.Rows) error, query string, args ...any) {
	if t.err != nil {
		return
	}
	rows, err := t.tx.QueryContext(t.ctx, query, args...)
	if err != nil {
		t.err = err
		return
	}
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	t.err = errors.Join(err, rows.Err(), rows.Close())
}

// number returns the value of a query for one integer.
func (t *transaction) number(query string, args ...any) (value int64, found bool) {
	t.each(func(rows *sql.Rows) error {
		found = true
		return rows.Scan(&value)
	}, query, args...)
	return value, found
}

var (
	reading = &sql.TxOptions{ReadOnly: true}
	writing = &sql.TxOptions{}
)

// transact runs body in a transaction on tables of the known schema, creating those that are
// missing. The body may run more than once.
func (s *Store) transact(ctx context.Context, options *sql.TxOptions, body func(*transaction) error) error {
	checked := func(t *transaction) error {
		if err := checkSchema(t); err != nil {
			return err
		}
		return body(t)
	}
	err := s.commit(ctx, options, checked)
	if errors.Is(err, errNoSchema) || s.dialect.isMissingTable(err) {
		if err = s.commit(ctx, writing, createSchema); err == nil {
			err = s.commit(ctx, options, checked)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.address, err)
	}
	return nil
}

func (s *Store) commit(ctx context.Context, options *sql.TxOptions, body func(*transaction) error) error {
	return s.retryBusy(ctx, func() error {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }() // only returns it to the pool
		t := &transaction{ctx: s.dialect.statementContext(ctx)}
		if t.tx, err = conn.BeginTx(t.ctx, options); err != nil {
			return err
		}
		defer func() { _ = t.tx.Rollback() }() // does nothing after a commit
		err = body(t)
		switch {
		case t.err != nil:
			return t.err
		case err != nil:
			return err
		}
		return t.tx.Commit()
	})
}

func (s *Store) retryBusy(ctx context.Context, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		if !s.dialect.isBusy(err) || time.Since(start) > maxBusyWait {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		case <-time.After(rand.N(5 * time.Millisecond)):
		}
	}
}
