//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestMoves(t *testing.T) {
	t.Parallel()
	postgres, cache := storetest.NewPostgres(t), storetest.NewRedis(t)
	for name, test := range map[string]func(*testing.T, *storetest.Database, *storetest.Database){
		"KilledMidway": testMoveKilledMidway, "ManualOnImporting": testManualOnImporting,
		"EmbeddedStoreLeftBehind": testEmbeddedStoreLeftBehind, "BesideTheLastRelease": testMoveBesideTheLastRelease,
		"Numbers": testNumbersAreMovedAndImported, "Coupons": testCouponsAreMovedAndImported,
	} {
		t.Run(name, func(t *testing.T) { test(t, postgres, cache) })
	}
}

func redisClient(t *testing.T, address string) *redis.Client {
	options, err := redis.ParseURL(address)
	must(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// addCodes gives the stored space "bulk" many codes, each with a URL of 100 bytes.
func addCodes(t *testing.T, postgres *storetest.Database, address string, count int) {
	store := []string{"--db", address}
	createSpace(t, store, "bulk", "--kind", "stored")
	n := newNode(t, "first", store...).start()
	issue(t, n, "/codes/bulk", "so that the table exists")
	n.stop()
	succeed(t, "tag", "advance", "firn.code.bulk", "--to", fmt.Sprint(count+1000), "--db", address)
	_, err := postgres.SQL(t, address).Exec(`INSERT INTO firn_codes (space, number, ends_ms, is_revoked, data)
		SELECT 'bulk', 100 + n, 9223372036854775807, false, convert_to(rpad('https://example.com/' || n, 100, 'x'), 'UTF8')
		FROM generate_series(2, $1::int) n`, count)
	must(t, err)
}

// The move takes its command from docs/guides/failover.md.
func testMoveKilledMidway(t *testing.T, postgres, cache *storetest.Database) {
	const codes = 30_000
	from, to := postgres.NewURL(t), cache.NewURL(t)
	addCodes(t, postgres, from, codes)
	c := newManualCluster(newManualStore(t, "db", from, "NEW="+to))
	first, second := c.add("a"), c.add("b")
	c.serve(first, second)
	link := issue(t, first, "/codes/bulk", "https://example.com/old")
	finishFirst, finishSecond := first.keepAsking(), second.keepAsking()

	killed, client := binary(t).Command("store", "move", "--db", from, "--to-db", to), redisClient(t, to)
	must(t, killed.Start())
	defer func() { _ = killed.Process.Kill() }()
	must(t, storetest.Until(bounded(t), func() error {
		if client.HLen(t.Context(), "firn:codes:bulk").Val() == 0 {
			return errors.New("no code has been copied")
		}
		return nil
	}))
	must(t, killed.Process.Kill())
	_ = killed.Wait() // it was killed

	early := newNode(t, "early", "--db", to)
	must(t, early.Start(bounded(t)))
	keepAskingFor(t, early, get("/seq/orders"), http.StatusServiceUnavailable, "store_fenced", "being filled")
	ask(t, early, get("/id"), http.StatusServiceUnavailable)
	ask(t, first, get("/codes/bulk/"+link), http.StatusServiceUnavailable, "store_fenced")

	printed := c.run(manualCommands(t, "Move")...)
	must(t, lacks(printed, "30,001 stored codes", "to redis://127.0.0.1", "restart each node"))
	if password := regexp.MustCompile(`:([^:/]+)@`).FindStringSubmatch(to); strings.Contains(printed, password[1]) {
		t.Errorf("the password was printed:\n%s", printed)
	}
	c.nodes = append(c.nodes, early)
	for n, finish := range map[*node]func(){first: finishFirst, second: finishSecond} {
		finish()
		if n == first {
			n.stop()
		} else {
			n.kill()
		}
		must(t, n.Start(bounded(t), "--db", to))
	}
	c.serve(c.nodes...)
	for _, n := range c.nodes {
		ask(t, n, get("/codes/bulk/"+link), http.StatusOK, "https://example.com/old")
	}
}

func testManualOnImporting(t *testing.T, _, cache *storetest.Database) {
	address := cache.NewURL(t)
	c := newManualCluster(newManualStore(t, "db", address))
	running, restarted := c.add("running"), c.add("restarted")
	c.serve(running, restarted)
	c.run(manualCommands(t, "Back up by export")...)
	c.serve(running, restarted)

	restarted.kill()
	must(t, redisClient(t, address).FlushDB(t.Context()).Err())
	keepAskingFor(t, running, get("/id"), http.StatusServiceUnavailable, "cluster_lost")
	must(t, lacks(c.run(manualCommands(t, "Restore by import")...), "imported", "is fenced"))
	must(t, restarted.Start(bounded(t)))
	must(t, storetest.Until(bounded(t), func() error { return lacks(c.run("firn store status --json"), `"signed":["restarted","running"]`) }))
	c.run(manualCommands(t, "Recover")...)
	c.serve(running, restarted)
}

func testEmbeddedStoreLeftBehind(t *testing.T, postgres, _ *storetest.Database) {
	n, address := newNode(t, "web"), postgres.NewURL(t)
	embedded := []string{"--data-dir", n.DataDir()}
	succeed(t, slices.Concat([]string{"tag", "create", "orders"}, embedded)...)
	createSpace(t, embedded, "invites")
	c := &manualCluster{manualStore: newManualStore(t, "db", address), nodes: []*node{n.start()}, served: map[string]bool{}}
	c.serve(n)
	code := issue(t, n, "/codes/invites", "")
	n.stop()

	must(t, n.Start(bounded(t), "--db", address))
	must(t, n.WaitReady(bounded(t)))
	for _, path := range []string{"/seq/orders", "/codes/invites/" + code} {
		if body := string(keepAskingFor(t, n, get(path), http.StatusNotFound, "firn store move").Body); strings.Contains(body, "create") {
			t.Errorf("%s advises creating it: %s", path, body)
		}
	}
	for _, command := range [][]string{{"tag", "create", "orders"}, {"code", "create", "invites"}} {
		if got := firn(t, nil, slices.Concat(command, embedded, []string{"--db", address})...); got.code != 1 || lacks(got.stderr, "firn store move") != nil {
			t.Errorf("%v: %+v", command, got)
		}
	}

	// The operator follows the warning, in a shell that has FIRN_DB set to the server.
	must(t, storetest.Until(bounded(t), func() error {
		return lacks(strings.Join(n.logged("embedded store"), ""), "tag orders", "code space invites")
	}))
	advice := regexp.MustCompile("`(firn store move .*)URL`").FindStringSubmatch(n.logged("embedded store")[0])
	must(t, lacks(c.run(advice[1]+`"$FIRN_DB"`), "1 tag, 1 code space", "keeps its own cluster"))
	keepAskingFor(t, n, get("/codes/invites/"+code), http.StatusOK)
	c.serve(n)
	n.wantNoPassword(address)
}

func testMoveBesideTheLastRelease(t *testing.T, postgres, cache *storetest.Database) {
	from, to := postgres.NewURL(t), cache.NewURL(t)
	old := newNode(t, "old", "--db", from)
	old.Use(released(t))
	old.start().fetch(1000)
	move := []string{"store", "move", "--db", from, "--to-db", to}
	if got := firn(t, nil, move...); got.code != 1 || lacks(got.stderr, "node old holds worker", "upgrade or stop it") != nil {
		t.Fatalf("%+v", got)
	}
	old.stop()
	succeed(t, move...)
	successor := newNode(t, "new", "--db", to).start()
	successor.fetch(1000)
	wantUnique(t, old, successor)
}

func needMillion(t *testing.T) {
	if os.Getenv("FIRN_TEST_MILLION") != "1" || runtime.GOOS != "linux" {
		t.Skip("it takes minutes; set FIRN_TEST_MILLION=1, on Linux")
	}
}

// runWithin logs a command's peak memory and time, and returns all that it printed.
func runWithin(t *testing.T, mostMB int64, name string, command *exec.Cmd) string {
	// Linux counts this process's memory at the start towards the command's peak, so that is reset.
	debug.FreeOSMemory()
	must(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	began := time.Now()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%.1000s", name, err, output)
	}
	peakMB := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * 1024 / 1e6
	if t.Logf("%s: %d MB, %s", name, peakMB, time.Since(began).Round(time.Second)); peakMB > mostMB {
		t.Errorf("%s took over %d MB", name, mostMB)
	}
	return string(output)
}

func TestAMillionCodesMoveInLittleMemory(t *testing.T) {
	needMillion(t)
	measure := func(name string, args ...string) {
		must(t, lacks(runWithin(t, 200, name, binary(t).Command(append([]string{"store"}, args...)...)), "1,000,000 stored codes"))
	}
	postgres, dir := storetest.NewPostgres(t), t.TempDir()
	stores := []string{postgres.NewURL(t), storetest.NewRedis(t).NewURL(t), storetest.NewMySQL(t).NewURL(t), "sqlite://" + dir + "/moved.db"}
	addCodes(t, postgres, stores[0], 1_000_000)
	for i, name := range []string{"PostgreSQL to Redis", "Redis to MariaDB", "MariaDB to SQLite"} {
		measure(name, "move", "--db", stores[i], "--to-db", stores[i+1])
	}
	measure("export from SQLite", "export", dir+"/firn.export", "--db", stores[3])
	measure("import to PostgreSQL", "import", dir+"/firn.export", "--db", postgres.NewURL(t))
}
