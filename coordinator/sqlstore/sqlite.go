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

// sqliteOptions make commits durable. SQLite's own wait for a lock ignores contexts, and is skipped
// when two processes switch to WAL at once, so it is kept short and the store retries around it.
const sqliteOptions = "_pragma=busy_timeout(50)&_pragma=journal_mode(WAL)" +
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
	store := &Store{db: db, dialect: sqliteDialect, file: file}
	err = store.retryRaces(context.Background(), db.Ping)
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
	return store.openQueues(), nil
}

var sqliteDialect = &dialect{
	words: strings.NewReplacer(
		"{bytes}", "BLOB", "{name}", "TEXT", "{touched}", "", "{engine}", "", "{tag}", "biz_tag",
		"{key}", "BLOB", "{long_key}", "BLOB", "{ascii}", "TEXT", "{if_new}", "ON CONFLICT DO NOTHING",
		"{lock}", "", // a writer holds the whole file
		"{now_ms}", "CAST(ROUND(unixepoch('subsec') * 1000) AS BIGINT)",
	),
	begin: func(access access) []string {
		if access == reading {
			return []string{"BEGIN"}
		}
		return []string{"BEGIN IMMEDIATE"}
	},
	local:    true,
	describe: describeSQLite,
	classify: func(err error) failure {
		const primaryCode = 0xff
		switch cause, ok := errors.AsType[*sqlite.Error](err); {
		case ok && cause.Code()&primaryCode == sqlite3.SQLITE_BUSY:
			return lostRace
		case ok && strings.Contains(cause.Error(), "no such table"):
			return missingTable
		}
		return otherFailure
	},
}

// sqliteFile is the file that a store opened.
type sqliteFile struct {
	path   string
	opened fs.FileInfo
}

// checkAttached returns errDetached for a deleted or replaced file. SQLite would go on writing to
// the old one, unseen by processes that start later and count from the beginning again. A nil file
// stands for a database server, and passes.
func (f *sqliteFile) checkAttached() error {
	if f == nil {
		return nil
	}
	current, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(f.opened, current) {
		return errDetached
	}
	return err
}
