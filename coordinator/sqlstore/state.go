package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
)

var stateTables = tables{
	"firn_state (name {ascii} PRIMARY KEY, version BIGINT NOT NULL, written_ms BIGINT NOT NULL, data {bytes} NOT NULL)",
}

// baseStore is a Store as package base sees it.
type baseStore struct{ store *Store }

// Base is for firn's own packages. It is no stable API.
func (s *Store) Base() base.Store { return baseStore{s} }

func (b baseStore) Local() bool { return b.store.dialect.local }

func (b baseStore) Get(ctx context.Context, keys ...string) (base.Reading, error) {
	if err := base.CheckKeys(keys...); err != nil {
		return base.Reading{}, err
	}
	var incarnation string
	var found []base.Item
	err := b.store.withIncarnationSQL(ctx, func(expression string) error {
		return b.store.commitCreating(ctx, stateTables, reading, func(t *transaction) (err error) {
			if err := b.store.file.checkAttached(); err != nil {
				return err
			}
			if incarnation, err = readIncarnation(t, expression); err != nil {
				return err
			}
			found = nil
			if len(keys) > 0 {
				found = selectItems(t, "name IN ("+listOf("?", len(keys))+")", withList(keys)...)
			}
			return nil
		})
	})
	if err != nil {
		return base.Reading{}, b.markNoTable(b.store.explain(err))
	}
	items := make([]base.Item, len(keys))
	for i, key := range keys {
		items[i].Key = key
		if at := slices.IndexFunc(found, func(item base.Item) bool { return item.Key == key }); at >= 0 {
			items[i] = found[at]
		}
	}
	return base.Reading{Items: items, Incarnation: incarnation}, nil
}

func (b baseStore) Scan(ctx context.Context, prefix, after string, limit int) (items []base.Item, err error) {
	if err := base.CheckScan(prefix, after, limit); err != nil {
		return nil, err
	}
	const pastPrintable = "\x7f"
	err = b.transact(ctx, reading, func(t *transaction) error {
		items = selectItems(t, "name >= ? AND name > ? AND name < ? ORDER BY name LIMIT ?", prefix, after, prefix+pastPrintable, limit)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

func (b baseStore) Swap(ctx context.Context, key string, version int64, value []byte) (base.Item, error) {
	if err := base.CheckWrite(key, value); err != nil {
		return base.Item{}, err
	}
	item := base.Item{Key: key, Value: notNull(value), Version: version + 1}
	err := b.transact(ctx, writing, func(t *transaction) error {
		item.WrittenMs = clock(t)
		var changed int64
		if version == 0 {
			changed = t.exec("INSERT INTO firn_state (name, version, written_ms, data) VALUES (?, 1, ?, ?) {if_new}", key, item.WrittenMs, item.Value)
		} else {
			changed = t.exec("UPDATE firn_state SET version = version + 1, written_ms = ?, data = ? WHERE name = ? AND version = ?",
				item.WrittenMs, item.Value, key, version)
		}
		if changed != 1 {
			return refusal{base.ErrChanged}
		}
		return nil
	})
	if err != nil {
		return base.Item{}, err
	}
	return item, nil
}

func (b baseStore) Delete(ctx context.Context, key string, version int64) error {
	if err := base.CheckKeys(key); err != nil {
		return err
	}
	return b.transact(ctx, writing, func(t *transaction) error {
		if t.exec("DELETE FROM firn_state WHERE name = ? AND version = ?", key, version) != 1 {
			return refusal{base.ErrChanged}
		}
		return nil
	})
}

func (b baseStore) transact(ctx context.Context, access access, body func(*transaction) error) error {
	return b.markNoTable(b.store.transactAttached(ctx, stateTables, access, body))
}

// markNoTable adds base.ErrNoTable to an error that comes of a lack of rights to create firn_state.
func (b baseStore) markNoTable(err error) error {
	if !b.store.dialect.failed(err, denied) {
		return err
	}
	// MySQL does not tell a user with rights on single tables that another table is missing.
	hidden := b.store.dialect == mysqlDialect && strings.Contains(err.Error(), "SELECT command") && strings.Contains(err.Error(), "firn_state")
	if hidden || errors.Is(err, errCannotCreate) {
		return fmt.Errorf("%w: %w", base.ErrNoTable, err)
	}
	return err
}

func selectItems(t *transaction, condition string, args ...any) (items []base.Item) {
	t.each(func(rows *sql.Rows) error {
		var item base.Item
		err := rows.Scan(&item.Key, &item.Version, &item.WrittenMs, &item.Value)
		item.Value = notNull(item.Value)
		items = append(items, item)
		return err
	}, "SELECT name, version, written_ms, data FROM firn_state WHERE "+condition, args...)
	return items
}
