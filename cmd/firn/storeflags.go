package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/coordinator/zkstore"
)

const (
	defaultZKRoot     = "/snowflake"
	embeddedStoreFile = "firn.db"
)

func storeFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("zk", "", "ZooKeeper's `SERVERS`: host:port,... with an optional /chroot"),
		valueFlag("zk-root", defaultZKRoot, "the `PATH` of the cluster in ZooKeeper"),
		valueFlag("db", "", "a database `URL` in place of the embedded store: sqlite://PATH"),
		valueFlag("data-dir", "$XDG_STATE_HOME/firn or ~/.local/state/firn", "the `FOLDER` of journals and the embedded store"),
	}
}

// storeChoice says where the leases are: in ZooKeeper or in an SQLite file, never both.
type storeChoice struct {
	zk         zkstore.Config
	sqlitePath string
}

type closableStore interface {
	coordinator.Store
	io.Closer
}

func (r *flagReader) store() storeChoice {
	choice := storeChoice{
		zk: zkstore.Config{
			Servers: read(r, "zk", "", parseText),
			Root:    read(r, "zk-root", defaultZKRoot, parseText),
		},
		sqlitePath: read(r, "db", "", parseDatabaseURL),
	}
	switch {
	case r.IsSet("zk") && r.IsSet("db"):
		r.refuse(errors.New("--zk and --db each name a store for the leases: give only one"))
	case r.IsSet("zk"):
		r.refuse(checkZK(choice.zk))
	case r.IsSet("zk-root"):
		r.refuse(errors.New("--zk-root needs --zk: give ZooKeeper's servers too"))
	case !r.IsSet("db"):
		dataDir := r.dataDir()
		if dataDir == "" {
			r.refuse(errors.New(`--data-dir "" leaves no place for the embedded store: give a folder, or --zk`))
		}
		choice.sqlitePath = filepath.Join(dataDir, embeddedStoreFile)
	}
	return choice
}

// checkZK relies on Open, which checks the config and connects to nothing.
func checkZK(config zkstore.Config) error {
	store, err := zkstore.Open(config)
	if err != nil {
		return err
	}
	return store.Close()
}

func (r *flagReader) dataDir() string {
	if r.IsSet("data-dir") {
		return r.String("data-dir")
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "firn")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		r.refuse(fmt.Errorf("--data-dir has no default, as %w: give a folder", err))
	}
	return filepath.Join(home, ".local", "state", "firn")
}

// parseDatabaseURL returns the path in an sqlite:// URL. Its errors leave out the URL, which may
// hold a password.
func parseDatabaseURL(text string) (string, error) {
	path, ok := strings.CutPrefix(text, "sqlite://")
	if !ok || path == "" {
		return "", errors.New("want sqlite://PATH; for a cluster, use --zk")
	}
	return path, nil
}

func (c storeChoice) isEmbedded() bool { return c.sqlitePath != "" }

// open creates an embedded store that is missing.
func (c storeChoice) open(log zerolog.Logger) (closableStore, error) {
	if c.isEmbedded() {
		return sqlstore.OpenSQLite(c.sqlitePath)
	}
	c.zk.Log = log
	return zkstore.Open(c.zk)
}

// openExisting is for administration, where a missing store means a wrong flag.
func (c storeChoice) openExisting() (closableStore, error) {
	if c.isEmbedded() {
		if _, err := os.Stat(c.sqlitePath); err != nil {
			return nil, fmt.Errorf("found no store (%w): give the --zk, --db or --data-dir of the nodes", err)
		}
	}
	return c.open(zerolog.Nop())
}
