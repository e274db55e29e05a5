//go:build unix

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

func readManual(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + page)
	must(t, err)
	return string(text)
}

// manualSection returns the text under a heading of the pages on failover and recovery, up to the next of any level.
func manualSection(t *testing.T, heading string) string {
	t.Helper()
	_, section, found := strings.Cut(readManual(t, "guides/failover.md")+readManual(t, "reference/recovery.md"), "# "+heading+"\n")
	if !found {
		t.Fatalf("the manual has no section %q", heading)
	}
	section, _, _ = strings.Cut(section, "\n##")
	return section
}

// manualCommands returns the lines of a section's first block of commands.
func manualCommands(t *testing.T, heading string) []string {
	t.Helper()
	block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(manualSection(t, heading))
	if block == nil {
		t.Fatalf("the section %q has no commands", heading)
	}
	return strings.Split(strings.TrimSpace(block[1]), "\n")
}

// operatorShell is a terminal in an empty home folder, with firn on its path.
type operatorShell struct {
	t    *testing.T
	home string
	env  []string
}

func newOperatorShell(t *testing.T, env ...string) operatorShell {
	home := t.TempDir()
	must(t, os.Symlink(string(binary(t)), filepath.Join(home, "firn")))
	return operatorShell{t, home, append(env, "HOME="+home, "PATH="+home+":"+os.Getenv("PATH"))}
}

// run returns all that the lines print. Each must succeed.
func (s operatorShell) run(lines ...string) (printed string) {
	s.t.Helper()
	for _, line := range lines {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		command := exec.CommandContext(ctx, "sh", "-c", "exec "+line)
		command.Dir, command.Env = s.home, s.env
		output, err := command.CombinedOutput()
		if cancel(); err != nil {
			s.t.Fatalf("%s: %v\n%s", line, err, output)
		}
		printed += string(output)
	}
	return printed
}

// manualStore is a store with the manual's way to back it up and restore it.
type manualStore struct {
	operatorShell
	flags           []string
	backUp, restore func()
}

func newManualStore(t *testing.T, flag, address string, env ...string) manualStore {
	shell := newOperatorShell(t, append(env, "FIRN_"+strings.ToUpper(flag)+"="+address, "FIRN_FAILOVER_GRACE=1s")...)
	return manualStore{operatorShell: shell, flags: []string{"--" + flag, address}}
}

// withCommandsOf takes the two commands from the store's row in the manual.
func (s manualStore) withCommandsOf(name string) manualStore {
	row := regexp.MustCompile("(?m)^\\| " + name + " \\| `(.*)` \\| `(.*)` \\|$").FindStringSubmatch(manualSection(s.t, "Back up and restore"))
	if row == nil {
		s.t.Fatalf("the manual has no commands for %s", name)
	}
	for _, line := range row[1:] {
		if _, err := exec.LookPath(strings.Fields(line)[0]); err != nil {
			storetest.Require(s.t, fmt.Errorf("%w: %w", err, storetest.ErrNotInstalled))
		}
	}
	s.backUp, s.restore = func() { s.run(row[1]) }, func() { s.run(row[2]) }
	return s
}

type snapshotServer interface {
	Backup() error
	Restore() error
	Start() error
}

func (s manualStore) withSnapshotsOf(server snapshotServer) manualStore {
	s.backUp = func() { must(s.t, server.Backup()) }
	s.restore = func() { must(s.t, cmp.Or(server.Restore(), server.Start())) }
	return s
}

// manualSQLStore sets the server's own client programs up as their user would have.
func manualSQLStore(t *testing.T, name string, server *storetest.Database) manualStore {
	address := server.NewURL(t)
	parsed, err := url.Parse(address)
	must(t, err)
	host, port, user := parsed.Hostname(), parsed.Port(), parsed.User.Username()
	password, _ := parsed.User.Password()
	s := newManualStore(t, "db", address, "DB="+parsed.Path[1:], "PGHOST="+host, "PGPORT="+port, "PGUSER="+user, "PGPASSWORD="+password)
	options := fmt.Sprintf("[client]\nprotocol=tcp\nhost=%s\nport=%s\nuser=%s\npassword=%s\n", host, port, user, password)
	must(t, os.WriteFile(filepath.Join(s.home, ".my.cnf"), []byte(options), 0o600))
	return s.withCommandsOf(name)
}

func manualSQLiteStore(t *testing.T) manualStore {
	path := filepath.Join(t.TempDir(), "firn.db")
	return newManualStore(t, "db", "sqlite://"+path, "DB="+path).withCommandsOf("SQLite")
}

var manualStores = map[string]func(*testing.T) manualStore{
	"SQLite":     manualSQLiteStore,
	"PostgreSQL": func(t *testing.T) manualStore { return manualSQLStore(t, "PostgreSQL", storetest.NewPostgres(t)) },
	"MySQL":      func(t *testing.T) manualStore { return manualSQLStore(t, "MySQL", storetest.NewMySQL(t)) },
	"Redis": func(t *testing.T) manualStore {
		server := storetest.NewRedis(t)
		return newManualStore(t, "db", server.NewURL(t)).withSnapshotsOf(server)
	},
	"ZooKeeper": func(t *testing.T) manualStore {
		zk := storetest.NewZooKeeper(t, 1)
		return newManualStore(t, "zk", zk.Addr()).withSnapshotsOf(zk.Servers[0])
	},
}

// manualCluster is the nodes on a manualStore, and all that they have served.
type manualCluster struct {
	manualStore
	nodes  []*node
	served map[string]bool
}

func newManualCluster(s manualStore) *manualCluster {
	s.run("firn tag create orders --step 10", "firn code create invites --length 8")
	return &manualCluster{manualStore: s, served: map[string]bool{}}
}

func (c *manualCluster) add(name string) *node {
	n := newNode(c.t, name, slices.Concat(c.flags, []string{"--heartbeat", "200ms", "--failover-grace", "1s"})...)
	c.nodes = append(c.nodes, n)
	return n.start()
}

// serve waits until each node serves everything, and demands that nothing repeats.
func (c *manualCluster) serve(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		values := string(keepAskingFor(c.t, n, get("/seq/orders?count=500"), 200).Body) +
			string(keepAskingFor(c.t, n, post("/codes/invites?count=500", ""), 200).Body)
		for value := range strings.FieldsSeq(values) {
			if c.served[value] {
				c.t.Fatalf("%s served %s again", n.Name, value)
			}
			c.served[value] = true
		}
		must(c.t, n.WaitReady(bounded(c.t)))
		n.fetch(1000)
	}
	wantUnique(c.t, c.nodes...)
}

func (c *manualCluster) awaitStoreState(state string) {
	c.t.Helper()
	must(c.t, storetest.Until(bounded(c.t), func() error { return lacks(c.run("firn store status --json"), `"state":"`+state+`"`) }))
}
