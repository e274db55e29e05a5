package storetest

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// StartMySQL starts a server from Debian's mariadb-server package on a free loopback port.
func StartMySQL() (*Database, error) { return startDatabase(mysqlEngine) }

// NewMySQL is StartMySQL for a test, which it skips or fails as [NewZooKeeper] does.
func NewMySQL(tb testing.TB) *Database {
	tb.Helper()
	d, err := StartMySQL()
	return closedWithTest(tb, d, err)
}

var mysqlEngine = &engine{
	name:    "MariaDB",
	program: func() (string, error) { return exec.LookPath("/usr/sbin/mariadbd") },
	install: installMariaDB,
	command: func(d *Database, program string) *exec.Cmd {
		flags := []string{
			"--bind-address=127.0.0.1", fmt.Sprint("--port=", d.port), "--socket=server.sock",
			"--skip-name-resolve", "--max-connections=500", "--init-file=" + filepath.Join(d.dir, "init.sql"),
		}
		if d.replicates {
			// The folder's name is random, so no two servers share an ID, even on one port.
			flags = append(flags, fmt.Sprint("--server-id=", max(1, crc32.ChecksumIEEE([]byte(d.dir)))),
				"--log-bin=binary", "--relay-log=relay", "--binlog-format=ROW")
		}
		return mariaDB(d, program, flags...)
	},
	ping: func(ctx context.Context, d *Database) error {
		return d.exec(ctx, d.url("mysql", "firn", ""), "SELECT 1")
	},
	create: func(ctx context.Context, d *Database, number int64) (string, error) {
		name := fmt.Sprint("firn", number)
		return d.url("mysql", "firn", name).String(), d.exec(ctx, d.url("mysql", "firn", ""), "CREATE DATABASE "+name)
	},
	adminURL: func(d *Database) *url.URL { return d.url("mysql", "firn", "") },
	connect: func(address *url.URL) (*sql.DB, error) {
		config := mysql.NewConfig()
		config.Net, config.Addr, config.DBName = "tcp", address.Host, strings.TrimPrefix(address.Path, "/")
		config.User, config.Logger = address.User.Username(), &mysql.NopLogger{}
		config.Passwd, _ = address.User.Password()
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, err
		}
		return sql.OpenDB(connector), nil
	},
}

// installMariaDB creates only the tables for accounts, in a fraction of mariadb-install-db's time.
func installMariaDB(d *Database, program string) error {
	// The folder and the file changed their names in MariaDB 11.
	scripts, _ := filepath.Glob("/usr/share/m*/m*_system_tables.sql")
	if len(scripts) == 0 {
		return fmt.Errorf("MariaDB's script for its system tables is %w", ErrNotInstalled)
	}
	tables, err := os.ReadFile(scripts[0])
	if err != nil {
		return err
	}
	account := fmt.Sprintf("GRANT ALL ON *.* TO firn@'%%' IDENTIFIED BY '%s' WITH GRANT OPTION;\n", d.password)
	if err := os.WriteFile(filepath.Join(d.dir, "init.sql"), []byte(account), 0o600); err != nil {
		return err
	}
	if err := os.Mkdir(d.dataDir(), 0o700); err != nil {
		return err
	}
	cmd := mariaDB(d, program, "--bootstrap")
	cmd.Stdin = strings.NewReader("CREATE DATABASE mysql;\nUSE mysql;\n" + string(tables))
	return d.runTool(cmd)
}

func mariaDB(d *Database, program string, args ...string) *exec.Cmd {
	flags := []string{
		"--no-defaults", "--datadir=" + d.dataDir(), "--tmpdir=" + d.dir, "--character-set-server=utf8mb4",
		"--innodb-buffer-pool-size=32M", "--innodb-log-file-size=8M", "--innodb-file-per-table=0", "--innodb-stats-persistent=0",
		"--innodb-use-native-aio=0", "--key-buffer-size=1M", "--aria-pagecache-buffer-size=4M",
	}
	if !flushes() {
		flags = append(flags, "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync")
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return exec.Command(program, append(flags, args...)...)
}

// mariaDBClient prepares mariadb or mariadb-dump to log in to the server.
func mariaDBClient(d *Database, program string, args ...string) *exec.Cmd {
	flags := []string{"--no-defaults", "--host=127.0.0.1", fmt.Sprint("--port=", d.port), "--user=firn"}
	cmd := exec.Command(program, append(flags, args...)...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+d.password)
	return cmd
}
