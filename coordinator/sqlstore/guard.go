package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// commitGuarded is commitCreating for a write under a guard. It creates no table unless the guard holds.
func (s *Store) commitGuarded(ctx context.Context, guard base.Guard, needed tables, access access, body func(*transaction) error) error {
	return s.withIncarnationSQL(ctx, func(incarnationSQL string) error {
		guarded := func(body func(*transaction) error) error {
			return s.commit(ctx, access, func(t *transaction) error {
				t.require(guardCheck(t, guard, incarnationSQL))
				return body(t)
			})
		}
		err := guarded(body)
		if !s.lacksTables(err) {
			return err
		}
		// The missing table may be the guard's or the body's. A guard that names anything was made from tables that existed.
		namesNothing := guard.Key == "" && guard.OwnKey == "" && guard.Incarnation == "" && s.dialect.local
		if err := guarded(func(*transaction) error { return nil }); s.lacksTables(err) && !namesNothing {
			return fmt.Errorf("%w: firn's tables are missing", base.ErrGuard)
		} else if err != nil && !s.lacksTables(err) {
			return err
		}
		if err := s.create(ctx, needed); err != nil {
			return err
		}
		return guarded(body)
	})
}

// guardCheck checks the schema and the guard with one query. It locks no row of firn_state, so a
// transaction that has passed it may commit after the guard's key has changed, within maxWait.
func guardCheck(t *transaction, guard base.Guard, incarnationSQL string) requirement {
	var incarnation sql.NullString
	keyHolds, ownKeyHolds := true, true
	columns := []column{{sql: incarnationSQL, into: &incarnation}}
	if guard.Key != "" {
		columns = append(columns, column{
			"EXISTS (SELECT 1 FROM firn_state WHERE name = ? AND data = ?)", []any{guard.Key, notNull(guard.Value)}, &keyHolds,
		})
	}
	if guard.OwnKey != "" {
		columns = append(columns, column{
			"EXISTS (SELECT 1 FROM firn_state s WHERE s.name = ? AND s.version >= ?)", []any{guard.OwnKey, guard.OwnVersion}, &ownKeyHolds,
		})
	}
	c := schemaCheck(t, columns...)
	schemaVerdict := c.verdict
	c.verdict = func(found bool) error {
		switch err := schemaVerdict(found); {
		case err != nil:
			return err
		case !incarnation.Valid:
			return errStandby
		case incarnation.String != withoutCreationTime(guard.Incarnation):
			return fmt.Errorf("%w: its incarnation has changed", base.ErrGuard)
		case !keyHolds:
			return fmt.Errorf("%w: %s has changed", base.ErrGuard, guard.Key)
		case !ownKeyHolds:
			return fmt.Errorf("%w: %s is missing or behind", base.ErrGuard, guard.OwnKey)
		}
		return nil
	}
	return c
}

// trustedMs limits a reading of the store's clock to what the call's guard, if any, allows.
func trustedMs(t *transaction, nowMs int64) int64 {
	guard, _ := base.GuardOf(t.ctx)
	return guard.TrustedMs(nowMs)
}
