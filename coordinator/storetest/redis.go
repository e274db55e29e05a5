package storetest

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
)

const redisDatabases = 256

// StartRedis starts a server from Debian's redis-server package on a free loopback port. It
// flushes each write to its append-only file before it answers.
func StartRedis() (*Database, error) { return startDatabase(redisEngine) }

// NewRedis is StartRedis for a test, which it skips or fails as [NewZooKeeper] does.
func NewRedis(tb testing.TB) *Database {
	tb.Helper()
	d, err := StartRedis()
	return closedWithTest(tb, d, err)
}

var redisEngine = &engine{
	name:    "Redis",
	program: func() (string, error) { return exec.LookPath("redis-server") },
	install: func(d *Database, _ string) error { return os.Mkdir(d.dataDir(), 0o700) },
	command: func(d *Database, program string) *exec.Cmd {
		return exec.Command(program, "--bind", "127.0.0.1", "--port", fmt.Sprint(d.port), "--dir", d.dataDir(),
			"--requirepass", d.password, "--databases", fmt.Sprint(redisDatabases),
			"--appendonly", "yes", "--appendfsync", "always", "--save", "",
			"--masterauth", d.password, "--repl-diskless-sync", "no")
	},
	ping: pingRedis,
	create: func(_ context.Context, d *Database, number int64) (string, error) {
		if number >= redisDatabases {
			return "", fmt.Errorf("all %d databases of this Redis are used; start another", redisDatabases)
		}
		return d.url("redis", "", fmt.Sprint(number)).String(), nil
	},
}

func pingRedis(ctx context.Context, d *Database) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", d.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "AUTH %s\r\nPING\r\nQUIT\r\n", d.password); err != nil {
		return err
	}
	if answer, _ := io.ReadAll(conn); string(answer) != "+OK\r\n+PONG\r\n+OK\r\n" {
		return fmt.Errorf("the answer to PING is %q", answer)
	}
	return nil
}
