package sqlstore

import (
	"context"
	"database/sql"
	"time"
)

// DropValues walks the index of ends. It looks before it writes, so that an idle space costs one read.
func (b baseStore) DropValues(ctx context.Context, space string, afterMs int64, keep time.Duration, limit int) (untilMs int64, more bool, err error) {
	const next = "SELECT COUNT(*), COALESCE(MAX(ends_ms), 0) FROM " +
		"(SELECT ends_ms FROM firn_codes WHERE space = ? AND ends_ms > ? AND ends_ms <= ? ORDER BY ends_ms LIMIT ?) due"
	var count int
	var lastMs int64
	untilMs = afterMs
	err = b.readExisting(ctx, func(t *transaction) {
		dueMs := trustedMs(t, clock(t)) - keep.Milliseconds()
		untilMs = min(afterMs, dueMs)
		t.row(func(rows *sql.Rows) error { return rows.Scan(&count, &lastMs) }, next, space, afterMs, dueMs, limit)
	})
	if err != nil || count == 0 {
		return untilMs, false, err
	}
	err = b.store.transactAttached(ctx, vaultTables, writing, func(t *transaction) error {
		const passed = " WHERE space = ? AND ends_ms > ? AND ends_ms <= ?"
		drop := "UPDATE firn_codes SET data = ?" + passed + " AND LENGTH(data) > 0"
		if t.dialect == sqliteDialect {
			// SQLite merges half-empty pages when rows are deleted, but not when they shrink. So the rows
			// are replaced, also the revoked ones, which have shrunk already.
			drop = "REPLACE INTO firn_codes (space, number, ends_ms, is_revoked, data) SELECT space, number, ends_ms, is_revoked, ? FROM firn_codes" + passed
		}
		t.exec(drop, notNull(nil), space, afterMs, lastMs)
		return nil
	})
	return lastMs, count == limit, err
}
