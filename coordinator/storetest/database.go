package storetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Database is a MariaDB, PostgreSQL or Redis server. It keeps its port and data from one Start to
// the next, and ends with Close or with this process. Only Addr, NewURL and SQL are safe for
// concurrent use.
//
// The SQL servers write each commit to the kernel without flushing it, which outlasts Kill but
// makes them no measure of a disk's speed.
type Database struct {
	engine   *engine
	dir      string
	port     int
	password string // random, so that logging in also proves that the port is this server's
	process  *process
	created  atomic.Int64
}

// engine is what differs between the servers.
type engine struct {
	name string
	// program finds the server's executable.
	program func() (string, error)
	// install, unless nil, prepares the data folder.
	install func(d *Database, program string) error
	command func(d *Database, program string) *exec.Cmd
	ping    func(ctx context.Context, d *Database) error
	// create makes the empty database of a number, from 1 up, and returns its URL.
	create func(ctx context.Context, d *Database, number int64) (string, error)
	// connect is nil unless the server speaks SQL.
	connect func(*url.URL) (*sql.DB, error)
}

func startDatabase(e *engine) (*Database, error) {
	program, err := e.program()
	if err != nil {
		return nil, fmt.Errorf("%s is %w", e.name, ErrNotInstalled)
	}
	dir, err := os.MkdirTemp("", "firn-"+e.name+"-")
	if err != nil {
		return nil, err
	}
	d := &Database{engine: e, dir: dir, password: rand.Text()}
	if e.install != nil {
		err = e.install(d, program)
	}
	if err == nil {
		err = d.startOnFreePort()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Database) startOnFreePort() error {
	for attempt := 1; ; attempt++ {
		ports, err := freePorts(1)
		if err != nil {
			return err
		}
		d.port = ports[0]
		// A server exits when someone took its port since it was found free.
		if err := d.Start(); !errors.Is(err, errExited) || attempt == 3 {
			return err
		}
	}
}

// Addr is the server's "host:port".
func (d *Database) Addr() string { return loopback(d.port) }

// NewURL creates an empty database and returns its URL, which holds an administrator's password.
func (d *Database) NewURL(tb testing.TB) string {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	address, err := d.engine.create(ctx, d, d.created.Add(1))
	if err != nil {
		tb.Fatal(err)
	}
	return address
}

// SQL connects to a URL from NewURL with the plain driver, until the test ends.
func (d *Database) SQL(tb testing.TB, address string) *sql.DB {
	tb.Helper()
	parsed, err := url.Parse(address)
	if err != nil || d.engine.connect == nil {
		tb.Fatalf("%s is not the URL of an SQL database", address)
	}
	db, err := d.engine.connect(parsed)
	return closedWithTest(tb, db, err)
}

// Start starts the server unless it is running, and waits until it serves.
func (d *Database) Start() error {
	logFile := filepath.Join(d.dir, "server.log")
	if !d.running() {
		program, err := d.engine.program()
		if err != nil {
			return err
		}
		if d.process, err = startLogged(d.engine.command(d, program), logFile); err != nil {
			return err
		}
	}
	err := poll("it to serve", func() (bool, error) {
		if !d.running() {
			return false, errExited
		}
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return d.engine.ping(ctx, d) == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s at %s: %w; its log ends:\n%s", d.engine.name, d.Addr(), err, tail(logFile))
	}
	return nil
}

// Kill ends the server's processes with SIGKILL and waits for their exit.
func (d *Database) Kill() {
	if d.running() {
		d.process.killFamily()
	}
}

// Freeze suspends the server: its connections stay open and new ones are accepted, unanswered.
func (d *Database) Freeze() error { return d.process.freezeFamily() }

// Thaw undoes Freeze.
func (d *Database) Thaw() error {
	d.process.signalChildren(thawSignal)
	return d.process.cmd.Process.Signal(thawSignal)
}

// Close ends the server and removes its data.
func (d *Database) Close() error {
	if d.engine == postgresEngine && d.running() && d.Thaw() == nil {
		d.process.end(syscall.SIGQUIT) // at once, but freeing its System V shared memory
	}
	d.Kill()
	return os.RemoveAll(d.dir)
}

func (d *Database) running() bool   { return d.process != nil && d.process.running() }
func (d *Database) dataDir() string { return filepath.Join(d.dir, "data") }

func (d *Database) url(scheme, user, name string) *url.URL {
	return &url.URL{Scheme: scheme, User: url.UserPassword(user, d.password), Host: d.Addr(), Path: "/" + name}
}

// exec runs one statement on a connection of its own.
func (d *Database) exec(ctx context.Context, address *url.URL, statement string) error {
	db, err := d.engine.connect(address)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}

// runInstaller runs cmd to its end.
func (d *Database) runInstaller(cmd *exec.Cmd) error {
	logFile := filepath.Join(d.dir, "install.log")
	p, err := startLogged(cmd, logFile)
	if err != nil {
		return err
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.killFamily()
	}
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("setting up %s: %v; its log ends:\n%s", d.engine.name, cmd.ProcessState, tail(logFile))
	}
	return nil
}
