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
// the next, and ends with Close or with this process. Only Addr, NewURL, CreateURL and SQL are
// safe for concurrent use.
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
	tls      *serverTLS // nil without TLS
	// replicates adds what a primary needs, such as MariaDB's binary log.
	replicates bool
	// fakesClock runs the server under libfaketime, with its wall clock off by clockOffset.
	fakesClock  bool
	clockOffset time.Duration
}

// engine is what differs between the servers.
type engine struct {
	name string
	// program finds the server's executable.
	program func() (string, error)
	// install, unless nil, prepares the data folder.
	install func(d *Database, program string) error
	// configure, unless nil, writes what must be in a file, before each start.
	configure func(d *Database) error
	command   func(d *Database, program string) *exec.Cmd
	ping      func(ctx context.Context, d *Database) error
	// create makes the empty database of a number, from 1 up, and returns its URL.
	create func(ctx context.Context, d *Database, number int64) (string, error)
	// connect is nil unless the server speaks SQL.
	connect func(*url.URL) (*sql.DB, error)
	// adminURL is for statements about the whole server. It is nil unless the server speaks SQL.
	adminURL func(*Database) *url.URL
}

func startDatabase(e *engine) (*Database, error) {
	return setUp(&Database{engine: e, password: rand.Text()}, e.install)
}

// setUp gives d a folder, lets install fill it, and starts the server.
func setUp(d *Database, install func(d *Database, program string) error) (*Database, error) {
	e := d.engine
	program, err := e.program()
	if err != nil {
		return nil, fmt.Errorf("%s is %w", e.name, ErrNotInstalled)
	}
	if d.dir, err = os.MkdirTemp("", "firn-"+e.name+"-"); err != nil {
		return nil, err
	}
	if install != nil {
		err = install(d, program)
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
	address, err := d.CreateURL()
	if err != nil {
		tb.Fatal(err)
	}
	return address
}

// CreateURL is NewURL for any program.
func (d *Database) CreateURL() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return d.engine.create(ctx, d, d.created.Add(1))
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
	logFile := d.logFile()
	if !d.running() {
		program, err := d.engine.program()
		if err != nil {
			return err
		}
		if d.engine.configure != nil {
			if err := d.engine.configure(d); err != nil {
				return err
			}
		}
		cmd := d.engine.command(d, program)
		if d.tls != nil {
			cmd.Args = append(cmd.Args, d.tls.flags...)
		}
		if d.fakesClock {
			cmd = d.withFakeClock(cmd, program)
		}
		if d.process, err = startLogged(cmd, logFile); err != nil {
			return err
		}
	}
	err := waitFor("it to serve", func() (bool, error) {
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
	d.freeFakeClock()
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
func (d *Database) logFile() string { return filepath.Join(d.dir, "server.log") }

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

// admin runs statements about the whole server, one after another.
func (d *Database) admin(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, statement := range statements {
		if err := d.exec(ctx, d.engine.adminURL(d), statement); err != nil {
			return fmt.Errorf("%s at %s: %w", d.engine.name, d.Addr(), err)
		}
	}
	return nil
}

// queryRow returns the first row of a query about the whole server, by column. NULL is "".
func (d *Database) queryRow(query string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := d.engine.connect(d.engine.adminURL(d))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil || !rows.Next() {
		return nil, errors.Join(fmt.Errorf("no row for %s", query), err, rows.Err())
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	err = rows.Scan(values...)
	row := map[string]string{}
	for i, column := range columns {
		row[column] = values[i].(*sql.NullString).String
	}
	return row, err
}

// runTool runs an installer or a client program to its end.
func (d *Database) runTool(cmd *exec.Cmd) error {
	logFile := filepath.Join(d.dir, "tool.log")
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
		return fmt.Errorf("%s for %s: %v; its log ends:\n%s", filepath.Base(cmd.Path), d.engine.name, cmd.ProcessState, tail(logFile))
	}
	return nil
}

// flushes reports whether SQL servers are to flush their commits, which benchmarks need and tests do not.
func flushes() bool { return os.Getenv("FIRN_TEST_FLUSH") == "1" }
