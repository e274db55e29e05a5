package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// sqliteOptions make commits durable and take the write lock at BEGIN. SQLite's own wait for a lock
// ignores contexts, and is skipped when two processes switch to WAL at once, so it is kept short
// and the store retries around it.
const sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(50)&_pragma=journal_mode(WAL)" +
	"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"

// OpenSQLite opens the database file at path, creating it and its folder if need be. Processes on
// one host may share the file.
func OpenSQLite(path string) (*Store, error) {
	store, err := openSQLite(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the SQLite database %q: %w", path, err)
	}
	return store, nil
}

func openSQLite(path string) (*Store, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return nil, errors.New("that is not the path of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("it is a folder; name a file")
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: sqliteOptions}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	// SQLite has one writer at a time, and callers queue better in the pool than on the file's lock.
	db.SetMaxOpenConns(1)

	file := &sqliteFile{}
	store := &Store{db: db, dialect: file}
	err = store.retryBusy(context.Background(), db.Ping)
	if err == nil {
		file.path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		file.opened, err = os.Stat(file.path)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	store.address = "sqlite://" + filepath.ToSlash(file.path)
	return store, nil
}

// sqliteFile is the dialect of one SQLite database.
type sqliteFile struct {
	path   string
	opened fs.FileInfo
}

func (*sqliteFile) nowMs() string { return "CAST(ROUND(unixepoch('subsec') * 1000) AS BIGINT)" }

// statementContext lets a transaction finish once begun. It is local and short, and an interrupt
// would cost the connection.
func (*sqliteFile) statementContext(ctx context.Context) context.Context {
	return context.WithoutCancel(ctx)
}

func (*sqliteFile) isBusy(err error) bool {
	const primaryCode = 0xff
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&primaryCode == sqlite3.SQLITE_BUSY
}

func (*sqliteFile) isMissingTable(err error) bool {
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && strings.Contains(cause.Error(), "no such table")
}

// detached notices a deleted or replaced file. SQLite would go on writing to the old one, unseen by
// processes that start later and number their workers from 0 again.
func (f *sqliteFile) detached() (bool, error) {
	current, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return err == nil && !os.SameFile(f.opened, current), err
}
