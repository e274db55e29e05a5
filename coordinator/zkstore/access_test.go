package zkstore

import (
	"errors"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	rightAuth = "firn:s3cret:right"
	wrongAuth = "firn:s3cret:wrong"
)

// refusals has what a protected cluster says to each of the credentials that it refuses.
var refusals = map[string]string{wrongAuth: "wrong ZooKeeper password", "": "no ZooKeeper password"}

func TestSecurity(t *testing.T) {
	t.Parallel()
	z := storetest.NewTLSZooKeeper(t)
	server := z.Servers[0]
	var stalled sync.WaitGroup // it only waits, so the rest need not
	defer stalled.Wait()
	stalled.Go(func() { t.Run("stalled opening", func(t *testing.T) { testStalledOpening(t, z) }) })
	t.Run("protected", func(t *testing.T) { testProtected(t, server) })
	t.Run("refused", func(t *testing.T) { testRefused(t, server) })
	t.Run("open cluster", func(t *testing.T) { testOpenCluster(t, server) })
	t.Run("new password", func(t *testing.T) { testNewPassword(t, server) })
	t.Run("beside Leaf", func(t *testing.T) { testBesideLeaf(t, server) })
	t.Run("stray records", func(t *testing.T) { testStrayRecords(t, server) })
	t.Run("ACLs change", func(t *testing.T) { testACLsChange(t, server) })
	t.Run("TLS", func(t *testing.T) { testTLS(t, z) })
	t.Run("addresses of a name", func(t *testing.T) { testAddressesOfAName(t, z) })
}

func openWith(tb testing.TB, config Config) *Store {
	tb.Helper()
	s, err := Open(config)
	check(tb, err)
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

func openAs(t *testing.T, server *storetest.Server, root, auth string) *Store {
	t.Helper()
	return openWith(t, Config{Servers: server.Addr(), Root: root, Auth: auth})
}

// populate makes a znode of every kind, and returns the worker record.
func populate(t *testing.T, s *Store) coordinator.Entry {
	t.Helper()
	entry := join(t, s)
	check(t, s.CreateTag(t.Context(), segment.Tag{Name: "orders", Next: 1, Step: 10, Delta: 1}))
	check(t, s.CreateSpace(t.Context(), "links", []byte("key")))
	_, err := s.Pin(t.Context(), "id", "value")
	check(t, err)
	_, err = s.Base().Swap(t.Context(), "holders/a", 0, nil)
	check(t, err)
	return entry
}

// wantProtected tries, with no password, every kind of request on a znode and all below it. It
// returns how many znodes that is.
func wantProtected(t *testing.T, server *storetest.Server, top string) (count int) {
	t.Helper()
	owner := liveSession(t, openAs(t, server, "", rightAuth)).conn
	other := liveSession(t, openAs(t, server, "", "")).conn
	for queue := []string{top}; len(queue) > 0; queue, count = queue[1:], count+1 {
		at := queue[0]
		denied := func(verb string, err error) {
			if !errors.Is(err, zk.ErrNoAuth) {
				t.Errorf("%s %s without the password: got %v", verb, at, err)
			}
		}
		if _, _, err := other.Get(at); strings.Contains(at, "/codes") {
			denied("get", err)
		} else {
			check(t, err)
		}
		_, err := other.Set(at, nil, anyVersion)
		denied("set", err)
		_, err = other.Create(at+"/new", nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		denied("create under", err)
		_, err = other.SetACL(at, zk.WorldACL(zk.PermAll), anyVersion)
		denied("set the ACL of", err)
		if at != top {
			denied("delete", other.Delete(at, anyVersion))
		}
		acl, _, _ := other.GetACL(at) // refused or masked, by version
		for _, entry := range acl {
			if entry.Scheme == "digest" && entry.ID != "firn:x" {
				t.Errorf("%s shows the hash %s", at, entry.ID)
			}
		}
		names, _, err := owner.Children(at)
		check(t, err)
		for _, name := range names {
			queue = append(queue, path.Join(at, name))
		}
	}
	return count
}

func wantRefusal(t *testing.T, call string, err error, want string) {
	t.Helper()
	if !errors.Is(err, coordinator.ErrIncompatible) || !strings.Contains(err.Error(), want) ||
		strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("%s: got %v, want a refusal that says %q", call, err, want)
	}
}

func testProtected(t *testing.T, server *storetest.Server) {
	var log strings.Builder
	s := openWith(t, Config{Servers: server.Addr() + "/chroot", Auth: rightAuth, Log: zerolog.New(zerolog.SyncWriter(&log))})
	entry := populate(t, s)
	if count := wantProtected(t, server, "/chroot"); count != 14 {
		t.Errorf("checked %d znodes, want 14", count)
	}
	wantErr(t, liveSession(t, openAs(t, server, "", "")).conn.Delete("/chroot", anyVersion), zk.ErrNotEmpty)

	liveSession(t, s).end(errHungUp)
	_, err := s.Swap(t.Context(), []coordinator.Entry{entry}) // the first call on a new session
	check(t, err)

	if got := list(t, openAs(t, server, s.root, "")); string(got.Identity) != "identity" || string(got.Entries[0].Data) != "record" {
		t.Errorf("a reader with no password got %+v", got)
	}
	check(t, s.Close())
	if text := s.Address() + log.String(); strings.Contains(text, "s3cret") || strings.Contains(text, `"warn"`) {
		t.Errorf("the address and the log have a password or a warning: %s", text)
	}
}

func testRefused(t *testing.T, server *storetest.Server) {
	owner, ctx := openAs(t, server, "/refused", rightAuth), t.Context()
	entry := populate(t, owner)
	calls := map[string]func(*Store) error{
		"Now":    func(s *Store) error { _, err := s.Now(ctx); return err },
		"Init":   func(s *Store) error { return s.Init(ctx, func(int64) []byte { return nil }) },
		"Create": func(s *Store) error { _, err := s.Create(ctx, "n", nil, 1024); return err },
		"Swap":   func(s *Store) error { _, err := s.Swap(ctx, []coordinator.Entry{entry}); return err },
		"Pin":    func(s *Store) error { _, err := s.Pin(ctx, "other", "value"); return err },
		"CreateTag": func(s *Store) error {
			return s.CreateTag(ctx, segment.Tag{Name: "other", Next: 1, Step: 1, Delta: 1})
		},
		"UpdateTag": func(s *Store) error {
			return s.UpdateTag(ctx, "orders", func(tag segment.Tag) (int64, error) { return tag.Next + 1, nil })
		},
		"Swap an item":    func(s *Store) error { _, err := s.Base().Swap(ctx, "fence", 0, nil); return err },
		"Delete an item":  func(s *Store) error { return s.Base().Delete(ctx, "holders/a", 1) },
		"CreateSpace":     func(s *Store) error { return s.CreateSpace(ctx, "other", nil) },
		"SpaceDefinition": func(s *Store) error { _, err := s.SpaceDefinition(ctx, "links"); return err },
	}
	for auth, want := range refusals {
		s := openAs(t, server, owner.root, auth)
		for name, call := range calls {
			wantRefusal(t, name, call(s), want)
		}
		wantRefusal(t, "a new root under a protected parent", calls["Now"](openAs(t, server, owner.root+"/below", auth)), want)
	}
	_, err := openAs(t, server, owner.root, wrongAuth).List(ctx, "")
	wantRefusal(t, "List", err, refusals[wrongAuth])
}

// warning returns what a new store with the password warns of.
func warning(t *testing.T, server *storetest.Server, root string) string {
	t.Helper()
	var log strings.Builder
	s := openWith(t, Config{Servers: server.Addr(), Root: root, Auth: rightAuth, Log: zerolog.New(&log).Level(zerolog.WarnLevel)})
	list(t, s)
	_, err := s.Now(t.Context())
	check(t, err)
	return log.String()
}

// protect runs the manual's zkCli lines with the given credentials, and returns what they printed.
func protect(t *testing.T, server *storetest.Server, root string, auths ...string) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/reference/stores.md")
	check(t, err)
	lines := string(regexp.MustCompile("addauth digest [^`]+").Find(manual))
	lines = strings.NewReplacer("firn:PASSWORD", strings.Join(auths, "\naddauth digest "), defaultRoot, root).Replace(lines)
	output, err := server.Script(lines + "sync /\n") // a missing znode must not be the last word
	check(t, err)
	return output
}

// testNewPassword has no tags, pins or code spaces, so some of the manual's lines find nothing.
func testNewPassword(t *testing.T, server *storetest.Server) {
	const root, oldAuth = "/rotated", "firn:s3cret:old"
	join(t, openAs(t, server, root, oldAuth))
	protect(t, server, root, oldAuth, rightAuth)
	join(t, openAs(t, server, root, rightAuth))
	protect(t, server, root, rightAuth)

	_, err := openAs(t, server, root, oldAuth).Now(t.Context())
	wantRefusal(t, "the old password", err, refusals[wrongAuth])
	s := openAs(t, server, root, rightAuth)
	_, err = s.Swap(t.Context(), list(t, s).Entries)
	check(t, err)
}

func testOpenCluster(t *testing.T, server *storetest.Server) {
	populate(t, openAs(t, server, defaultRoot, ""))
	const want = `["/snowflake","/snowflake/config","/snowflake/forever","/snowflake/tags","/snowflake/codes","/snowflake/pins","/snowflake/state"]`
	if got := warning(t, server, defaultRoot); !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q, want one warning of %s", got, want)
	}

	output := protect(t, server, defaultRoot, rightAuth)
	if count := wantProtected(t, server, defaultRoot); count != 13 || t.Failed() {
		t.Errorf("checked %d znodes of 13, after zkCli printed %s", count, output)
	}
	if got := warning(t, server, defaultRoot); got != "" {
		t.Errorf("a protected cluster drew the warning %s", got)
	}
}

func testBesideLeaf(t *testing.T, server *storetest.Server) {
	leaf := openAs(t, server, "/leaf", "")
	check(t, liveSession(t, leaf).ensure(t.Context(), leaf.forever))
	// This one looks before there is a config, which must not admit it for good.
	early := openAs(t, server, leaf.root, wrongAuth)
	list(t, early)

	owner := openAs(t, server, leaf.root, rightAuth)
	node := startNode(t, owner)
	check(t, node.WaitReady(patiently(t)))
	before := list(t, owner)
	for auth, s := range map[string]*Store{wrongAuth: early, "": leaf} {
		select {
		case err := <-startNode(t, s).Failed():
			wantRefusal(t, "a node", err, refusals[auth])
		case <-patiently(t).Done():
			t.Fatalf("a node with %q was not refused", auth)
		}
	}
	if after := list(t, owner); after.NextWorker != before.NextWorker {
		t.Errorf("refused nodes moved the next worker from %d to %d", before.NextWorker, after.NextWorker)
	}
	wantProtected(t, server, owner.recordPath(before.Entries[0].Key))
	if got := warning(t, server, leaf.root); !strings.Contains(got, `["/leaf","/leaf/forever"]`) {
		t.Errorf("got the warning %q", got)
	}
	_, err := liveSession(t, leaf).create(t.Context(), leaf.recordPath("10.0.0.1:8080-"), nil, zk.FlagSequence)
	check(t, err)
}

// testStrayRecords leaves a node one free record of its own that it cannot write, and one that it
// cannot read.
func testStrayRecords(t *testing.T, server *storetest.Server) {
	for root, auth := range map[string]string{"/stray-open": "", "/stray-protected": rightAuth} {
		s := openAs(t, server, root, auth)
		first := startNode(t, s)
		storetest.Eventually(t, "there are two records", func() bool { return first.Ready() == nil && len(list(t, s).Entries) >= 2 })
		check(t, first.Close())
		entries := list(t, s).Entries
		for i, rights := range []int32{zk.PermRead, zk.PermCreate} {
			_, err := liveSession(t, s).conn.SetACL(s.recordPath(entries[i].Key), zk.WorldACL(rights), anyVersion)
			check(t, err)
		}

		s = openAs(t, server, root, auth)
		if _, err := s.Swap(t.Context(), entries[:1]); !errors.Is(err, zk.ErrNoAuth) || errors.Is(err, coordinator.ErrIncompatible) {
			t.Errorf("writing the stray record: got %v", err)
		}
		check(t, startNode(t, s).WaitReady(patiently(t)))
	}
}

func testACLsChange(t *testing.T, server *storetest.Server) {
	s := openAs(t, server, "/changing", rightAuth)
	node := startNode(t, s)
	check(t, node.WaitReady(patiently(t)))

	conn := liveSession(t, s)
	_, err := conn.conn.SetACL(s.config, zk.WorldACL(zk.PermAdmin), anyVersion)
	check(t, err)
	conn.end(errHungUp)
	seen := node.Status().StoreErrors
	storetest.Eventually(t, "heartbeats fail", func() bool { return node.Status().StoreErrors > seen+2 })
	if _, err := s.Read(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "the ACLs have changed") {
		t.Errorf("got %v", err)
	}
	_, err = node.Next()
	check(t, err)

	_, err = liveSession(t, s).conn.SetACL(s.config, s.access.public, anyVersion)
	check(t, err)
	storetest.Eventually(t, "the store is connected", func() bool { return node.Status().StoreConnected })
}

func TestBadCredentials(t *testing.T) {
	for _, auth := range []string{"s3cret", ":s3cret", "s3cret:", "a,b:s3cret", "firn:s3cret\n", "firn:s3creté", "firn:" + strings.Repeat("s3cret", 100)} {
		if _, err := Open(Config{Servers: "127.0.0.1", Auth: auth}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", auth, err)
		}
	}
}
