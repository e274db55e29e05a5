package once

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// formatSuffix ends a table's name, so that another format's rows are never read as this one's.
	formatSuffix = "_v1"

	maxTries      = 10
	maxTryPause   = 20 * time.Millisecond
	listBatchRows = 1000
	maxPurgeRows  = 10_000
)

// Table records the keys of finished operations in the caller's own database. It is safe for
// concurrent use, goes by the database's clock, and waits for as long as its contexts allow.
type Table struct {
	db      *sql.DB
	dialect Dialect
	name    string

	record, purge, countKey, listNames string
}

var validTableName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

// NewTable returns the table called name + "_v1", after its format, without touching the database.
func NewTable(db *sql.DB, dialect Dialect, name string) (*Table, error) {
	spoken, known := dialects[dialect]
	switch {
	case db == nil:
		return nil, fmt.Errorf("%w database: it is nil", ErrInvalid)
	case !known:
		return nil, fmt.Errorf("%w dialect %d: want once.SQLite, once.MySQL or once.PostgreSQL", ErrInvalid, dialect)
	case !validTableName.MatchString(name):
		return nil, fmt.Errorf("%w table name %.60q: want 1 to 48 of a-z, 0-9 and _, starting with a letter", ErrInvalid, name)
	}
	t := &Table{db: db, dialect: dialect, name: name + formatSuffix}
	t.record, t.purge = t.spell(spoken.record), t.spell(spoken.purge)
	t.countKey, t.listNames = t.spell(countKey), t.spell(listNames)
	return t, nil
}

func (t *Table) spell(query string) string {
	query = strings.NewReplacer("{table}", t.name, "{now_ms}", dialects[t.dialect].nowMs).Replace(query)
	for n := 1; t.dialect == PostgreSQL && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(n), 1)
	}
	return query
}

// Schema returns the statements that [Table.Create] runs, for a migration tool.
func (t *Table) Schema() []string {
	var schema []string
	for _, statement := range dialects[t.dialect].create {
		schema = append(schema, t.spell(statement))
	}
	return schema
}

// Create creates the table and its index unless they exist. Several processes may do so at once.
func (t *Table) Create(ctx context.Context) error {
	for _, statement := range t.Schema() {
		// On PostgreSQL, IF NOT EXISTS fails for the loser of a race.
		err := retry(ctx, func() error {
			_, err := t.db.ExecContext(ctx, statement)
			return err
		})
		if err != nil {
			return t.failure("create", err)
		}
	}
	return nil
}

// Record writes the key in the caller's transaction, and reports whether this is its first
// delivery. If so, apply the effect in tx and commit. A repeat is no error, and leaves tx usable.
// While another transaction has recorded the key and not ended, Record waits for it.
//
// After an error, roll tx back and start again: the database may have ended it already. That is to
// be expected on MySQL when a holder rolls back while several wait (a deadlock), and on PostgreSQL
// above READ COMMITTED. Make Record the first statement, so that little is lost.
func (t *Table) Record(ctx context.Context, tx *sql.Tx, key Key) (first bool, err error) {
	if err := key.Validate(); err != nil {
		return false, err
	}
	changed, err := rowsChanged(tx.ExecContext(ctx, t.record, []byte(key.Scope), []byte(key.Name)))
	return changed == 1, t.failure("record a key in", err)
}

// Do begins a transaction, records the key and, on its first delivery only, calls effect and
// commits. It reports whether it did. It makes up to ten tries to record the key, and calls effect
// at most once; if effect fails or panics, nothing is kept.
//
// After any error it is safe to call Do again, also when a commit's outcome is unknown.
func (t *Table) Do(ctx context.Context, key Key, effect func(*sql.Tx) error) (first bool, err error) {
	if err := key.Validate(); err != nil {
		return false, err
	}
	var tx *sql.Tx
	// Telling a deadlock from other failures takes a driver's types, and any is safe to retry here.
	err = retry(ctx, func() (err error) {
		if tx, err = t.db.BeginTx(ctx, nil); err != nil {
			return t.failure("begin a transaction on", err)
		}
		if first, err = t.Record(ctx, tx, key); err != nil {
			_ = tx.Rollback() // the first error says more
		}
		return err
	})
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if !first {
		return false, nil
	}
	if err := effect(tx); err != nil {
		return false, err
	}
	err = tx.Commit()
	return err == nil, t.failure("commit to", err)
}

// Purge deletes up to limit keys, 1 to 10,000, that were recorded more than age ago, and returns
// how many. Repeat it while that equals limit. A purged key's next delivery counts as its first.
func (t *Table) Purge(ctx context.Context, age time.Duration, limit int) (int, error) {
	if err := validateAge(age); err != nil {
		return 0, err
	}
	if limit < 1 || limit > maxPurgeRows {
		return 0, fmt.Errorf("%w limit %d: want 1 to %d", ErrInvalid, limit, maxPurgeRows)
	}
	deleted, err := rowsChanged(t.db.ExecContext(ctx, t.purge, age.Milliseconds(), limit))
	return int(deleted), t.failure("purge", err)
}

// IsFinished reports whether a transaction that recorded the key has committed.
func (t *Table) IsFinished(ctx context.Context, key Key) (bool, error) {
	if err := key.Validate(); err != nil {
		return false, err
	}
	var count int
	err := t.db.QueryRowContext(ctx, t.countKey, []byte(key.Scope), []byte(key.Name)).Scan(&count)
	return count > 0, t.failure("read", err)
}

// EachFinished calls visit with the name of every key of the scope, and stops at its first error.
// It reads in batches, and holds no connection while visit runs.
func (t *Table) EachFinished(ctx context.Context, scope string, visit func(name string) error) error {
	return t.Recent(math.MaxInt64).EachFinished(ctx, scope, visit)
}

// Recent returns a view of the table whose EachFinished lists only the keys recorded within age.
func (t *Table) Recent(age time.Duration) History {
	return recentKeys{Table: t, age: age}
}

type recentKeys struct {
	*Table
	age time.Duration
}

func (r recentKeys) EachFinished(ctx context.Context, scope string, visit func(name string) error) error {
	if err := errors.Join(validateScope(scope), validateAge(r.age)); err != nil {
		return err
	}
	for after := ""; ; {
		names, err := r.namesAfter(ctx, scope, after)
		if err != nil {
			return r.failure("read", err)
		}
		for _, after = range names {
			if err := visit(after); err != nil {
				return err
			}
		}
		if len(names) < listBatchRows {
			return nil
		}
	}
}

func (r recentKeys) namesAfter(ctx context.Context, scope, after string) (names []string, err error) {
	rows, err := r.db.QueryContext(ctx, r.listNames, []byte(scope), []byte(after), r.age.Milliseconds(), listBatchRows)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		var name string
		err = rows.Scan(&name)
		names = append(names, name)
	}
	return names, errors.Join(err, rows.Err(), rows.Close())
}

func (t *Table) failure(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s table %s: %w", action, t.name, err)
}

func validateScope(scope string) error {
	return Key{Scope: scope, Name: "any"}.Validate()
}

func validateAge(age time.Duration) error {
	if age < time.Millisecond {
		return fmt.Errorf("%w age %v: want at least 1ms", ErrInvalid, age)
	}
	return nil
}

func rowsChanged(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func retry(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		if err == nil || tries == maxTries {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		case <-time.After(rand.N(maxTryPause)):
		}
	}
}
