//go:build unix

package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func openRedis(t *testing.T, address string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(address)
	must(t, err)
	server := redis.NewClient(options)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

// runSQL runs a statement as an operator would, on MySQL or PostgreSQL.
func runSQL(t *testing.T, address, statement string) {
	t.Helper()
	parsed, err := url.Parse(address)
	must(t, err)
	driver := "pgx"
	if parsed.Scheme == "mysql" {
		password, _ := parsed.User.Password()
		driver, address = "mysql", fmt.Sprintf("%s:%s@tcp(%s)%s", parsed.User.Username(), password, parsed.Host, parsed.Path)
	}
	db, err := sql.Open(driver, address)
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(bounded(t), statement)
	must(t, err)
}

func testImport(t *testing.T, c cluster, tinyid string) {
	wantOneComplaint(t, tryTag(t, c.flags(), "import", "--from", tinyid), 1, "tiny_id_info", "--from")
	runSQL(t, tinyid, "CREATE TABLE tiny_id_info (id INT, biz_type VARCHAR(63), max_id BIGINT, step INT, delta INT, remainder INT)")
	runSQL(t, tinyid, "INSERT INTO tiny_id_info VALUES (1, 'odd', 101, 10, 2, 1)")
	must(t, lacks(tag(t, c.flags(), "import", "--from", tinyid, "--gap", "1000"), "created tag odd at 1102"))
	wantValues(t, c.start("n"), "odd", 1103, 1105)

	runSQL(t, tinyid, "CREATE TABLE tiny_id_token (token VARCHAR(255), biz_type VARCHAR(63))")
	runSQL(t, tinyid, "INSERT INTO tiny_id_token VALUES ('0f673adf', 'odd')")
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(t, lacks(tag(t, c.flags(), "import", "--from", tinyid, "--tokens-to", tokens), "added token tinyid-1"))
}

func testDatabaseOutage(t *testing.T, c cluster, db *storetest.Database) {
	address, aloneAddress := db.NewURL(t), db.NewURL(t)
	n, alone := c.start("n", "--db", address), newNode(t, "alone", "--db", aloneAddress).start()
	tag(t, c.flags("--db", address), "create", "orders", "--step", "100")
	wantValues(t, n, "orders", 1)
	alone.fetch(10)
	finish := n.keepAsking()

	db.Kill()
	for value := int64(2); value <= 100; value++ {
		wantValues(t, n, "orders", value)
	}
	refusal := wantAnswer(t, n, "/seq/orders", http.StatusServiceUnavailable)
	if refusal.Code != "store_unavailable" || refusal.RetryAfter == "" {
		t.Errorf("got %+v", refusal)
	}
	n.awaitLog("cannot reserve")
	must(t, n.Ready(t.Context()))

	// A node that leases from the database resumes from its journal, and not from an embedded store.
	alone.kill()
	alone.start().fetch(10)
	status := alone.awaitStatus("a failed heartbeat", func(s harness.Status) bool { return s.StoreErrors > 0 })
	if status.StoreConnected || status.LeaseSeconds < 3000 {
		t.Errorf("want most of an hour's lease and no store, got %+v", status)
	}
	wantUnique(t, alone)

	must(t, db.Start())
	if got := awaitValue(t, n, "orders"); got <= 100 {
		t.Errorf("got %d again", got)
	}
	n.awaitLog("can reserve values again")

	// A database that accepts connections and never answers keeps no node from starting.
	must(t, db.Freeze())
	thaw := func() { must(t, db.Thaw()) }
	defer thaw()
	late := c.start("late", "--db", address)
	late.fetch(10)
	frozen := wantAnswer(t, late, "/seq/orders", http.StatusServiceUnavailable)
	thaw()
	awaitValue(t, late, "orders")

	finish()
	wantUnique(t, n, late)
	n.wantNoPassword(address, refusal.Message)
	late.wantNoPassword(address, frozen.Message)
	alone.wantNoPassword(aloneAddress)
}

func testWrongPassword(t *testing.T, _ cluster, db *storetest.Database) {
	parsed, err := url.Parse(db.NewURL(t))
	must(t, err)
	parsed.User = url.UserPassword(parsed.User.Username(), "not/the@password")
	address := parsed.String()

	n := newNode(t, "n", "--db", address)
	must(t, n.Start(bounded(t)))
	n.awaitStatus("a failed try", func(s harness.Status) bool { return s.StoreErrors > 0 })
	texts := []string{
		wantAnswer(t, n, "/id", http.StatusServiceUnavailable).Message,
		wantAnswer(t, n, "/seq/orders", http.StatusServiceUnavailable).Message,
	}
	for _, args := range [][]string{{"workers"}, {"tag", "list"}, {"tag", "create", "orders"}} {
		got := firn(t, []string{"FIRN_DB=" + address}, args...)
		wantOneComplaint(t, got, 1, "--db")
		texts = append(texts, got.stderr)
	}
	n.wantNoPassword(address, texts...)
}

// testForgetfulAndFlooded has a Redis to itself, as it counts all the commands that the server gets.
func testForgetfulAndFlooded(t *testing.T, c cluster) {
	address := storetest.NewRedis(t).NewURL(t)
	server := openRedis(t, address)
	must(t, server.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	must(t, server.ConfigSet(t.Context(), "maxmemory", "1gb").Err())
	n := newNode(t, "n", c.flags("--db", address)...).start()
	n.awaitLog("allkeys-lru")

	scripts := func() int {
		info, err := server.InfoMap(t.Context(), "commandstats").Result()
		must(t, err)
		calls, _, _ := strings.Cut(strings.TrimPrefix(info["Commandstats"]["cmdstat_evalsha"], "calls="), ",")
		count, err := strconv.Atoi(calls)
		must(t, err)
		return count
	}
	const requests = 1000
	before, began := scripts(), time.Now()
	var flood sync.WaitGroup
	for caller := range 50 {
		flood.Go(func() {
			for i := caller; i < requests; i += 50 {
				_, err := n.Get(t.Context(), fmt.Sprint("/seq/unknown", i))
				if refusal, ok := errors.AsType[*harness.Refusal](err); !ok || refusal.HTTPStatus != http.StatusNotFound {
					t.Errorf("an unknown tag gave %v", err)
					return
				}
			}
		})
	}
	flood.Wait()
	// After a burst of 100, there are 100 look-ups a second at most. Check-ins go by the clock too.
	const burst, perSecond = 100, 120
	if caused := scripts() - before; caused > 2*burst+int(perSecond*time.Since(began).Seconds()) {
		t.Errorf("%d unknown tags caused %d scripts in %s", requests, caused, time.Since(began))
	}
	for _, path := range []string{"/status", "/metrics"} {
		if body, err := n.Get(t.Context(), path); err != nil || strings.Contains(string(body), "unknown1") {
			t.Errorf("%s remembers unknown tags: %v\n%s", path, err, body)
		}
	}
	tag(t, c.flags("--db", address), "create", "unknown1")
	awaitValue(t, n, "unknown1")
}
