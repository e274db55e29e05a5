package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/group"
)

var (
	errNoParent = errors.New("the worker tables are not set up")
	errDetached = errors.New("the database was deleted or replaced while open; restart firn")
)

// Store is a [coordinator.NumberedStore], a shortcode.Catalog, a shortcode.Vault and a once.Ledger
// on an SQL database.
type Store struct {
	db      *sql.DB
	dialect *dialect
	file    *sqliteFile // nil for a database server
	address string
	queues  *queues
	creates *group.Queue[createCall]
	probe   atomic.Pointer[incarnationProbe]
	// enginesChecked has the time when each of MySQL's tables, by name, was last seen to have transactions.
	enginesChecked *sync.Map
}

var _ coordinator.NumberedStore = (*Store)(nil)

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Address implements [coordinator.Store].
func (s *Store) Address() string { return s.address }

// Now implements [coordinator.Store].
func (s *Store) Now(ctx context.Context) (nowMs int64, err error) {
	err = s.transact(ctx, workerTables, exclusive, func(t *transaction) error {
		nowMs = clock(t)
		t.exec("DELETE FROM firn_clock")
		t.exec("INSERT INTO firn_clock (id, touched_ms) VALUES (1, ?)", nowMs)
		return nil
	})
	return nowMs, err
}

// Init implements [coordinator.Store].
func (s *Store) Init(ctx context.Context, identity func(parent int64) []byte) error {
	return s.transact(ctx, workerTables, exclusive, func(t *transaction) error {
		parent, _, err := s.counter(t)
		if errors.Is(err, errNoParent) {
			parent = 1 + rand.Int64N(math.MaxInt64)
			t.exec("DELETE FROM firn_worker_counter")
			t.exec("DELETE FROM firn_workers WHERE worker = ?", anchorWorker)
			t.exec("INSERT INTO firn_worker_counter (id, parent, next_worker) VALUES (1, ?, 0)", parent)
			t.exec("INSERT INTO firn_workers (worker, version, data) VALUES (?, ?, ?)", anchorWorker, parent, notNull(nil))
		} else if err != nil {
			return err
		}
		if _, found := t.number("SELECT id FROM firn_identity"); !found && t.err == nil && identity(parent) != nil {
			t.exec("INSERT INTO firn_identity (id, data) VALUES (1, ?)", notNull(identity(parent)))
		} else {
			t.rewrite("UPDATE firn_identity SET data = data")
		}
		return nil
	})
}

// Read implements [coordinator.Store].
func (s *Store) Read(ctx context.Context, keys []string) (coordinator.Snapshot, error) {
	return s.snapshot(ctx, func(t *transaction) (entries []coordinator.Entry) {
		for _, key := range keys {
			if worker, ok := workerOf(key); ok {
				entries = append(entries, selectEntries(t, worker, worker)...)
			}
		}
		return entries
	})
}

// List implements [coordinator.Store].
func (s *Store) List(ctx context.Context, _ string) (coordinator.Snapshot, error) {
	return s.snapshot(ctx, func(t *transaction) []coordinator.Entry { return selectEntries(t, 0, math.MaxInt64) })
}

// Create implements [coordinator.Store]. The label is not kept.
func (s *Store) Create(ctx context.Context, _ string, data []byte, limit int64) (entry coordinator.Entry, err error) {
	err = s.transact(ctx, workerTables, exclusive, func(t *transaction) error {
		_, worker, err := s.counter(t)
		if err != nil {
			return err
		}
		for worker < limit && exists(t, worker) {
			worker++
		}
		if worker >= limit {
			return coordinator.ErrPoolFull
		}
		t.exec("UPDATE firn_worker_counter SET next_worker = ?", worker+1)
		entry = insert(t, worker, data)
		return nil
	})
	return entry, err
}

// CreateAt implements [coordinator.NumberedStore]. It leaves NextWorker as it is.
func (s *Store) CreateAt(ctx context.Context, worker int64, data []byte) (entry coordinator.Entry, err error) {
	if worker < 0 {
		return entry, fmt.Errorf("worker %d is negative", worker)
	}
	err = s.transact(ctx, workerTables, exclusive, func(t *transaction) error {
		if _, _, err := s.counter(t); err != nil {
			return err
		}
		if exists(t, worker) {
			return coordinator.ErrConflict
		}
		entry = insert(t, worker, data)
		return nil
	})
	return entry, err
}

// Swap implements [coordinator.Store]. Records count as gone while their parent is.
func (s *Store) Swap(ctx context.Context, entries []coordinator.Entry) (nowMs int64, err error) {
	// Rows that are locked in one order cannot deadlock.
	entries = slices.SortedFunc(slices.Values(entries), func(a, b coordinator.Entry) int { return cmp.Compare(a.Key, b.Key) })
	err = s.transact(ctx, workerTables, writing, func(t *transaction) error {
		if _, _, err := s.counter(t); errors.Is(err, errNoParent) || errors.Is(err, errDetached) {
			return fmt.Errorf("%w: %w", coordinator.ErrConflict, err)
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			const update = "UPDATE firn_workers SET data = ?, version = version + 1 WHERE worker = ? AND version = ?"
			if worker, ok := workerOf(entry.Key); !ok || t.exec(update, notNull(entry.Data), worker, entry.Version) != 1 {
				return coordinator.ErrConflict
			}
		}
		nowMs = clock(t)
		return nil
	})
	return nowMs, err
}

func (s *Store) snapshot(ctx context.Context, entries func(*transaction) []coordinator.Entry) (snapshot coordinator.Snapshot, err error) {
	err = s.transact(ctx, workerTables, reading, func(t *transaction) (err error) {
		snapshot = coordinator.Snapshot{}
		t.each(func(rows *sql.Rows) error {
			err := rows.Scan(&snapshot.Identity)
			snapshot.Identity = notNull(snapshot.Identity)
			return err
		}, "SELECT data FROM firn_identity")
		snapshot.Entries = entries(t)
		snapshot.Parent, snapshot.NextWorker, err = s.counter(t)
		switch {
		case errors.Is(err, errDetached):
			snapshot = coordinator.Snapshot{}
		case errors.Is(err, errNoParent):
			snapshot.Entries = nil
		default:
			return err
		}
		return nil
	})
	return snapshot, err
}

// counter returns the parent and the next worker, or errNoParent or errDetached.
func (s *Store) counter(t *transaction) (parent, nextWorker int64, err error) {
	if err := s.file.checkAttached(); err != nil {
		return 0, 0, err
	}
	t.each(func(rows *sql.Rows) error { return rows.Scan(&parent, &nextWorker) },
		"SELECT c.parent, c.next_worker FROM firn_worker_counter c JOIN firn_workers w ON w.version = c.parent WHERE w.worker = ?",
		anchorWorker)
	if parent == 0 {
		return 0, 0, errNoParent
	}
	return parent, nextWorker, nil
}

func clock(t *transaction) int64 {
	nowMs, _ := t.number("SELECT {now_ms}")
	return nowMs
}

func selectEntries(t *transaction, first, last int64) (entries []coordinator.Entry) {
	t.each(func(rows *sql.Rows) error {
		var entry coordinator.Entry
		err := rows.Scan(&entry.Worker, &entry.Version, &entry.Data)
		entry.Key, entry.Data = keyOf(entry.Worker), notNull(entry.Data)
		entries = append(entries, entry)
		return err
	}, "SELECT worker, version, data FROM firn_workers WHERE worker BETWEEN ? AND ? ORDER BY worker", first, last)
	return entries
}

func exists(t *transaction, worker int64) bool {
	_, found := t.number("SELECT version FROM firn_workers WHERE worker = ?", worker)
	return found
}

func insert(t *transaction, worker int64, data []byte) coordinator.Entry {
	t.exec("INSERT INTO firn_workers (worker, version, data) VALUES (?, 0, ?)", worker, notNull(data))
	return coordinator.Entry{Key: keyOf(worker), Worker: worker, Data: data}
}

func keyOf(worker int64) string { return strconv.FormatInt(worker, 10) }

func workerOf(key string) (worker int64, ok bool) {
	worker, err := strconv.ParseInt(key, 10, 64)
	return worker, err == nil && worker >= 0 && key == keyOf(worker)
}

// notNull keeps empty data apart from none, which drivers and the coordinator both take nil for.
func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
