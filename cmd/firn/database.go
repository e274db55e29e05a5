package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/sqlstore"
)

const sqliteScheme = "sqlite://"

// database is an SQLite file or a server. Its zero value is none.
type database struct {
	sqlitePath string
	serverURL  string // may hold a password, so it is never shown
}

// parseDatabase connects to nothing. Its errors leave out the URL.
func parseDatabase(text string) (database, error) {
	if path, ok := strings.CutPrefix(text, sqliteScheme); ok && path != "" {
		return database{sqlitePath: path}, nil
	}
	if text == "" {
		return database{}, errors.New("want a URL such as mysql://user:password@host/name, or leave the flag out")
	}
	opened, err := cluster.Open(cluster.Config{Database: text})
	if err != nil {
		return database{}, err
	}
	return database{serverURL: text}, opened.Close()
}

// url is empty for none.
func (d database) url() string {
	if d.sqlitePath != "" {
		return sqliteScheme + d.sqlitePath
	}
	return d.serverURL
}

func (d database) isRedis() bool { return strings.HasPrefix(d.serverURL, "redis") }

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
