package sqlstore

import (
	"cmp"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// pipeline sends the statements that are held back and, unless it is empty, one more, in one round
// trip. It returns the number of rows that this one changed.
func (t *transaction) pipeline(query string, args []any) (changed int64) {
	batch, checks := new(pgx.Batch), t.heldBack
	for _, c := range checks {
		batch.Queue(t.dialect.spell(c.query), c.args...)
	}
	if t.heldBack = nil; query != "" {
		batch.Queue(t.dialect.spell(query), args...)
	}
	ctx, end := t.statementContext()
	defer end()
	t.err = t.conn.Raw(func(driverConn any) error {
		conn := driverConn.(*stdlib.Conn).Conn()
		results := conn.SendBatch(ctx, batch)
		err := readChecks(results, checks)
		if err == nil && query != "" {
			tag, execErr := results.Exec()
			changed, err = tag.RowsAffected(), execErr
		}
		err = cmp.Or(err, results.Close())
		t.begun, t.unreached = true, !t.begun && err != nil && conn.IsClosed()
		return err
	})
	return changed
}

// readChecks returns the first failure, in the order of the statements.
func readChecks(results pgx.BatchResults, checks []requirement) (err error) {
	for _, c := range checks {
		if c.into == nil {
			_, err = results.Exec()
		} else if err = results.QueryRow().Scan(c.into...); err == nil || errors.Is(err, pgx.ErrNoRows) {
			err = c.verdict(err == nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
