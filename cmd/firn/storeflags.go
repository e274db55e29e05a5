package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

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
		valueFlag("db", "", "a database's `URL`: mysql://, postgres://, redis:// or sqlite://PATH"),
		valueFlag("data-dir", "$XDG_STATE_HOME/firn or ~/.local/state/firn", "the `FOLDER` of journals and the embedded store"),
		configFlag(),
	}
}

// storeChoice names ZooKeeper, a database or both. With neither flag, the database is the embedded one.
type storeChoice struct {
	zk zkstore.Config
	db database
}

func (r *flagReader) store() storeChoice {
	choice := storeChoice{
		zk: zkstore.Config{
			Servers: read(r, "zk", "", parseText),
			Root:    read(r, "zk-root", defaultZKRoot, parseText),
		},
		db: read(r, "db", database{}, parseDatabase),
	}
	switch {
	case r.IsSet("zk"):
		r.refuse(checkZK(choice.zk))
	case r.IsSet("zk-root"):
		r.refuse(errors.New("--zk-root needs --zk: give ZooKeeper's servers too"))
	case !r.IsSet("db"):
		dataDir := r.dataDir()
		if dataDir == "" {
			r.refuse(errors.New(`--data-dir "" leaves no place for the embedded store: give a folder, or --zk or --db`))
		}
		choice.db.sqlitePath = filepath.Join(dataDir, embeddedStoreFile)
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

// isEmbedded reports whether the leases are in an SQLite file.
func (c storeChoice) isEmbedded() bool { return c.zk.Servers == "" && c.db.sqlitePath != "" }
