package storetest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// pgBouncerConfig has so few connections to the server that clients keep getting each other's.
const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = md5
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`

// NewPgBouncer starts Debian's pgbouncer in transaction mode before a PostgreSQL server. Its NewURL
// gives URLs that lead through it. It skips or fails the test as [NewZooKeeper] does.
func NewPgBouncer(tb testing.TB, server *Database) *Database {
	tb.Helper()
	pooler := &engine{
		name:    "PgBouncer",
		program: func() (string, error) { return exec.LookPath("/usr/sbin/pgbouncer") },
		configure: func(d *Database) error {
			_, usersErr := d.writeUnprivileged("users.txt", fmt.Sprintf("%q %q\n", "firn", d.password))
			_, err := d.writeUnprivileged("pgbouncer.ini", fmt.Sprintf(pgBouncerConfig, server.port, d.port))
			return errors.Join(usersErr, err)
		},
		command: func(d *Database, program string) *exec.Cmd {
			return unprivileged(d, program, filepath.Join(d.dir, "pgbouncer.ini"))
		},
		ping: postgresEngine.ping,
		create: func(_ context.Context, d *Database, _ int64) (string, error) {
			address, err := server.CreateURL()
			return strings.Replace(address, server.Addr(), d.Addr(), 1), err
		},
		connect: postgresEngine.connect,
	}
	d, err := setUp(&Database{engine: pooler, password: server.password}, nil)
	return closedWithTest(tb, d, err)
}
