package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

const (
	maxConnections = 8
	connectTimeout = 5 * time.Second
	// The server ends a wait for a lock, which would otherwise outlast a caller that gave up.
	lockTimeoutSeconds = 5
	// The server ends a silent transaction, so that a frozen node cannot keep a row from its peers.
	silenceTimeoutSeconds = 8
)

// Open returns a store for a URL such as mysql://user:password@host:3306/database, or one that
// starts with postgres:// or postgresql://. It connects on first use, and again whenever it must.
//
// A MySQL URL takes the parameters user, password and tls (true, false, skip-verify or preferred).
// A PostgreSQL URL takes libpq's. Neither errors nor [Store.Address] show a password.
func Open(address string) (*Store, error) {
	store, err := openServer(address)
	if err != nil {
		return nil, fmt.Errorf("invalid database URL: %w", err)
	}
	store.db.SetMaxOpenConns(maxConnections)
	store.db.SetMaxIdleConns(maxConnections)
	// Connections are renewed so that they follow a name to a new primary.
	store.db.SetConnMaxLifetime(5 * time.Minute)
	return store, nil
}

// openServer never quotes the URL or a parser's error: in a malformed URL, any part may be the password.
func openServer(address string) (*Store, error) {
	parsed, err := url.Parse(address)
	if err == nil {
		_, err = url.ParseQuery(parsed.RawQuery)
	}
	// An @ past the host, or a #, shows that a password's punctuation has cut the URL in the wrong place.
	if err != nil || parsed.Opaque != "" || strings.Contains(address, "#") || strings.Contains(parsed.EscapedPath()+parsed.RawQuery, "@") {
		return nil, errors.New("want scheme://user:password@host:port/database, with punctuation in the password percent-encoded")
	}
	open := map[string]func(*url.URL) (*Store, error){"mysql": openMySQL, "postgres": openPostgres, "postgresql": openPostgres}[parsed.Scheme]
	if open == nil {
		return nil, errors.New("it must start with mysql:// or postgres://")
	}
	if name := databaseOf(parsed); name == "" || strings.ContainsAny(name, "/&;=") {
		return nil, errors.New("name one database after the host, as in host:port/firn, and put a ? before any parameters")
	}
	return open(parsed)
}

func databaseOf(address *url.URL) string { return strings.TrimPrefix(address.Path, "/") }

func serverStore(db *sql.DB, d *dialect, address url.URL) *Store {
	address.Host = strings.ToLower(address.Host)
	return &Store{db: db, dialect: d, address: address.String()}
}
