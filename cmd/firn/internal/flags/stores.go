package flags

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator/cluster"
)

const sqliteScheme = "sqlite://"

// Stores declares the flags that name the stores, and --config.
func Stores() []cli.Flag {
	return slices.Concat(ZooKeeper(""), Database("db", "a database's `URL`: mysql://, postgres://, redis://, redis+sentinel:// or sqlite://PATH"), []cli.Flag{
		cli.ValueFlag("data-dir", "$XDG_STATE_HOME/firn or ~/.local/state/firn", "the `FOLDER` of journals, notes and the embedded store"),
		cli.ConfigFlag(),
	})
}

// Database declares the flag of a database's URL, and those of its TLS.
func Database(flag, usage string) []cli.Flag {
	return []cli.Flag{
		cli.ValueFlag(flag, "", usage),
		cli.ValueFlag(flag+"-tls-ca", "the system's", "a PEM `FILE` of the authorities that sign the database's certificate; this and the next two turn TLS on"),
		cli.ValueFlag(flag+"-tls-cert", "", "a PEM `FILE` with a client certificate for the database"),
		cli.ValueFlag(flag+"-tls-key", "", "a PEM `FILE` with the key of --"+flag+"-tls-cert"),
	}
}

// ReadStores returns ZooKeeper, a database or both. With neither flag, the database is the embedded one.
func ReadStores(c *cli.Context) cluster.Config {
	dataDir, err := DataDir(c) // with a server, a command can do without
	config := cluster.Config{ZooKeeper: ReadZooKeeper(c, ""), DataDir: dataDir}
	config.Database, config.DatabaseTLS = ReadDatabaseAndTLS(c, "db")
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
func ReadDatabase(c *cli.Context, flag string) string { return readURL(c, flag, nil) }

// ReadDatabaseAndTLS is ReadDatabase for the flags of [Database]. The config is nil unless one of those for TLS is given.
func ReadDatabaseAndTLS(c *cli.Context, flag string) (url string, config *tls.Config) {
	if given := givenTLSFile(c, flag+"-tls"); given != "" {
		if !c.IsSet(flag) || SQLitePath(c.String(flag)) != "" {
			c.Refuse(fmt.Errorf("%s needs --%s, with the URL of a database server", c.Source(given), flag))
		}
		config = readStoreTLS(c, flag+"-tls")
	}
	return readURL(c, flag, config), config
}

func readURL(c *cli.Context, flag string, config *tls.Config) string {
	return cli.Read(c, flag, "", func(url string) (string, error) {
		if SQLitePath(url) != "" { // opening it would create the file
			return url, nil
		}
		opened, err := cluster.Open(cluster.Config{Database: url, DatabaseTLS: config})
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
