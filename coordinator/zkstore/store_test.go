package zkstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base/basetest"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, servers, root string) *Store {
	tb.Helper()
	return openWith(tb, Config{Servers: servers, Root: root})
}

func join(tb testing.TB, s *Store) coordinator.Entry {
	tb.Helper()
	check(tb, s.Init(tb.Context(), func(int64) []byte { return []byte("identity") }))
	entry, err := s.Create(tb.Context(), "web-1:8080", []byte("record"), 1024)
	check(tb, err)
	return entry
}

// list retries as the coordinator does, so it also waits for a recovery.
func list(tb testing.TB, s *Store) (snapshot coordinator.Snapshot) {
	tb.Helper()
	wait, cancel := context.WithTimeout(tb.Context(), 30*time.Second)
	defer cancel()
	check(tb, storetest.Until(wait, func() (err error) {
		ctx, cancel := context.WithTimeout(tb.Context(), 2*time.Second)
		defer cancel()
		snapshot, err = s.List(ctx, "")
		return err
	}))
	return snapshot
}

func liveSession(t *testing.T, s *Store) *session {
	t.Helper()
	conn, err := s.connector.session(t.Context())
	check(t, err)
	return conn
}

func TestStandalone(t *testing.T) {
	t.Parallel()
	server := storetest.NewZooKeeper(t, 1).Servers[0]
	t.Run("layout", func(t *testing.T) { testLayout(t, server) })
	t.Run("garbage", func(t *testing.T) { testGarbage(t, open(t, server.Addr(), "/garbage")) })
	t.Run("numbers taken ahead", func(t *testing.T) { testNumbersTakenAhead(t, open(t, server.Addr(), "/ahead")) })
	t.Run("parent", func(t *testing.T) { testParent(t, open(t, server.Addr(), "/parent")) })
	t.Run("tags", func(t *testing.T) { testTags(t, server) })
	t.Run("state", func(t *testing.T) { testState(t, server) })
	t.Run("bad peers", func(t *testing.T) { testBadPeers(t, server) })
	t.Run("lost reply", func(t *testing.T) { testLostReply(t, server) })
	t.Run("blackhole", func(t *testing.T) { testBlackhole(t, server) })
	t.Run("restore and wipe", func(t *testing.T) { testRestoreAndWipe(t, server) })
}

func TestEnsemble(t *testing.T) {
	t.Parallel()
	ensemble := storetest.NewZooKeeper(t, 3)
	storetest.Run(t, func(t *testing.T) func() coordinator.Store {
		chroot, clients := "/"+rand.Text(), 0
		// Clients name one address, as the suite demands, but are spread over leader and followers.
		return func() coordinator.Store {
			s := open(t, ensemble.Addr()+chroot, "")
			address := s.Address()
			clients++
			s.connector.servers = []string{ensemble.Servers[clients%3].Addr()}
			return pinned{s, address}
		}
	})
	t.Run("the leader reads what a follower acknowledged", func(t *testing.T) {
		leader, err := ensemble.Leader()
		check(t, err)
		follower := ensemble.Servers[(slices.Index(ensemble.Servers, leader)+1)%3]
		writer, reader := open(t, follower.Addr(), "/fresh"), open(t, leader.Addr(), "/fresh")
		check(t, writer.CreateTag(t.Context(), segment.Tag{Name: "t", Step: 1, Delta: 1}))
		for next := range int64(150) {
			// A call with no answer is made again, as a node would: see TestBase. The first answer counts.
			var tag segment.Tag
			storetest.Eventually(t, "the follower answers", func() bool { return segment.Advance(t.Context(), writer, "t", next+1) == nil })
			storetest.Eventually(t, "the leader answers", func() bool {
				tag, err = segment.Read(t.Context(), reader, "t")
				return err == nil
			})
			if tag.Next != next+1 {
				t.Fatalf("read %d after %d was acknowledged", tag.Next, next+1)
			}
		}
	})
	t.Run("counters", func(t *testing.T) { testCounterContract(t, ensemble.Servers...) })
	t.Run("frozen leader", func(t *testing.T) { testFrozenLeader(t, ensemble) })
}

// TestBase uses one server. An ensemble on a busy machine now and then leaves a request unanswered
// for seconds, which a node rides out and the suite, with its thousands of calls in a row, does not.
func TestBase(t *testing.T) {
	t.Parallel()
	server := storetest.NewZooKeeper(t, 1)
	basetest.Run(t, func(t *testing.T) func() *Store {
		root := "/" + rand.Text()
		return func() *Store { return open(t, server.Addr(), root) }
	})
}

type pinned struct {
	*Store
	address string
}

func (p pinned) Address() string { return p.address }

func testLayout(t *testing.T, server *storetest.Server) {
	s := open(t, server.Addr()+"/apps/ids", "")
	join(t, s)
	names, err := server.CLI("ls", "/apps/ids/snowflake/forever")
	check(t, err)
	if names != "[web_1:8080-0000000000]" {
		t.Errorf("zkCli lists %q", names)
	}
	raw := liveSession(t, s).conn
	before, err := raw.Set(s.root, []byte("theirs"), -1)
	check(t, err)
	_, err = s.Now(t.Context())
	check(t, err)
	data, after, err := raw.Get(s.root)
	check(t, err)
	if string(data) != "theirs" || after.Version != before.Version+1 {
		t.Errorf("Now left the root with %q at version %d", data, after.Version)
	}
	if _, err := s.Create(t.Context(), "big", make([]byte, maxRecordBytes+1), 1024); !errors.Is(err, errOversized) {
		t.Errorf("an oversized Create gave %v", err)
	}
}

func plant(t *testing.T, s *Store, name, data string, flags, permissions int32) {
	t.Helper()
	_, err := liveSession(t, s).conn.Create(s.recordPath(name), []byte(data), flags, zk.WorldACL(permissions))
	check(t, err)
}

func summary(snapshot coordinator.Snapshot) (lines []string) {
	for _, entry := range snapshot.Entries {
		lines = append(lines, fmt.Sprintf("%d %t", entry.Worker, entry.Data != nil))
	}
	return lines
}

func testGarbage(t *testing.T, s *Store) {
	shared := join(t, s)
	join(t, s)
	plant(t, s, "ephemeral-", "x", zk.FlagEphemeralSequential, zk.PermAll)
	plant(t, s, "private-", "x", zk.FlagSequence, zk.PermWrite)
	plant(t, s, "big-", strings.Repeat("x", 1e6), zk.FlagSequence, zk.PermAll)
	for _, name := range []string{"copy-0000000000", "ahead-0000000500", "notes", "a-", "a-1x", "a-+1", "a-99999999999999999999"} {
		plant(t, s, name, "x", zk.FlagPersistent, zk.PermAll)
	}
	want := []string{"0 false", "0 false", "1 true", "2 false", "3 false", "4 false", "500 false"}
	if got := summary(list(t, s)); !slices.Equal(got, want) {
		t.Errorf("List gave %q, want %q", got, want)
	}
	read, err := s.Read(t.Context(), []string{shared.Key, "ahead-0000000500"})
	check(t, err)
	if got, want := summary(read), []string{"0 true", "500 false"}; !slices.Equal(got, want) {
		t.Errorf("Read gave %q, want %q", got, want)
	}
}

func testNumbersTakenAhead(t *testing.T, s *Store) {
	join(t, s)
	plant(t, s, "web_1:8080-0000000003", "x", zk.FlagPersistent, zk.PermAll)
	plant(t, s, "other-0000000004", "x", zk.FlagPersistent, zk.PermAll)
	join(t, s)
	if got, want := summary(list(t, s)), []string{"0 true", "3 true", "4 true", "5 true"}; !slices.Equal(got, want) {
		t.Errorf("List gave %q, want %q", got, want)
	}
}

func testParent(t *testing.T, s *Store) {
	raw := liveSession(t, s).conn
	for want := range int64(3) {
		entry := join(t, s)
		check(t, raw.Delete(s.recordPath(entry.Key), -1))
		if next := list(t, s).NextWorker; entry.Worker != want || next != want+1 {
			t.Errorf("after deleting worker %d the next is %d, want %d and %d", entry.Worker, next, want, want+1)
		}
	}
	old := list(t, s).Parent
	check(t, raw.Delete(s.forever, -1))
	if got := list(t, s); got.Parent != 0 || got.Identity == nil {
		t.Errorf("without a parent, got %+v", got)
	}
	join(t, s)
	if got := list(t, s).Parent; got == 0 || got == old {
		t.Errorf("the new parent is %d, and the old was %d", got, old)
	}
}

func BenchmarkList1024(b *testing.B) {
	s := open(b, storetest.NewZooKeeper(b, 1).Addr(), "")
	for range 1024 {
		join(b, s)
	}
	for b.Loop() {
		list(b, s)
	}
}

func BenchmarkConnect(b *testing.B) {
	addr := storetest.NewZooKeeper(b, 1).Addr()
	for b.Loop() {
		s := open(b, addr, "")
		list(b, s)
		check(b, s.Close())
	}
}
