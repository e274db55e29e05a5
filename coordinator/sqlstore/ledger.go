package sqlstore

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/firn-id/firn/pkg/once"
)

// expires_ms ends an entry's retention, and the index lists entries in that order for Sweep.
var ledgerTables = tables{
	"firn_ledger (scope {name} NOT NULL, name {key} NOT NULL, token {name} NOT NULL, fingerprint {name} NOT NULL, " +
		"is_finished BOOLEAN NOT NULL, hold_ends_ms BIGINT NOT NULL, expires_ms BIGINT NOT NULL, data {bytes} NOT NULL, " +
		"PRIMARY KEY (scope, name), UNIQUE (expires_ms, scope, name))",
}

const (
	// whereRetained takes a scope and a name.
	whereRetained = " WHERE scope = ? AND name = ? AND expires_ms > {now_ms}"
	// whereHeld takes a token too.
	whereHeld = whereRetained + " AND token = ? AND NOT is_finished"
	// rewriteEntry takes a scope and a name.
	rewriteEntry = "UPDATE firn_ledger SET token = token WHERE scope = ? AND name = ?"

	ledgerPageLen = 500
)

var _ once.Ledger = (*Store)(nil)

// Abandon implements [once.Ledger].
func (s *Store) Abandon(ctx context.Context, key once.Key, token string) error {
	return s.transactAttached(ctx, ledgerTables, writing, func(t *transaction) error {
		if t.exec("DELETE FROM firn_ledger"+whereHeld, key.Scope, []byte(key.Name), token) != 1 {
			return refusal{once.ErrStaleToken}
		}
		return nil
	})
}

// IsFinished implements [once.Ledger].
func (s *Store) IsFinished(ctx context.Context, key once.Key) (finished bool, err error) {
	err = s.transactAttached(ctx, ledgerTables, reading, func(t *transaction) error {
		_, finished = t.number("SELECT 1 FROM firn_ledger"+whereRetained+" AND is_finished", key.Scope, []byte(key.Name))
		return nil
	})
	return finished && err == nil, err
}

// EachFinished implements [once.Ledger]. It holds no connection while it calls visit.
func (s *Store) EachFinished(ctx context.Context, scope string, visit func(name string) error) error {
	type row struct {
		name     []byte
		finished bool
	}
	// Rows are filtered here, so that a page is as quick among expired entries as among others.
	const next = "SELECT name, is_finished AND expires_ms > {now_ms} FROM firn_ledger WHERE scope = ? AND name > ? ORDER BY name LIMIT ?"
	for after := notNull(nil); ; {
		var page []row
		err := s.transactAttached(ctx, ledgerTables, reading, func(t *transaction) error {
			page = nil
			t.each(func(rows *sql.Rows) error {
				page = append(page, row{})
				return rows.Scan(&page[len(page)-1].name, &page[len(page)-1].finished)
			}, next, scope, after, ledgerPageLen)
			return nil
		})
		for i := 0; i < len(page) && err == nil; i++ {
			if after = page[i].name; page[i].finished {
				err = visit(string(after))
			}
		}
		if err != nil || len(page) < ledgerPageLen {
			return err
		}
	}
}

// Sweep implements [once.Ledger]. It deletes by primary key, and so locks rows as claims do.
func (s *Store) Sweep(ctx context.Context, limit int) (int, error) {
	var deleted int64
	err := s.transactAttached(ctx, ledgerTables, writing, func(t *transaction) error {
		deleted = 0
		nowMs, expired := trustedMs(t, clock(t)), map[string][][]byte{}
		t.each(func(rows *sql.Rows) error {
			var scope string
			var name []byte
			err := rows.Scan(&scope, &name)
			expired[scope] = append(expired[scope], name)
			return err
		}, "SELECT scope, name FROM firn_ledger WHERE expires_ms <= ? ORDER BY expires_ms LIMIT ?", nowMs, max(limit, 0))
		for _, scope := range slices.Sorted(maps.Keys(expired)) {
			for names := range slices.Chunk(expired[scope], maxListed) {
				// The time is checked again, as a key may have been claimed since. The sum keeps the
				// planner off its index, where it would walk through the whole backlog.
				deleted += t.exec("DELETE FROM firn_ledger WHERE expires_ms + 0 <= ? AND scope = ? AND name IN ("+listOf("?", len(names))+")",
					withList(names, nowMs, scope)...)
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return int(deleted), nil
}
