package redisstore

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base/basetest"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

var orders = segment.Tag{Name: "orders", Next: 1, Step: 10, Delta: 1}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	wantErr(t, err, nil)
}

func open(t *testing.T, address string) *Store {
	t.Helper()
	s, err := Open(address)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// openEdited opens a URL after a change to it.
func openEdited(t *testing.T, address string, edit func(*url.URL)) *Store {
	t.Helper()
	u, err := url.Parse(address)
	check(t, err)
	edit(u)
	return open(t, u.String())
}

// fill founds a cluster with one worker, one tag and one pin.
func fill(t *testing.T, s *Store) coordinator.Entry {
	t.Helper()
	check(t, s.Init(t.Context(), func(int64) []byte { return []byte("identity") }))
	check(t, s.CreateTag(t.Context(), orders))
	_, err := s.Pin(t.Context(), "leases", "here")
	check(t, err)
	entry, err := s.Create(t.Context(), "", []byte("record"), 1024)
	check(t, err)
	return entry
}

// list retries as the coordinator does, so it also waits for a recovery.
func list(t *testing.T, s *Store) (snapshot coordinator.Snapshot) {
	t.Helper()
	wait, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	check(t, storetest.Until(wait, func() (err error) {
		snapshot, err = s.List(t.Context(), "")
		return err
	}))
	return snapshot
}

func wantNext(t *testing.T, s *Store, want int64) {
	t.Helper()
	if tag, err := segment.Read(t.Context(), s, orders.Name); err != nil || tag.Next != want {
		t.Fatalf("got %+v and error %v, want next %d", tag, err, want)
	}
}

func TestRedis(t *testing.T) {
	server := storetest.NewRedis(t)
	fresh := func(t *testing.T) func() *Store {
		address := server.NewURL(t)
		return func() *Store { return open(t, address) }
	}
	t.Run("workers", func(t *testing.T) { storetest.Run(t, storetest.As[coordinator.Store](fresh)) })
	t.Run("counters", func(t *testing.T) { storetest.RunCounters(t, storetest.As[storetest.CounterStore](fresh)) })
	t.Run("catalog", func(t *testing.T) { storetest.RunCatalog(t, storetest.As[shortcode.Catalog](fresh)) })
	t.Run("vault", func(t *testing.T) { storetest.RunVault(t, storetest.As[shortcode.Vault](fresh)) })
	t.Run("ledger", func(t *testing.T) { storetest.RunLedger(t, storetest.As[once.Ledger](fresh)) })
	t.Run("base", func(t *testing.T) { basetest.Run(t, fresh) })
	for name, test := range map[string]func(*testing.T, *storetest.Database){
		"formats": testFormats, "risks": testRisks, "passwords": testPasswords,
		"kill": testKill, "freeze": testFreeze, "flush": testFlush, "lost reply": testLostReply,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func testFormats(t *testing.T, server *storetest.Database) {
	ctx, s := t.Context(), open(t, server.NewURL(t))
	entry := fill(t, s)
	const stored = `{"name":"orders","next":1,"step":10,"delta":1,"remainder":0,"strict":false}`
	if got := s.client.HGet(ctx, "firn:tags", "orders").Val(); got != stored {
		t.Errorf("the tag is stored as %s, want %s", got, stored)
	}
	for _, damaged := range []string{"7", strings.Replace(stored, `"next":1,`, "", 1), strings.Replace(stored, `"delta":1`, `"delta":0`, 1)} {
		check(t, s.client.HSet(ctx, "firn:tags", "orders", damaged).Err())
		wantErr(t, segment.Advance(ctx, s, "orders", 99), coordinator.ErrIncompatible)
	}
	useCodesAndLedger(t, s)
	for key, use := range map[string]func() error{
		"firn:spaces":           func() error { _, err := s.SpaceDefinition(ctx, "links"); return err },
		"firn:codes:links":      func() error { _, err := s.CodeValue(ctx, "links", 1); return err },
		"firn:once:orders/paid": func() error { return s.EachFinished(ctx, "orders", func(string) error { return nil }) },
		"firn:workers":          func() error { _, err := s.Swap(ctx, []coordinator.Entry{entry}); return err },
		"firn:tags":             func() error { _, err := s.TagNames(ctx); return err },
		"firn:pins":             func() error { _, err := s.Pin(ctx, "leases", ""); return err },
	} {
		check(t, use())
		check(t, s.client.HSet(ctx, key, ".format", "2").Err())
		wantErr(t, use(), coordinator.ErrIncompatible)
		check(t, s.client.Set(ctx, key, "another product's", 0).Err())
		wantErr(t, use(), coordinator.ErrIncompatible)
	}
}

func testRisks(t *testing.T, server *storetest.Database) {
	address := server.NewURL(t)
	s := open(t, address)
	wantRisk := func(s *Store, want string) {
		t.Helper()
		risks, err := s.Risks(t.Context())
		if err != nil || len(risks) != min(len(want), 1) || !strings.Contains(strings.Join(risks, ""), want) {
			t.Errorf("got risks %q and error %v, want %q", risks, err, want)
		}
	}
	wantRisk(s, "")
	for _, c := range []struct{ name, value, safe, want string }{
		{"appendfsync", "everysec", "always", "set appendfsync always"},
		{"no-appendfsync-on-rewrite", "yes", "no", "set no-appendfsync-on-rewrite no"},
		{"maxmemory-policy", "allkeys-lru", "noeviction", "maxmemory-policy allkeys-lru"},
		{"maxmemory-policy", "volatile-lru", "noeviction", "evict idempotency keys"},
	} {
		check(t, s.client.ConfigSet(t.Context(), c.name, c.value).Err())
		wantRisk(s, c.want)
		check(t, s.client.ConfigSet(t.Context(), c.name, c.safe).Err())
	}

	// A user with only the rights that the manual lists.
	check(t, s.client.Do(t.Context(), "ACL", "SETUSER", "firn", "on", ">p@ss/word", "~firn:*",
		"+select", "+eval", "+evalsha", "+type", "+time", "+hget", "+hgetall", "+hset", "+hincrby",
		"+hexists", "+del", "+pexpire", "+scan", "+zadd", "+zrem", "+zrangebyscore").Err())
	limited := openEdited(t, address, func(u *url.URL) { u.User = url.UserPassword("firn", "p@ss/word") })
	wantRisk(limited, "does not allow CONFIG")
	_, err := limited.Swap(t.Context(), []coordinator.Entry{fill(t, limited)})
	check(t, err)
	list(t, limited)
	useCodesAndLedger(t, limited)

	// The other tests need their server's append-only file.
	forgetful := open(t, storetest.NewRedis(t).NewURL(t))
	check(t, forgetful.client.ConfigSet(t.Context(), "appendonly", "no").Err())
	wantRisk(forgetful, "appendonly no")
}

func testKill(t *testing.T, server *storetest.Database) {
	s := open(t, server.NewURL(t))
	_, err := s.Swap(t.Context(), []coordinator.Entry{fill(t, s)})
	check(t, err)
	check(t, segment.Advance(t.Context(), s, orders.Name, 500))
	useCodesAndLedger(t, s)
	before := list(t, s)

	server.Kill()
	// More failures than the pool has connections, after which the library stops dialling for callers.
	for range 2 * maxConnections {
		if err := segment.Advance(t.Context(), s, orders.Name, 600); err == nil || errors.Is(err, segment.ErrUnknownTag) {
			t.Errorf("with Redis down, got error %v", err)
		}
	}
	if risks, err := s.Risks(t.Context()); err == nil {
		t.Errorf("with Redis down, got risks %q", risks)
	}
	check(t, server.Start())
	if after := list(t, s); after.Parent != before.Parent || len(after.Entries) != 1 || after.Entries[0].Version != 1 {
		t.Errorf("a restart turned %+v into %+v", before, after)
	}
	wantNext(t, s, 500)
	wantStoredForms(t, s)
}

func testFreeze(t *testing.T, server *storetest.Database) {
	s := open(t, server.NewURL(t))
	fill(t, s)
	check(t, server.Freeze())
	timed, stop := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer stop()
	_, timedErr := s.Now(timed)
	cancelled, cancel := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	_, cancelledErr := s.TagNames(cancelled)
	check(t, server.Thaw())
	wantErr(t, timedErr, context.DeadlineExceeded)
	wantErr(t, cancelledErr, context.Canceled)
	wantNext(t, s, 1)
}

func testFlush(t *testing.T, server *storetest.Database) {
	ctx, s := t.Context(), open(t, server.NewURL(t))
	old := fill(t, s)
	before := list(t, s)
	if keys := s.client.Keys(ctx, "*").Val(); len(keys) != 3 {
		t.Fatalf("got keys %q: with more than one for the workers, eviction could take a part of them", keys)
	}
	check(t, s.client.FlushDB(ctx).Err())

	_, err := s.Now(ctx)
	check(t, err)
	if entry, err := s.Create(ctx, "", nil, 1024); err == nil {
		t.Errorf("a flushed Redis gave out %+v", entry)
	}
	if got := list(t, s); got.Identity != nil || got.Parent != 0 || len(got.Entries) != 0 {
		t.Errorf("a flushed Redis shows %+v", got)
	}
	wantErr(t, segment.Advance(ctx, s, orders.Name, 9), segment.ErrUnknownTag)

	// The next cluster's first record has the same worker and version as the old one.
	fill(t, s)
	_, err = s.Swap(ctx, []coordinator.Entry{old})
	wantErr(t, err, coordinator.ErrConflict)
	if got, err := s.Read(ctx, []string{old.Key}); err != nil || got.Parent == before.Parent || len(got.Entries) != 0 {
		t.Errorf("got %+v and error %v, want another parent and no record", got, err)
	}
}

// testLostReply hangs up once a write has landed: sent again, it would meet its own work as a conflict.
func testLostReply(t *testing.T, server *storetest.Database) {
	address, proxy := server.NewURL(t), storetest.NewProxy(t, server.Addr())
	direct, s := open(t, address), openEdited(t, address, func(u *url.URL) { u.Host = proxy.Addr() })
	entry := fill(t, s)
	_, err := s.Swap(t.Context(), []coordinator.Entry{entry}) // loads the script
	check(t, err)
	entry.Version++

	proxy.DropReplies()
	outcome := make(chan error, 1)
	go func() {
		_, err := s.Swap(t.Context(), []coordinator.Entry{entry})
		outcome <- err
	}()
	storetest.Eventually(t, "the write lands or fails", func() bool {
		return list(t, direct).Entries[0].Version != entry.Version || len(outcome) > 0
	})
	proxy.Heal()
	if err := <-outcome; err == nil || errors.Is(err, coordinator.ErrConflict) {
		t.Errorf("got error %v, want an unknown outcome", err)
	}
	if got := list(t, s).Entries[0].Version; got != entry.Version+1 {
		t.Errorf("got version %d, want %d", got, entry.Version+1)
	}
}
