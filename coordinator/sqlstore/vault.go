package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/shortcode"
)

// ends_ms is when a code expires or was revoked. The index lists a space's codes in order of reuse.
var vaultTables = tables{
	"firn_codes (space {name} NOT NULL, number BIGINT NOT NULL, ends_ms BIGINT NOT NULL, is_revoked BOOLEAN NOT NULL, " +
		"data {bytes} NOT NULL, PRIMARY KEY (space, number), UNIQUE (space, ends_ms, number))",
}

var _ shortcode.Vault = (*Store)(nil)

func endOfCode(t *transaction, ttl time.Duration) (endsMs int64) {
	if ttl == 0 {
		return math.MaxInt64
	}
	return clock(t) + ttl.Milliseconds()
}

// PutCodes implements [shortcode.Vault].
func (s *Store) PutCodes(ctx context.Context, space string, numbers []int64, value []byte, ttl time.Duration) error {
	// Rows that are locked in one order cannot deadlock.
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	return s.transactAttached(ctx, vaultTables, writing, func(t *transaction) error {
		endsMs := endOfCode(t, ttl)
		for batch := range slices.Chunk(numbers, maxListed) {
			var args []any
			for _, number := range batch {
				args = append(args, space, number, endsMs, notNull(value))
			}
			const insert = "INSERT INTO firn_codes (space, number, ends_ms, is_revoked, data) VALUES "
			if t.exec(insert+listOf("(?, ?, ?, FALSE, ?)", len(batch))+" {if_new}", args...) != int64(len(batch)) {
				return remedy.Attach(fmt.Errorf("a new code of space %s is stored already, so its counter went back; advance the tag %s%[1]s",
					space, shortcode.CounterPrefix), remedy.AdvanceTag, shortcode.CounterPrefix+space)
			}
		}
		return nil
	})
}

// ReuseCodes implements [shortcode.Vault].
func (s *Store) ReuseCodes(ctx context.Context, space string, count int, cooldown time.Duration, value []byte, ttl time.Duration) (numbers []int64, err error) {
	err = s.transactAttached(ctx, vaultTables, writing, func(t *transaction) error {
		numbers = nil
		// A row that a rival reused while this waited for its lock is passed over for the next.
		const rested = "SELECT number FROM firn_codes WHERE space = ? AND ends_ms <= ? ORDER BY ends_ms, number LIMIT ? {lock}"
		t.each(func(rows *sql.Rows) error {
			numbers = append(numbers, 0)
			return rows.Scan(&numbers[len(numbers)-1])
		}, rested, space, trustedMs(t, clock(t))-cooldown.Milliseconds(), count)
		if len(numbers) < count {
			return refusal{shortcode.ErrExhausted}
		}
		endsMs := endOfCode(t, ttl)
		for batch := range slices.Chunk(numbers, maxListed) {
			t.exec("UPDATE firn_codes SET ends_ms = ?, is_revoked = FALSE, data = ? WHERE space = ? AND number IN ("+listOf("?", len(batch))+")",
				withList(batch, endsMs, notNull(value), space)...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return numbers, nil
}

// CodeValue implements [shortcode.Vault].
func (s *Store) CodeValue(ctx context.Context, space string, number int64) (value []byte, err error) {
	err = s.transactAttached(ctx, vaultTables, reading, func(t *transaction) error {
		var revoked, ended bool
		found := t.row(func(rows *sql.Rows) error { return rows.Scan(&value, &revoked, &ended) },
			"SELECT data, is_revoked, ends_ms <= {now_ms} FROM firn_codes WHERE space = ? AND number = ?", space, number)
		switch {
		case !found:
			return refusal{shortcode.ErrUnknownCode}
		case revoked:
			return refusal{shortcode.ErrRevoked}
		case ended:
			return refusal{shortcode.ErrExpired}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return notNull(value), nil
}

// RevokeCode implements [shortcode.Vault].
func (s *Store) RevokeCode(ctx context.Context, space string, number int64) error {
	return s.transactAttached(ctx, vaultTables, writing, func(t *transaction) error {
		const revoke = "UPDATE firn_codes SET ends_ms = CASE WHEN ends_ms > {now_ms} THEN {now_ms} ELSE ends_ms END, " +
			"is_revoked = TRUE, data = ? WHERE space = ? AND number = ? AND NOT is_revoked"
		// The look comes first: a code that is put between the two must not pass for one that was revoked.
		if _, found := t.number("SELECT 1 FROM firn_codes WHERE space = ? AND number = ?", space, number); !found {
			return refusal{shortcode.ErrUnknownCode}
		}
		if t.exec(revoke, notNull(nil), space, number) == 0 {
			t.rewrite("UPDATE firn_codes SET is_revoked = is_revoked WHERE space = ? AND number = ?", space, number)
		}
		return nil
	})
}
