package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"strings"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/redisstore"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Config names a cluster's stores: ZooKeeper, a database or both. With both, ZooKeeper holds the
// leases and the database the rest, unless counters were first used in ZooKeeper.
type Config struct {
	// ZooKeeper is used if it has Servers. Its Log is not.
	ZooKeeper zkstore.Config
	// Database is empty, or a URL that starts with mysql://, postgres://, postgresql://, redis://,
	// rediss://, redis+sentinel://, rediss+sentinel:// or sqlite://. What follows sqlite:// is the path of a file.
	Database string
	// DatabaseTLS, unless nil, secures every connection to the database. See [sqlstore.OpenTLS] and [redisstore.OpenTLS].
	DatabaseTLS *tls.Config
	// DataDir, unless empty, is a folder where a node may have run with the embedded store. The Catalog
	// refuses to create anew on a server the tags and code spaces that are still there.
	DataDir string
	// Log takes the warnings of the stores.
	Log zerolog.Logger
	// OnNotice, unless nil, is told what an operator should know of where things are kept. Otherwise
	// that goes to Log.
	OnNotice func(message string)
}

// store is what ZooKeeper and every database can do.
type store interface {
	placement.LeaseStore
	placement.CounterStore
	fence.Store
	io.Closer
}

// database is what every database can do.
type database interface {
	store
	placement.Database
}

// schemes opens a database by the scheme of its URL. None of them waits for a server.
var schemes = map[string]func(url string, config *tls.Config) (database, error){
	"mysql": opener(sqlstore.OpenTLS), "postgres": opener(sqlstore.OpenTLS), "postgresql": opener(sqlstore.OpenTLS),
	"redis": opener(redisstore.OpenTLS), "rediss": opener(redisstore.OpenTLS),
	"redis+sentinel": opener(redisstore.OpenTLS), "rediss+sentinel": opener(redisstore.OpenTLS),
	"sqlite": opener(openSQLite),
}

func openSQLite(url string, config *tls.Config) (*sqlstore.Store, error) {
	if config != nil {
		return nil, errors.New("SQLite is a file, and has no TLS")
	}
	return sqlstore.OpenSQLite(strings.TrimPrefix(url, "sqlite://"))
}

func opener[S database](open func(string, *tls.Config) (S, error)) func(string, *tls.Config) (database, error) {
	return func(url string, config *tls.Config) (database, error) {
		opened, err := open(url, config)
		if err != nil {
			return nil, err
		}
		return opened, nil
	}
}

// openDatabase leaves the URL out of its errors, as it may hold a password.
func openDatabase(url string, config *tls.Config) (database, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if strings.HasPrefix(scheme, "jdbc:") {
		scheme = "mysql" // sqlstore refuses the URL, and says what to write
	}
	if schemes[scheme] == nil || rest == "" {
		return nil, errors.New("want a URL such as mysql://user:password@host/name, postgres://..., redis://... or sqlite://PATH")
	}
	return schemes[scheme](url, config)
}

// Stores are the open stores of one cluster. They are safe for concurrent use.
type Stores struct {
	config Config
	// One of the two may be nil.
	zooKeeper store
	database  database
}

// Open waits for no server. It creates an SQLite file that is missing.
func Open(config Config) (*Stores, error) {
	if config.Database == "" && config.ZooKeeper.Servers == "" {
		return nil, errors.New("the config names neither ZooKeeper nor a database")
	}
	if config.OnNotice == nil {
		config.OnNotice = func(message string) { config.Log.Warn().Msg(message) }
	}
	s := &Stores{config: config}
	if config.Database != "" {
		var err error
		if s.database, err = openDatabase(config.Database, config.DatabaseTLS); err != nil {
			return nil, err
		}
	}
	if config.ZooKeeper.Servers != "" {
		config.ZooKeeper.Log = config.Log
		zooKeeper, err := zkstore.Open(config.ZooKeeper)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.zooKeeper = zooKeeper
	}
	return s, nil
}

// Close closes the stores, after any Node on them. All that they acknowledged is durable already.
func (s *Stores) Close() (err error) {
	for _, opened := range s.all() {
		err = errors.Join(err, opened.Close())
	}
	return err
}

// all returns the store of the leases first.
func (s *Stores) all() []store {
	switch {
	case s.zooKeeper == nil && s.database == nil:
		return nil
	case s.zooKeeper == nil:
		return []store{s.database}
	case s.database == nil:
		return []store{s.zooKeeper}
	}
	return []store{s.zooKeeper, s.database}
}

// Addresses names the stores without their secrets, that of the leases first.
func (s *Stores) Addresses() (addresses []string) {
	for _, opened := range s.all() {
		addresses = append(addresses, opened.Address())
	}
	return addresses
}

// Workers returns the store of the worker records, for [coordinator.ListWorkers] and the like.
func (s *Stores) Workers() coordinator.Store { return s.all()[0] }

// Catalog returns the counters and code spaces, for creating, listing and advancing them. It creates
// nothing in a fenced store. To serve values, use a [Node]: only that remembers what it reserved.
// The result is also a [github.com/firn-id/firn/pkg/segment.Finder].
func (s *Stores) Catalog() shortcode.Catalog { return s.catalog() }

func (s *Stores) catalog() mindingEmbedded {
	catalog, _ := s.arrange(forCommand)
	return s.mindEmbedded(catalog)
}

func forCommand(opened store) gated { return gated{store: opened, gate: fence.NewOperator(opened)} }

// CreateSpace is [shortcode.CreateSpace] on the Catalog. A stored space also makes the database the cluster's.
func (s *Stores) CreateSpace(ctx context.Context, space shortcode.Space) error {
	if space.Kind == shortcode.KindStored && s.zooKeeper != nil && s.database != nil {
		if err := placement.PinDatabase(ctx, s.zooKeeper, s.database); err != nil {
			return err
		}
	}
	return shortcode.CreateSpace(ctx, s.Catalog(), space)
}

// arrange puts each store behind its gate, and returns the places of the counters and of what needs
// a database. The second is nil without one.
func (s *Stores) arrange(behindGate func(store) gated) (placement.Catalog, placement.Database) {
	if s.database == nil {
		return placement.Counters(behindGate(s.zooKeeper), nil, s.config.OnNotice), nil
	}
	db := gatedDatabase{behindGate(s.database), s.database}
	if s.zooKeeper == nil {
		return db, db
	}
	return placement.Counters(behindGate(s.zooKeeper), db, s.config.OnNotice), placement.ClusterDatabase(s.zooKeeper, db)
}
