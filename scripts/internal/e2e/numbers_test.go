//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/client"
)

func seq(tag, key, ref string) string {
	query := url.Values{"key": {key}}
	if ref != "" {
		query.Set("ref", ref)
	}
	return "/seq/" + tag + "?" + query.Encode()
}

// wantText demands the whole body, less its last newline.
func wantText(t *testing.T, n *node, path, want string) {
	t.Helper()
	if got := string(ask(t, n, get(path), http.StatusOK).Body); got != want+"\n" {
		t.Errorf("%s gave %q, want %q", path, got, want)
	}
}

func refuses(t *testing.T, got result, words ...string) {
	t.Helper()
	if err := lacks(got.stderr, words...); got.code == 0 || err != nil {
		t.Errorf("%+v: %v", got, err)
	}
}

func jsonLines(t *testing.T, text string) (rows []map[string]string) {
	t.Helper()
	for line := range strings.Lines(text) {
		var row map[string]string
		must(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

func (c trio) testFormats(t *testing.T) {
	a, b := c.nodes[0], c.nodes[1]
	must(t, lacks(tag(t, c.store, "create", "ord", "--format", `"O"-{n:4}`, "--strict", "--start", "7"), `"O"-0007`))
	wantText(t, a, "/seq/ord", `"O"-0007`)
	wantText(t, b, "/seq/ord?count=2&format=json", `{"ids":["\"O\"-0008","\"O\"-0009"]}`)
	tag(t, c.store, "advance", "ord", "--to", "10000")
	wantText(t, a, "/seq/ord", `"O"-10000`)
	ask(t, a, get("/status"), http.StatusOK, `-{n:4}`)
	ask(t, a, get("/seq/ord?key=k"), http.StatusBadRequest, "not keyed")
	ask(t, a, get("/range/ord"), http.StatusBadRequest, "wrong_kind")
	ask(t, a, get("/seq/ORD"), http.StatusNotFound)
	refuses(t, tryTag(t, c.store, "create", "ORD"), "exists")
	refuses(t, tryTag(t, c.store, "create", "daily", "--reset", "daily"), "whole date")

	tag(t, c.store, "create", "secret", "--format", "{scrambled:2}", "--start", "0", "--strict")
	scrambled := strings.Fields(string(ask(t, a, get("/seq/secret?count=100"), http.StatusOK).Body))
	if slices.IsSorted(scrambled) || len(slices.Compact(slices.Sorted(slices.Values(scrambled)))) != 100 {
		t.Errorf("the scrambled numbers are %v", scrambled)
	}
	ask(t, b, get("/seq/secret"), http.StatusConflict, "counter_exhausted")

	// A node of the last release must never give such a tag's plain number.
	old := newNode(t, "old", c.store...)
	old.Use(released(t))
	old.start()
	for _, path := range []string{"/seq/ord", "/range/ord", "/seq/firn.code.:0:ord", "/seq/firn.code.:root:ord"} {
		ask(t, old, get(path), http.StatusNotFound, "unknown_tag")
	}
	// Nor may it take a check that covers a prefix for one of its own.
	createSpace(t, c.store, "covered", "--check", "--prefix", "v2")
	ask(t, old, post("/codes/covered", ""), http.StatusServiceUnavailable)
	old.stop()
}

func (c trio) testSetAndRetire(t *testing.T) {
	a, b := c.nodes[0], c.nodes[1]
	tag(t, c.store, "create", "gone", "--delta", "2", "--remainder", "1")
	tag(t, c.store, "create", "ended", "--format", "E{n}")
	tag(t, c.store, "set", "gone", "--step", "5")
	tag(t, c.store, "set", "ended", "--step", "6")
	ask(t, a, get("/range/gone"), http.StatusOK, `{"first":"1","count":5,"delta":2}`)
	ask(t, a, get("/seq/gone?ref=r"), http.StatusBadRequest, "not keyed")
	wantText(t, a, "/seq/ended", "E1")
	for _, name := range []string{"gone", "ended"} {
		tag(t, c.store, "retire", name)
		tag(t, c.store, "retire", name)
		keepAskingFor(t, a, get("/seq/"+name), http.StatusGone, "tag_retired")
		keepAskingFor(t, b, get("/seq/"+name), http.StatusGone, "tag_retired")
		refuses(t, tryTag(t, c.store, "create", strings.ToUpper(name)), "retired")
		refuses(t, tryTag(t, c.store, "create", name, "--format", "{n:9}"), "retired")
		refuses(t, tryTag(t, c.store, "set", name, "--step", "7"), "retired")
		refuses(t, tryTag(t, c.store, "advance", name, "--to", "7"), "retired")
	}
	listed := tryTag(t, c.store, "list", "--json").stdout
	must(t, lacks(listed, `"step":5,"delta":2,"remainder":1,"strict":false,"retired":true}`, `"step":6,`, `"keyed":false,"retired":true}`))
	refuses(t, tryTag(t, c.store, "retire", "nobodys"), "nobodys")
	refuses(t, tryTag(t, c.store, "retire", "firn.code.x"), "code spaces")
}

func (c trio) testKeysAreExact(t *testing.T) {
	tag(t, c.store, "create", "inv", "--keyed", "--format", "{key}|{n}")
	keys := []string{"acme", "Acme", "acme ", " acme", "acmé", "acme\u0301", "a/b", "a//b", `"q"`, `\`, "租户", "=1+1", "a,b", "%41", strings.Repeat("界", 85)}
	for round := 1; round <= 2; round++ {
		for i, key := range keys {
			wantText(t, c.nodes[i%3], seq("inv", key, keys[round]), fmt.Sprint(key, "|", round))
			wantText(t, c.nodes[round], seq("inv", key, keys[round]), fmt.Sprint(key, "|", round))
		}
	}
	a := c.nodes[0]
	for _, path := range []string{"/seq/inv", seq("inv", "", ""), seq("inv", "a\nb", ""), seq("inv", "a", "\xff"), seq("inv", strings.Repeat("k", 256), "")} {
		ask(t, a, get(path), http.StatusBadRequest)
	}
	ask(t, a, get(seq("inv", "acme", keys[1])+"&count=2"), http.StatusUnprocessableEntity, "ref_reused")
	tag(t, c.store, "advance", "inv", "--key", "acme", "--to", "500")
	refuses(t, tryTag(t, c.store, "advance", "inv", "--key", "acme", "--to", "499"), "would repeat")
	wantText(t, a, seq("inv", "acme", ""), "acme|500")

	var exported []string
	for _, row := range jsonLines(t, tag(t, c.store, "keys", "inv", "--json")) {
		exported = append(exported, row["key"])
	}
	if slices.Sort(exported); !slices.Equal(exported, slices.Sorted(slices.Values(keys))) {
		t.Errorf("the keys are %q", exported)
	}
	must(t, lacks(tag(t, c.store, "keys", "inv", "--refs"), "key,ref,number\n", "\n租户,Acme,租户|1\n", `"=""=1+1""",Acme,"=""=1+1|1"""`))
}

// testGapless has callers retry by ref, while nodes are killed and a third of the answers are thrown away.
func (c trio) testGapless(t *testing.T) {
	const tenants, each, callers = 1000, 5, 200
	tag(t, c.store, "create", "bills", "--keyed")
	var drawn sync.Map
	c.raceUnderKills(t, callers, tenants*each, func(job int, firn *client.Client) error {
		draw := client.Draw{Key: fmt.Sprint("tenant", job/each), Ref: fmt.Sprint("order", job)}
		number, err := firn.Numbers("bills").Next(t.Context(), draw)
		if err != nil {
			return err
		}
		earlier, isRetry := drawn.LoadOrStore(draw, number)
		if earlier != number {
			t.Errorf("%v got %s and then %s", draw, earlier, number)
		}
		if !isRetry && job%3 == 0 {
			return errLostAnswer
		}
		return nil
	})
	rows, numbers := jsonLines(t, tag(t, c.store, "keys", "bills", "--refs", "--json")), map[string]string{}
	for _, row := range rows {
		if given, _ := drawn.Load(client.Draw{Key: row["key"], Ref: row["ref"]}); given != row["number"] {
			t.Errorf("the export has %v, and the caller %v", row, given)
		}
		if number, _ := strconv.Atoi(row["number"]); number >= 1 && number <= each {
			numbers[row["key"]+" "+row["number"]] = row["ref"]
		}
	}
	if len(rows) != tenants*each || len(numbers) != tenants*each {
		t.Errorf("%d refs have %d different numbers from 1 to %d", len(rows), len(numbers), each)
	}
}

var errLostAnswer = errors.New("the answer was lost")

// raceUnderKills has callers repeat each job, on one node after another, until it succeeds. Each node is
// killed and restarted once meanwhile.
func (c trio) raceUnderKills(t *testing.T, callers, jobs int, do func(job int, firn *client.Client) error) {
	ctx := within(t, 4*patience)
	clients := make([]atomic.Pointer[client.Client], len(c.nodes))
	connect := func(i int) {
		firn, err := client.New(client.Config{URLs: []string{c.nodes[i].Address()}, MaxAttempts: 1})
		must(t, err)
		t.Cleanup(func() { _ = firn.Close() })
		clients[i].Store(firn)
	}
	for i := range c.nodes {
		connect(i)
	}
	var started atomic.Int64
	var running sync.WaitGroup
	defer running.Wait()
	for range callers {
		running.Go(func() {
			for job := int(started.Add(1) - 1); job < jobs; job = int(started.Add(1) - 1) {
				attempt := job
				if err := storetest.Until(ctx, func() error { attempt++; return do(job, clients[attempt%len(clients)].Load()) }); err != nil {
					t.Errorf("job %d: %v", job, err)
					return
				}
			}
		})
	}
	for i, n := range c.nodes {
		for ctx.Err() == nil && int(started.Load()) < (i+1)*jobs/(len(c.nodes)+2) {
			time.Sleep(time.Millisecond)
		}
		must(t, n.Kill(ctx))
		_ = clients[i].Load().Close() // its port may be a stranger's soon
		must(t, n.Start(ctx))
		must(t, n.WaitReady(ctx))
		connect(i)
	}
}

// onceEach fails the test if it is given a number twice.
type onceEach struct {
	t    *testing.T
	seen map[string]bool
}

func (o onceEach) take(n *node, path string) (last string) {
	o.t.Helper()
	for line := range strings.Lines(string(keepAskingFor(o.t, n, get(path), http.StatusOK).Body)) {
		if last = strings.TrimSpace(line); o.seen[last] {
			o.t.Errorf("%s gave %s again", n.Name, last)
		}
		o.seen[last] = true
	}
	return last
}

func TestNumbersAcrossMidnight(t *testing.T) {
	t.Parallel()
	store := []string{"--db", storetest.NewRedis(t).NewURL(t)}
	for name, flag := range map[string]string{"B": "--step=10", "S": "--strict", "K": "--keyed"} {
		tag(t, store, "create", name, flag, "--format", name+"{yyyy}{mm}{dd}-{n}", "--reset", "daily", "--tz", "America/Santiago")
	}
	// Santiago puts its clocks back at midnight, so the day's last hour comes twice.
	zone, err := time.LoadLocation("America/Santiago")
	must(t, err)
	change := time.Now().AddDate(0, -6, 0).In(zone)
	for _, change = change.ZoneBounds(); change.IsDST(); {
		_, change = change.ZoneBounds()
	}
	before, after := change.Format("20060102-"), change.Add(time.Hour).Format("20060102-")

	const limit = 300 * 24 * time.Hour
	flags := slices.Concat(store, []string{"--max-clock-ahead", limit.String()})
	nodes, offsets := []*node{newNode(t, "a", flags...).start(), newNode(t, "b", flags...).start()}, [2]time.Duration{}
	numbers := onceEach{t, map[string]bool{}}
	for step, minutes := range []int{-30, 65, 30, 61, -5, 55, 90, 70, 5} {
		n, offset := nodes[step%2], time.Until(change.Add(time.Duration(minutes)*time.Minute))
		n.StepClock(offset - offsets[step%2])
		offsets[step%2] = offset
		want := before
		if minutes >= 60 {
			want = after
		}
		for _, path := range []string{"/seq/B?count=7", "/seq/S?count=7", "/seq/K?count=7&key=k"} {
			if last := numbers.take(n, path); !strings.HasPrefix(last[1:], want) {
				t.Errorf("%d minutes after the change, %s is not of %s", minutes, last, want)
			}
		}
	}
	for _, want := range []string{"S" + after + "1", "K" + after + "1", "K" + before + "35", "K" + after + "28"} {
		if !numbers.seen[want] {
			t.Errorf("%s was not drawn", want)
		}
	}
	strict := newNode(t, "c", store...).start()
	strict.StepClock(2 * time.Hour)
	ask(t, strict, get("/seq/B"), http.StatusServiceUnavailable, "clock_ahead")
	strict.StepClock(-4 * time.Hour)
	ask(t, strict, get("/seq/K?key=k"), http.StatusServiceUnavailable, "clock_rollback")
}

// testLostNumbers loses numbers of an old key, and a whole key, period and tag.
func testLostNumbers(t *testing.T, start startServer) {
	pair := storetest.NewPair(t, start)
	f := newFleet(t, shortGrace, databaseOf(t, pair)...)
	tag(t, f.store, "create", "K", "--keyed", "--format", "K{key}-{n}")
	tag(t, f.store, "create", "D", "--strict", "--format", "D{yyyy}{mm}{dd}-{n}", "--reset", "daily")
	a, b := f.start("a"), f.start("b")
	numbers := onceEach{t, map[string]bool{}}
	numbers.take(a, seq("K", "old", "kept"))

	must(t, pair.BeginLoss())
	tag(t, f.store, "create", "N", "--keyed", "--format", "N{scrambled:6}")
	takeAll := func(n *node) {
		for _, path := range []string{seq("K", "old", ""), seq("K", "new", ""), seq("N", "k", ""), "/seq/D?format=text"} {
			numbers.take(n, path+"&count=1000")
			numbers.take(n, path+"&count=1000")
		}
	}
	takeAll(a)
	a.kill() // so that its note is the only witness
	must(t, pair.Failover())
	must(t, a.Start(bounded(t)))
	takeAll(b)
	takeAll(a)
	wantText(t, b, seq("K", "old", "kept"), "Kold-1")
}

func testNumbersAreMovedAndImported(t *testing.T, postgres, cache *storetest.Database) {
	from, moved, backup := []string{"--db", postgres.NewURL(t)}, []string{"--db", cache.NewURL(t)}, filepath.Join(t.TempDir(), "backup")
	tag(t, from, "create", "K", "--keyed", "--format", "{key}{scrambled:9}")
	tag(t, from, "create", "Y", "--strict", "--format", "{yyyy}-{n}", "--reset", "yearly")
	tag(t, from, "create", "gone")
	tag(t, from, "retire", "gone")
	n, numbers := newNode(t, "a", from...).start(), onceEach{t, map[string]bool{}}
	first := numbers.take(n, seq("K", "租户 ", "r"))
	serve := func() {
		numbers.take(n, seq("K", "租户 ", "")+"&count=100")
		numbers.take(n, "/seq/Y?count=100")
		wantText(t, n, seq("K", "租户 ", "r"), first)
		ask(t, n, get("/seq/gone"), http.StatusGone, "tag_retired")
		n.stop()
	}
	serve()
	succeed(t, slices.Concat([]string{"store", "move", "--to-db", moved[1]}, from)...)
	must(t, lacks(tag(t, moved, "keys", "K"), ",102\n"))
	succeed(t, slices.Concat([]string{"store", "export", backup}, moved)...)
	n = newNode(t, "b", moved...).start()
	serve() // which the backup does not have

	restored := []string{"--db", "sqlite://" + filepath.Join(t.TempDir(), "restored.db")}
	succeed(t, slices.Concat([]string{"store", "import", backup}, restored)...)
	succeed(t, slices.Concat([]string{"store", "recover", "--yes", "--gap", "100", "--failover-grace", "1s"}, restored)...)
	n = newNode(t, "c", restored...)
	must(t, n.Start(bounded(t)))
	serve()
}
