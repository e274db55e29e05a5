//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func TestWhatTheReleaseStoredServesBothBinaries(t *testing.T) {
	c := newCluster(t, 1)
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		testUpgrade(t, "--db", "sqlite://"+t.TempDir()+"/firn.db")
	})
	c.run("ZooKeeper", func(t *testing.T, c cluster) { testUpgrade(t, c.flags()...) })
	for name, start := range map[string]func(testing.TB) *storetest.Database{
		"MySQL": storetest.NewMySQL, "PostgreSQL": storetest.NewPostgres, "Redis": storetest.NewRedis,
	} {
		c.run(name, func(t *testing.T, c cluster) {
			db := start(t)
			t.Run("Alone", func(t *testing.T) { testUpgrade(t, "--db", db.NewURL(t)) })
			t.Run("WithZooKeeper", func(t *testing.T) {
				flags := c.flags("--db", db.NewURL(t))
				testUpgrade(t, flags...)
				testReleasedPinsHold(t, cluster{t, c.zk, c.root}, flags[len(flags)-1])
			})
		})
	}
}

// upgrade is a store that the release filled, with a node of each binary.
type upgrade struct {
	t          *testing.T
	store      []string // its flags
	old, today *node
	// readings are answers that must be the same from both binaries, whichever of them wrote.
	readings []reading
	// served has every counter value and code so far, after its path.
	served map[string]bool
}

type reading struct {
	request harness.Request
	answer  harness.Answer
}

func testUpgrade(t *testing.T, store ...string) {
	flags := slices.Concat(store, []string{"--lease", "1h", "--heartbeat", "500ms", "--code-miss-limit", "none"})
	u := &upgrade{t: t, store: store, old: newNode(t, "old", flags...), today: newNode(t, "today", flags...), served: map[string]bool{}}
	u.old.Use(released(t))
	u.today.Use(released(t))

	// So far, only the release has touched the store.
	u.createDefinitions(released(t), "first")
	u.old.start().awaitSpare()
	u.today.start().awaitSpare()
	u.useEverything(u.today, "first")
	held := u.storeEverything(u.today, "first")
	worker := u.today.fetch(1000)
	u.today.kill()
	u.old.fetch(1000)
	u.old.stop()
	u.wantSameListings()

	// A rolling upgrade: today's binary resumes the release's journal, and a released node runs beside it.
	u.old.start()
	u.today.Use(binary(t))
	u.today.start().wantWorker(worker)
	u.wantSameCluster()
	u.wantSameReadings()
	u.finishHeld(u.today, held)
	u.createDefinitions(binary(t), "second")
	for range 3 {
		for _, n := range []*node{u.today, u.old} {
			u.useEverything(n, "first")
			u.useEverything(n, "second")
		}
	}
	u.finishHeld(u.old, u.storeEverything(u.today, "second"))
	u.wantSameReadings()
	u.lendBesideTheRelease()

	// A downgrade: the release resumes the journal of today's binary.
	u.today.kill()
	u.today.Use(released(t))
	u.today.start().wantWorker(worker)
	u.useEverything(u.today, "first")
	u.wantSameReadings()

	u.today.stop()
	u.old.stop()
	u.wantSameListings()
	wantUnique(t, u.old, u.today)
	u.today.wantOrderBreaks(0)
}

func (u *upgrade) hasDatabase() bool { return slices.Contains(u.store, "--db") }

func (u *upgrade) command(program harness.Binary, words string) string {
	u.t.Helper()
	return succeedWith(u.t, program, slices.Concat(strings.Fields(words), u.store)...)
}

// createDefinitions makes a tag and a code space of each kind, with names that start with set.
func (u *upgrade) createDefinitions(program harness.Binary, set string) {
	commands := []string{
		"tag create %s-plain --start 500 --step 10",
		"tag create %s-strict --strict",
		"tag create %s-odd --delta 2 --remainder 1 --step 10",
		"code create %s-encoded --kind encoded --length 13",
	}
	if program == released(u.t) {
		commands = append(commands, "code create %s-issued --check --prefix v2")
	} else { // the release refuses a check that covers a prefix
		commands = append(commands, "code create %s-issued --check")
	}
	if u.hasDatabase() {
		commands = append(commands, "code create %s-stored --kind stored --cooldown 1h")
	}
	for _, command := range commands {
		u.command(program, fmt.Sprintf(command, set))
	}
}

// useEverything takes new values of every kind, and demands that none was served before.
func (u *upgrade) useEverything(n *node, set string) {
	u.t.Helper()
	n.fetch(1000)
	requests := []harness.Request{
		get("/seq/" + set + "-plain?count=25"), get("/seq/" + set + "-strict?count=3"), get("/seq/" + set + "-odd?count=25"),
		post("/codes/"+set+"-issued?count=25", ""),
	}
	if u.hasDatabase() {
		requests = append(requests, post("/codes/"+set+"-stored?count=3", "value"))
	}
	for _, request := range requests {
		for value := range strings.FieldsSeq(string(keepAskingFor(u.t, n, request, http.StatusOK).Body)) {
			if u.served[request.Path+" "+value] {
				u.t.Errorf("%s served %s again for %s", n.Name, value, request.Path)
			}
			u.served[request.Path+" "+value] = true
			if strings.Contains(request.Path, "-odd") && !strings.ContainsAny(value[len(value)-1:], "13579") {
				u.t.Errorf("%s served %s for %s", n.Name, value, request.Path)
			}
		}
	}
}

// remember adds a reading once the node gives the status. The release's answer is the one to keep.
func (u *upgrade) remember(n *node, request harness.Request, status int) []byte {
	u.t.Helper()
	answer := keepAskingFor(u.t, n, request, status)
	if n != u.old {
		answer = keepAskingFor(u.t, u.old, request, status)
	}
	u.readings = append(u.readings, reading{request, answer})
	return answer.Body
}

// heldKey is a claim that is not finished. It is empty where the store keeps no keys.
type heldKey struct{ path, token string }

// storeEverything writes a code and a key in each state, and remembers how they read.
func (u *upgrade) storeEverything(n *node, set string) heldKey {
	t := u.t
	issued, encoded, stored := "/codes/"+set+"-issued", "/codes/"+set+"-encoded", "/codes/"+set+"-stored"
	u.remember(n, get(issued+"/"+issue(t, n, issued, "")), http.StatusOK)
	code := u.remember(n, get(encoded+"/encode/924365445136396295"), http.StatusOK)
	u.remember(n, get(encoded+"/"+strings.TrimSpace(string(code))), http.StatusOK)
	if !u.hasDatabase() {
		return heldKey{}
	}

	u.remember(n, get(stored+"/"+issue(t, n, stored, "for good, in caf\u00e9")), http.StatusOK)
	u.remember(n, get(stored+"/"+issue(t, n, stored+"?ttl=1h", "for an hour")), http.StatusOK)
	u.remember(n, get(stored+"/"+issue(t, n, stored+"?ttl=1ms", "expired")), http.StatusGone)
	revoked := stored + "/" + issue(t, n, stored, "revoked")
	ask(t, n, remove(revoked), http.StatusNoContent)
	u.remember(n, get(revoked), http.StatusGone)

	done, held := "/once/"+set+"/done%FF", "/once/"+set+"/held"
	ask(t, n, finishClaim(done, claim(t, n, done), "the result"), http.StatusNoContent)
	u.remember(n, post(done, ""), http.StatusOK)
	u.remember(n, keyed(get("/ids?count=3&format=json"), set), http.StatusOK)
	return heldKey{held, claim(t, n, held+"?hold=1h")}
}

// finishHeld demands that a claim made through one binary holds, and can be finished, through the other.
func (u *upgrade) finishHeld(n *node, key heldKey) {
	u.t.Helper()
	if u.hasDatabase() {
		ask(u.t, n, post(key.path, ""), http.StatusConflict, "key_held")
		ask(u.t, n, finishClaim(key.path, key.token, "finished later"), http.StatusNoContent)
		u.remember(n, post(key.path, ""), http.StatusOK)
	}
}

func (u *upgrade) wantSameReadings() {
	u.t.Helper()
	for _, n := range []*node{u.old, u.today} {
		for _, want := range u.readings {
			got := keepAskingFor(u.t, n, want.request, want.answer.HTTPStatus)
			if !saysTheSame(got.Body, want.answer.Body) {
				u.t.Errorf("%s answers %+v with %s, but it was %s", n.Name, want.request, got.Body, want.answer.Body)
			}
		}
	}
}

// saysTheSame compares two answers but for added fields, and for an error's message, which may change.
func saysTheSame(got, want []byte) bool {
	got, _, _ = bytes.Cut(got, []byte(`"message"`))
	want, _, _ = bytes.Cut(want, []byte(`"message"`))
	return bytes.Equal(got, want) || hasFields(string(got), string(want))
}

func (u *upgrade) wantSameCluster() {
	u.t.Helper()
	var clusters [2]struct{ Cluster string }
	for i, n := range []*node{u.old, u.today} {
		n.awaitStore(true)
		must(u.t, json.Unmarshal(ask(u.t, n, get("/status"), http.StatusOK).Body, &clusters[i]))
	}
	if clusters[0] != clusters[1] || clusters[0].Cluster == "" {
		u.t.Errorf("the nodes are in the clusters %v", clusters)
	}
}

// wantSameListings compares what the two binaries list. No node may be running.
func (u *upgrade) wantSameListings() {
	u.t.Helper()
	for _, command := range []string{"workers --json", "tag list --json", "code list --json"} {
		before, now := u.command(released(u.t), command), u.command(binary(u.t), command)
		if before == "" {
			u.t.Errorf("the release prints nothing for %s", command)
		}
		for want := range strings.Lines(before) {
			if !slices.ContainsFunc(slices.Collect(strings.Lines(now)), func(got string) bool { return hasFields(got, want) }) {
				u.t.Errorf("%s no longer prints\n%sbut only\n%s", command, want, now)
			}
		}
	}
}

// hasFields reports whether one JSON object has all that another has. Later releases may add fields.
func hasFields(got, want string) bool {
	var gotFields, wantFields map[string]json.RawMessage
	if json.Unmarshal([]byte(got), &gotFields) != nil || json.Unmarshal([]byte(want), &wantFields) != nil {
		return false
	}
	for name, value := range wantFields {
		if !bytes.Equal(gotFields[name], value) {
			return false
		}
	}
	return true
}

// testReleasedPinsHold starts today's binary with one store of a pair that the release pinned to each other.
func testReleasedPinsHold(t *testing.T, c cluster, database string) {
	withoutDatabase := c.start("without-database")
	ask(t, withoutDatabase, get("/seq/first-plain"), http.StatusNotImplemented)
	withoutZooKeeper := newNode(t, "without-zookeeper", "--db", database)
	_ = withoutZooKeeper.Start(bounded(t)) // it may exit before it is seen to listen
	wantMisplaced(t, withoutZooKeeper, "--zk")
}

func TestReleasedTokensFileStillAdmits(t *testing.T) {
	t.Parallel()
	token := runCommand(t, released(t), nil, "token", "new", "shop", "--scope", "ids")
	n := newNode(t, "n", "--tokens-file", writeFile(t, filepath.Join(t.TempDir(), "tokens"), token.stdout)).start()
	bearing := func(request harness.Request) harness.Request {
		request.Header = http.Header{"Authorization": {"Bearer " + strings.TrimSpace(token.stderr)}}
		return request
	}
	ask(t, n, bearing(get("/id")), http.StatusOK)
	ask(t, n, bearing(get("/status")), http.StatusForbidden)
	ask(t, n, get("/id"), http.StatusUnauthorized)
}

// lendBesideTheRelease leases a worker to the Go client, which a released node that starts must leave alone.
func (u *upgrade) lendBesideTheRelease() {
	t, ctx := u.t, bounded(u.t)
	app := openClient(t, client.Config{URLs: []string{u.today.Address()}, LeaseAs: "orders/7 订单"})
	ids := make([]snowflake.ID, 1000)
	must(t, app.Fill(ctx, ids))
	lent, err := snowflake.DefaultLayout().Decode(ids[0])
	must(t, err)
	late := newNode(t, "late", u.store...)
	late.Use(released(t))
	if late.start().fetch(1) == lent.Worker {
		t.Errorf("a released node took worker %d from an application", lent.Worker)
	}
	late.stop()
	list := func() string { return succeed(t, append([]string{"workers", "--json"}, u.store...)...).stdout }
	must(t, lacks(list(), fmt.Sprintf(`"worker":%d,"state":"application","holder":"orders/7 订单"`, lent.Worker)))
	must(t, app.Close())
	must(t, lacks(list(), fmt.Sprintf(`"worker":%d,"state":"released"`, lent.Worker)))
}
