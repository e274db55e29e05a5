package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// maxWait bounds a transaction with all its tries, for a caller whose context would allow more.
const maxWait = 10 * time.Second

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
		t.require(schemaCheck(t))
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

// commitOnce passes over the pooled connections that a restart of the server has left dead.
func (s *Store) commitOnce(ctx context.Context, access access, body func(*transaction) error) error {
	for dead := 0; ; dead++ {
		t, err := s.begin(ctx, access)
		if err != nil {
			if errors.Is(err, context.DeadlineExceeded) {
				s.closeIdleConnections() // if their server is frozen, each would use up another call
			}
			return err
		}
		if err = s.complete(t, body); !t.unreached || t.gaveUp || dead == maxConnections {
			return err
		}
	}
}

// complete runs body, commits or rolls back, and gives up the connection.
func (s *Store) complete(t *transaction, body func(*transaction) error) (err error) {
	committed := false
	defer func() {
		if t.unreached {
			t.discard()
		} else if !committed {
			if _, failure := t.conn.ExecContext(t.ctx, "ROLLBACK"); failure != nil || s.isReadOnly(err) {
				t.discard()
			}
		}
		_ = t.conn.Close() // only returns it to the pool
	}()
	if t.err == nil {
		err = body(t)
	}
	if err != nil {
		t.flush() // a requirement that fails outranks the body's error
		return cmp.Or(t.err, err)
	}
	t.commit()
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

// begin fails only for want of a connection. Any other failure is the transaction's.
func (s *Store) begin(ctx context.Context, access access) (*transaction, error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	t := &transaction{ctx: ctx, conn: conn, dialect: s.dialect, access: access}
	if s.dialect.local {
		t.ctx = context.WithoutCancel(ctx)
	}
	for _, statement := range s.dialect.begin(access) {
		t.post(statement)
	}
	t.unreached = t.err != nil && !s.dialect.local
	return t, nil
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
