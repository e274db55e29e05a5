package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/zkstore"
)

func storeFlags() []cli.Flag {
	return append(zooKeeperFlags(""),
		valueFlag("db", "", "a database's `URL`: mysql://, postgres://, redis:// or sqlite://PATH"),
		valueFlag("data-dir", "$XDG_STATE_HOME/firn or ~/.local/state/firn", "the `FOLDER` of journals, notes and the embedded store"),
		configFlag(),
	)
}

// storeChoice names ZooKeeper, a database or both. With neither flag, the database is the embedded one.
type storeChoice struct {
	zk zkstore.Config
	db database
	// dataDir is empty if there is none.
	dataDir string
}

func (r *flagReader) store() storeChoice {
	choice := storeChoice{zk: r.zooKeeper(""), db: read(r, "db", database{}, parseDatabase)}
	if !r.IsSet("zk") && !r.IsSet("db") {
		dataDir := r.dataDir()
		if dataDir == "" {
			r.refuse(errors.New(`--data-dir "" leaves no place for the embedded store: give a folder, or --zk or --db`))
		}
		choice.db.sqlitePath = filepath.Join(dataDir, cluster.EmbeddedFile)
	}
	optional := flagReader{Context: r.Context} // with a server, a command needs no data folder
	if dataDir := optional.dataDir(); optional.err == nil {
		choice.dataDir = dataDir
	}
	return choice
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

// isEmbedded reports whether the leases are in an SQLite file.
func (c storeChoice) isEmbedded() bool { return c.zk.Servers == "" && c.db.sqlitePath != "" }

// open creates an SQLite file that is missing, and waits for no server. The config needs no stores.
func (c storeChoice) open(config cluster.Config) (*cluster.Stores, error) {
	config.ZooKeeper, config.Database, config.DataDir = c.zk, c.db.url(), c.dataDir
	return cluster.Open(config)
}

// openExisting is for administration, where a missing store means a wrong flag.
func (c storeChoice) openExisting(config cluster.Config) (*cluster.Stores, error) {
	if err := c.db.checkExists("give the --zk, --db or --data-dir of the nodes"); err != nil {
		return nil, err
	}
	return c.open(config)
}
