package flags

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator/cluster"
)

const sqliteScheme = "sqlite://"

// Stores declares the flags that name the stores, and --config.
func Stores() []cli.Flag {
	return append(ZooKeeper(""),
		cli.ValueFlag("db", "", "a database's `URL`: mysql://, postgres://, redis:// or sqlite://PATH"),
		cli.ValueFlag("data-dir", "$XDG_STATE_HOME/firn or ~/.local/state/firn", "the `FOLDER` of journals, notes and the embedded store"),
		cli.ConfigFlag(),
	)
}

// ReadStores returns ZooKeeper, a database or both. With neither flag, the database is the embedded one.
func ReadStores(c *cli.Context) cluster.Config {
	dataDir, err := DataDir(c) // with a server, a command can do without
	config := cluster.Config{ZooKeeper: ReadZooKeeper(c, ""), Database: ReadDatabase(c, "db"), DataDir: dataDir}
	if !c.IsSet("zk") && !c.IsSet("db") {
		if dataDir == "" {
			c.Refuse(cmp.Or(err, errors.New(`--data-dir "" leaves no place for the embedded store: give a folder, or --zk or --db`)))
		}
		config.Database = sqliteScheme + filepath.Join(dataDir, cluster.EmbeddedFile)
	}
	return config
}

// DataDir returns --data-dir or its default. It is empty for none.
func DataDir(c *cli.Context) (string, error) {
	if c.IsSet("data-dir") {
		return c.String("data-dir"), nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "firn"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("--data-dir has no default, as %w: give a folder", err)
	}
	return filepath.Join(home, ".local", "state", "firn"), nil
}

// ReadDatabase returns the flag's URL, or "". It connects to nothing, and its errors leave out the URL.
func ReadDatabase(c *cli.Context, flag string) string {
	return cli.Read(c, flag, "", func(url string) (string, error) {
		if url == "" {
			return "", errors.New("want a URL such as mysql://user:password@host/name, or leave the flag out")
		}
		if SQLitePath(url) != "" { // opening it would create the file
			return url, nil
		}
		opened, err := cluster.Open(cluster.Config{Database: url})
		if err != nil {
			return "", err
		}
		return url, opened.Close()
	})
}

// SQLitePath returns the file that a database's URL names, or "" for a server.
func SQLitePath(url string) string {
	if path, ok := strings.CutPrefix(url, sqliteScheme); ok {
		return path
	}
	return ""
}
