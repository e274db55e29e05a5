package storetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
)

// nobody runs PostgreSQL for root, whom it refuses.
const nobody = 65534

// StartPostgres starts a server from Debian's postgresql package on a free loopback port. For
// root, the folder for temporary files must be open to other users.
func StartPostgres() (*Database, error) { return startDatabase(postgresEngine) }

// NewPostgres is StartPostgres for a test, which it skips or fails as [NewZooKeeper] does.
func NewPostgres(tb testing.TB) *Database {
	tb.Helper()
	d, err := StartPostgres()
	return closedWithTest(tb, d, err)
}

var postgresEngine = &engine{
	name: "PostgreSQL",
	program: func() (string, error) {
		if versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres"); len(versions) > 0 {
			return versions[len(versions)-1], nil
		}
		return "", os.ErrNotExist
	},
	install: installPostgres,
	command: func(d *Database, program string) *exec.Cmd {
		return unprivileged(d, program, "-D", d.dataDir(), "-h", "127.0.0.1", "-p", fmt.Sprint(d.port),
			"--unix_socket_directories=", "--fsync="+fmt.Sprint(flushes()), "--shared_buffers=32MB", "--max_connections=200",
			"--dynamic_shared_memory_type=mmap", "--wal_retrieve_retry_interval=100ms", "--wal_keep_size=64MB")
	},
	ping: func(ctx context.Context, d *Database) error {
		return d.exec(ctx, d.url("postgres", "firn", "postgres"), "SELECT 1")
	},
	create: func(ctx context.Context, d *Database, number int64) (string, error) {
		name := fmt.Sprint("firn", number)
		return d.url("postgres", "firn", name).String(), d.exec(ctx, d.url("postgres", "firn", "postgres"), "CREATE DATABASE "+name)
	},
	adminURL: func(d *Database) *url.URL { return d.url("postgres", "firn", "postgres") },
	connect:  func(address *url.URL) (*sql.DB, error) { return sql.Open("pgx", address.String()) },
}

func installPostgres(d *Database, program string) error {
	passwordFile, err := d.writeUnprivileged("password", d.password)
	if err != nil {
		return err
	}
	return d.runTool(unprivileged(d, filepath.Join(filepath.Dir(program), "initdb"), "--pgdata", d.dataDir(),
		"--username=firn", "--pwfile", passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"))
}

// writeUnprivileged writes a file in d's folder, and gives both to the user of [unprivileged].
func (d *Database) writeUnprivileged(name, text string) (path string, err error) {
	path = filepath.Join(d.dir, name)
	err = os.WriteFile(path, []byte(text), 0o600)
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(d.dir, nobody, nobody), os.Chown(path, nobody, nobody))
	}
	return path, err
}

// postgresClient prepares a program such as psql, of the server's version, to log in to d.
func postgresClient(d *Database, name string, args ...string) (*exec.Cmd, error) {
	server, err := d.engine.program()
	if err != nil {
		return nil, err
	}
	flags := []string{"--host=127.0.0.1", fmt.Sprint("--port=", d.port), "--username=firn"}
	cmd := exec.Command(filepath.Join(filepath.Dir(server), name), append(flags, args...)...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+d.password)
	return cmd, nil
}

func unprivileged(d *Database, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	if os.Geteuid() == 0 {
		// A change of user clears the signal for the parent's death, so setpriv sets it again.
		flags := []string{fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "--pdeathsig=KILL"}
		cmd = exec.Command("setpriv", append(flags, cmd.Args...)...)
	}
	// A named zone spares initdb a search through all of them.
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "TZ=UTC")
	return cmd
}
