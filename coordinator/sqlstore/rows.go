package sqlstore

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/once"
)

// A page of the largest codes has 4 MB, and one of the largest idempotency keys 16 MB.
const (
	codePageLen = 1000
	keyPageLen  = 250
)

var (
	_ base.Lister = baseStore{}
	_ base.Rows   = baseStore{}
)

// readExisting runs body unless its tables are missing, and creates none.
func (b baseStore) readExisting(ctx context.Context, body func(*transaction)) error {
	if err := b.store.file.checkAttached(); err != nil {
		return b.store.explain(err)
	}
	err := b.store.commit(ctx, reading, withSchemaCheck(func(t *transaction) error {
		if t.dialect == postgresDialect {
			// Until a newly loaded table has statistics, the planner would sort all of it for each page.
			t.exec("SET LOCAL enable_sort = off")
		}
		if t.err == nil {
			body(t)
		}
		return nil
	}))
	if b.store.lacksTables(err) {
		return nil
	}
	return b.store.explain(err)
}

func (b baseStore) Pins(ctx context.Context) (map[string]string, error) {
	pins := map[string]string{}
	err := b.readExisting(ctx, func(t *transaction) {
		clear(pins)
		t.each(func(rows *sql.Rows) error {
			var key, value string
			err := rows.Scan(&key, &value)
			pins[key] = value
			return err
		}, "SELECT name, data FROM firn_pins")
	})
	if err != nil {
		return nil, err
	}
	return pins, nil
}

func (b baseStore) SpaceNames(ctx context.Context) (names []string, err error) {
	err = b.readExisting(ctx, func(t *transaction) {
		names = nil
		t.each(func(rows *sql.Rows) error {
			names = append(names, "")
			return rows.Scan(&names[len(names)-1])
		}, "SELECT name FROM firn_spaces")
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func (b baseStore) EachCode(ctx context.Context, space string, visit func(base.Code) error) error {
	const next = "SELECT number, ends_ms, is_revoked, data FROM firn_codes WHERE space = ? AND number > ? ORDER BY number LIMIT ?"
	for after := int64(math.MinInt64); ; {
		var page []base.Code
		err := b.readExisting(ctx, func(t *transaction) {
			page = nil
			t.each(func(rows *sql.Rows) error {
				var code base.Code
				err := rows.Scan(&code.Number, &code.EndsMs, &code.Revoked, &code.Value)
				code.Value = notNull(code.Value)
				page = append(page, code)
				return err
			}, next, space, after, codePageLen)
		})
		for i := 0; i < len(page) && err == nil; i++ {
			after, err = page[i].Number, visit(page[i])
		}
		if err != nil || len(page) < codePageLen {
			return err
		}
	}
}

// EachKey goes scope by scope, as MariaDB uses no index to compare two columns at once.
func (b baseStore) EachKey(ctx context.Context, visit func(base.Key) error) error {
	for scope := ""; ; {
		found := false
		err := b.readExisting(ctx, func(t *transaction) {
			found = t.row(func(rows *sql.Rows) error { return rows.Scan(&scope) }, "SELECT scope FROM firn_ledger WHERE scope > ? ORDER BY scope LIMIT 1", scope)
		})
		if err == nil && found {
			err = b.eachKeyOf(ctx, scope, visit)
		}
		if err != nil || !found {
			return err
		}
	}
}

func (b baseStore) eachKeyOf(ctx context.Context, scope string, visit func(base.Key) error) error {
	const next = "SELECT name, token, fingerprint, is_finished, hold_ends_ms, expires_ms, data FROM firn_ledger " +
		"WHERE scope = ? AND name > ? ORDER BY name LIMIT ?"
	for after := ""; ; {
		var page []base.Key
		var nowMs int64
		err := b.readExisting(ctx, func(t *transaction) {
			page, nowMs = nil, clock(t)
			t.each(func(rows *sql.Rows) error {
				key := base.Key{Scope: scope}
				err := rows.Scan(&key.Name, &key.Token, &key.Fingerprint, &key.Finished, &key.HoldEndsMs, &key.ExpiresMs, &key.Result)
				key.Result = notNull(key.Result)
				page = append(page, key)
				return err
			}, next, scope, []byte(after), keyPageLen)
		})
		for i := 0; i < len(page) && err == nil; i++ {
			if after = page[i].Name; page[i].ExpiresMs > nowMs {
				err = visit(page[i])
			}
		}
		if err != nil || len(page) < keyPageLen {
			return err
		}
	}
}

func (b baseStore) LoadCodes(ctx context.Context, space string, codes []base.Code) error {
	return base.Load(codes, func(codes []base.Code) error {
		var rows [][]any
		for _, code := range lastOfEach(codes, func(code base.Code) int64 { return code.Number }) {
			if code.Revoked {
				code.Value = nil
			}
			rows = append(rows, []any{space, code.Number, code.EndsMs, code.Revoked, notNull(code.Value)})
		}
		return b.store.transactAttached(ctx, vaultTables, writing, func(t *transaction) error {
			upsert(t, "firn_codes", "space, number", []string{"ends_ms", "is_revoked", "data"}, rows)
			return nil
		})
	})
}

func (b baseStore) EndedCodes(ctx context.Context, space string, untilMs int64, limit int) (numbers []int64, err error) {
	err = b.readExisting(ctx, func(t *transaction) {
		numbers = nil
		t.each(func(rows *sql.Rows) error {
			numbers = append(numbers, 0)
			return rows.Scan(&numbers[len(numbers)-1])
		}, "SELECT number FROM firn_codes WHERE space = ? AND ends_ms <= ? ORDER BY ends_ms, number LIMIT ?", space, untilMs, limit)
	})
	return numbers, err
}

func (b baseStore) RetireCodes(ctx context.Context, space string, numbers []int64, endsMs int64) error {
	return b.store.transactAttached(ctx, vaultTables, writing, func(t *transaction) error {
		const retire = "UPDATE firn_codes SET ends_ms = ?, is_revoked = TRUE, data = ? " +
			"WHERE space = ? AND ends_ms < ? AND (is_revoked OR ends_ms <= {now_ms}) AND number IN ("
		for batch := range slices.Chunk(slices.Sorted(slices.Values(numbers)), maxListed) {
			t.exec(retire+listOf("?", len(batch))+")", withList(batch, endsMs, notNull(nil), space, endsMs)...)
		}
		return nil
	})
}

func (b baseStore) LoadKeys(ctx context.Context, keys []base.Key) error {
	return base.Load(keys, func(keys []base.Key) error {
		var rows [][]any
		for _, key := range lastOfEach(keys, func(key base.Key) once.Key { return once.Key{Scope: key.Scope, Name: key.Name} }) {
			rows = append(rows, []any{key.Scope, []byte(key.Name), key.Token, key.Fingerprint, key.Finished, key.HoldEndsMs, key.ExpiresMs, notNull(key.Result)})
		}
		return b.store.transactAttached(ctx, ledgerTables, writing, func(t *transaction) error {
			upsert(t, "firn_ledger", "scope, name", []string{"token", "fingerprint", "is_finished", "hold_ends_ms", "expires_ms", "data"}, rows)
			return nil
		})
	})
}

// lastOfEach drops the rows that a later one replaces. PostgreSQL refuses to write a row twice in
// one statement.
func lastOfEach[Row any, ID comparable](rows []Row, idOf func(Row) ID) (kept []Row) {
	last := make(map[ID]int, len(rows))
	for i, row := range rows {
		last[idOf(row)] = i
	}
	for i, row := range rows {
		if last[idOf(row)] == i {
			kept = append(kept, row)
		}
	}
	return kept
}

// upsert inserts or replaces rows, which hold the primary key's columns and then the others.
func upsert(t *transaction, table, primaryKey string, others []string, rows [][]any) {
	insert := "INSERT INTO " + table + " (" + primaryKey + ", " + strings.Join(others, ", ") + ") VALUES "
	for batch := range slices.Chunk(rows, maxListed) {
		values := listOf("("+listOf("?", len(batch[0]))+")", len(batch))
		t.exec(insert+values+t.dialect.orReplace(primaryKey, others...), slices.Concat(batch...)...)
	}
}
