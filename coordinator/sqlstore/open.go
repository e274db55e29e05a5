package sqlstore

import (
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	maxConnections = 8
	connectTimeout = 5 * time.Second
	// The server ends a wait for a lock, which would otherwise outlast a caller that gave up.
	lockTimeoutSeconds = 5
	// The server ends a silent transaction, so that a frozen node cannot keep a row from its peers.
	// On MySQL that also ends idle connections, and so must be longer.
	postgresSilenceSeconds, mysqlSilenceSeconds = 2, 8
)

// Open returns a store for a URL such as mysql://user:password@host:3306/database, or one that
// starts with postgres:// or postgresql://. It connects on first use, and again whenever it must.
//
// A MySQL URL takes the parameters user, password and tls (true, false, skip-verify or preferred).
// A PostgreSQL URL takes libpq's, and may list several hosts. Neither errors nor
// [Store.Address] show a password.
func Open(address string) (*Store, error) { return OpenTLS(address, nil) }

// OpenTLS is [Open], but unless config is nil, it secures every connection, and a URL that asks for
// less is refused. With no ServerName, a server's certificate must name its host as the URL spells it.
func OpenTLS(address string, config *tls.Config) (*Store, error) {
	store, err := openServer(address, config)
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
func openServer(address string, tlsConfig *tls.Config) (*Store, error) {
	if strings.HasPrefix(address, "jdbc:") {
		return nil, explainJDBC(address)
	}
	parsed, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	switch parsed.Scheme {
	case "mysql":
		return openMySQL(parsed, tlsConfig)
	case "postgres", "postgresql":
		return openPostgres(parsed, tlsConfig)
	}
	return nil, errors.New("it must start with mysql:// or postgres://")
}

func serverStore(db *sql.DB, d *dialect, address url.URL) *Store {
	address.Host = strings.ToLower(address.Host)
	store := &Store{db: db, dialect: d, address: address.String(), enginesChecked: new(sync.Map)}
	return store.openQueues()
}
