package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/placement"
	"github.com/firn-id/firn/coordinator/redisstore"
	"github.com/firn-id/firn/coordinator/sqlstore"
)

// store is what ZooKeeper and every database can do.
type store interface {
	placement.LeaseStore
	placement.CounterStore
	io.Closer
}

// databaseStore is what every database can do.
type databaseStore interface {
	store
	placement.Database
}

// database is an SQLite file or a server. Its zero value is none.
type database struct {
	sqlitePath string
	serverURL  string // may hold a password, so it is never shown
}

// parseDatabase connects to nothing. Its errors leave out the URL.
func parseDatabase(text string) (database, error) {
	switch scheme, rest, _ := strings.Cut(text, "://"); {
	case rest == "":
	case scheme == "sqlite":
		return database{sqlitePath: rest}, nil
	case scheme == "mysql", scheme == "postgres", scheme == "postgresql", scheme == "redis", scheme == "rediss":
		db := database{serverURL: text}
		opened, err := db.open()
		if err != nil {
			return database{}, err
		}
		return db, opened.Close()
	}
	return database{}, errors.New("want a URL such as mysql://user:password@host/name, postgres://..., redis://... or sqlite://PATH")
}

func (d database) isRedis() bool { return strings.HasPrefix(d.serverURL, "redis") }

// open creates an SQLite file that is missing, and does not wait for a server.
func (d database) open() (databaseStore, error) {
	if d.isRedis() {
		return redisstore.Open(d.serverURL)
	}
	return d.openSQL()
}

func (d database) openSQL() (*sqlstore.Store, error) {
	if d.sqlitePath != "" {
		return sqlstore.OpenSQLite(d.sqlitePath)
	}
	return sqlstore.Open(d.serverURL)
}

// checkExists is for commands to which a missing file means a wrong flag.
func (d database) checkExists(fix string) error {
	if d.sqlitePath == "" {
		return nil
	}
	if _, err := os.Stat(d.sqlitePath); err != nil {
		return fmt.Errorf("found no store (%w): %s", err, fix)
	}
	return nil
}
