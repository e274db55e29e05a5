package sqlstore

import (
	"bytes"
	"cmp"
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

type putCall struct {
	space   string
	numbers []int64
	value   []byte
	ttl     time.Duration
}

// PutCodes implements [shortcode.Vault].
func (s *Store) PutCodes(ctx context.Context, space string, numbers []int64, value []byte, ttl time.Duration) error {
	call := putCall{space, slices.Compact(slices.Sorted(slices.Values(numbers))), notNull(bytes.Clone(value)), ttl}
	if len(call.numbers) != 1 {
		return s.queues.puts.Trip(ctx, []*putCall{&call}, true)
	}
	_, err := s.queues.puts.Do(ctx, call)
	return err
}

func putAll(t *transaction, calls []*putCall) error {
	var nowMs int64
	if slices.ContainsFunc(calls, func(c *putCall) bool { return c.ttl != 0 }) {
		nowMs = clock(t)
	}
	var cells []any
	for _, c := range calls {
		endsMs := int64(math.MaxInt64)
		if c.ttl != 0 {
			endsMs = nowMs + c.ttl.Milliseconds()
		}
		for _, number := range c.numbers {
			cells = append(cells, c.space, number, endsMs, c.value)
		}
	}
	const insert, perRow = "INSERT INTO firn_codes (space, number, ends_ms, is_revoked, data) ", 4
	for cells := range slices.Chunk(cells, perRow*maxListed) {
		if values, args := t.dialect.values("?, ?, ?, FALSE, ?", cells); t.exec(insert+values+" {if_new}", args...) != int64(len(cells)/perRow) {
			space := calls[0].space // of several calls, each is then made alone
			return remedy.Attach(fmt.Errorf("a new code of space %s is stored already, so its counter went back; advance the tag %s%[1]s",
				space, shortcode.CounterPrefix), remedy.AdvanceTag, shortcode.CounterPrefix+space)
		}
	}
	return nil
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

type lookUpCall struct {
	space  string
	number int64
	// The results.
	value []byte
	err   error
}

// CodeValue implements [shortcode.Vault].
func (s *Store) CodeValue(ctx context.Context, space string, number int64) ([]byte, error) {
	call, err := s.queues.lookUps.Do(ctx, lookUpCall{space: space, number: number})
	if err = cmp.Or(err, call.err); err != nil {
		return nil, err
	}
	return notNull(call.value), nil
}

func lookUpAll(t *transaction, calls []*lookUpCall) error {
	for space, calls := range sortedRuns(calls, func(c *lookUpCall) (string, int64) { return c.space, c.number }) {
		var numbers []int64
		for _, c := range calls {
			numbers, c.err = append(numbers, c.number), shortcode.ErrUnknownCode
		}
		hasKey, args := among(t.dialect, "space", "number", space, numbers)
		t.each(func(rows *sql.Rows) error {
			var found lookUpCall
			var revoked, ended bool
			err := rows.Scan(&found.number, &found.value, &revoked, &ended)
			if revoked {
				found.err = shortcode.ErrRevoked
			} else if ended {
				found.err = shortcode.ErrExpired
			}
			for _, c := range calls {
				if c.number == found.number {
					c.value, c.err = bytes.Clone(found.value), found.err
				}
			}
			return err
		}, "SELECT number, data, is_revoked, ends_ms <= {now_ms} FROM firn_codes WHERE "+hasKey, args...)
	}
	return nil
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
