package zkstore

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// testCounterContract puts each client on another server, if there are several.
func testCounterContract(t *testing.T, servers ...*storetest.Server) {
	fresh := func(t *testing.T) func() *Store {
		root, clients := "/"+rand.Text(), 0
		return func() *Store {
			clients++
			return open(t, servers[clients%len(servers)].Addr(), root)
		}
	}
	storetest.RunCounters(t, storetest.As[storetest.CounterStore](fresh))
	t.Run("catalog", func(t *testing.T) { storetest.RunCatalog(t, storetest.As[shortcode.Catalog](fresh)) })
}

func testTags(t *testing.T, server *storetest.Server) {
	orders := segment.Tag{Name: "orders", Next: 1, Step: 10, Delta: 1}
	const at = "/tags/orders"
	run := func(name string, test func(*testing.T, *Store, *session)) {
		t.Run(name, func(t *testing.T) {
			s := open(t, server.Addr(), "/"+rand.Text())
			check(t, s.CreateTag(t.Context(), orders))
			test(t, s, liveSession(t, s))
		})
	}
	wantNext := func(t *testing.T, s *Store, want int64) {
		t.Helper()
		if tag, err := segment.Read(t.Context(), s, orders.Name); err != nil || tag.Next != want {
			t.Fatalf("got %+v and error %v, want next %d", tag, err, want)
		}
	}
	// addTenAround runs meddle between an update's first read and its write.
	addTenAround := func(t *testing.T, s *Store, meddle func()) error {
		return s.UpdateTag(t.Context(), orders.Name, func(tag segment.Tag) (int64, error) {
			meddle()
			meddle = func() {}
			return tag.Next + 10, nil
		})
	}

	run("format", func(t *testing.T, s *Store, conn *session) {
		_, err := s.Pin(t.Context(), "counters", "zk")
		check(t, err)
		check(t, s.CreateSpace(t.Context(), "links", []byte(`{"format":1}`)))
		wantNext(t, s, 1)
		for path, want := range map[string]string{
			"/codes/links":   `{"format":1}`,
			at:               `{"format":1,"next":1,"step":10,"delta":1,"remainder":0,"strict":false}`,
			"/pins/counters": `{"format":1,"value":"zk"}`,
		} {
			if node, err := conn.get(t.Context(), s.root+path); err != nil || string(node.data) != want || node.stat.Version != 0 {
				t.Errorf("%s holds %s at version %d, error %v; want %s, unwritten", path, node.data, node.stat.Version, err, want)
			}
		}
		for _, data := range []string{``, `{"format":2,"next":1,"step":1,"delta":1,"value":"x"}`, `{"format":1,"step":1,"delta":1}`, `{"format":1,"next":1,"step":1}`} {
			_, err := (&guardedSession{session: conn}).set(t.Context(), zk.SetDataRequest{Path: s.root + at, Data: []byte(data), Version: anyVersion},
				zk.SetDataRequest{Path: s.root + "/pins/counters", Data: []byte(data), Version: anyVersion})
			check(t, err)
			wantErr(t, segment.Advance(t.Context(), s, orders.Name, 99), coordinator.ErrIncompatible)
			_, err = s.Pin(t.Context(), "counters", "zk")
			wantErr(t, err, coordinator.ErrIncompatible)
		}
	})
	run("a damaged tag is found by its name", func(t *testing.T, s *Store, conn *session) {
		_, err := conn.create(t.Context(), s.tagPath("Broken"), []byte("?"), zk.FlagPersistent)
		check(t, err)
		if tags, err := s.FindTags(t.Context(), []string{"broken"}, true); err != nil || len(tags) != 1 || tags[0] != (segment.Tag{Name: "Broken"}) {
			t.Fatalf("got %+v and error %v", tags, err)
		}
	})
	run("many znodes are read at once, or else one by one", func(t *testing.T, s *Store, conn *session) {
		paths := slices.Repeat([]string{s.tagPath("none")}, multiReadFrom)
		paths[1], paths[2], paths[3] = s.root+at, s.tagsPath(), s.tagPath("private")
		read := func(wantFailed bool) {
			t.Helper()
			data, err := s.readMany(t.Context(), conn, paths)
			check(t, err)
			if data[0] != nil || string(data[1]) != string(encodeTag(orders)) || data[2] == nil || (data[3] != nil) != wantFailed || conn.multiReadFailed.Load() != wantFailed {
				t.Fatalf("got %q, and a failure of the one request is %v", data[:4], conn.multiReadFailed.Load())
			}
		}
		read(false)
		_, err := conn.conn.Create(paths[3], []byte("x"), zk.FlagPersistent, zk.DigestACL(zk.PermAll, "other", "secret"))
		check(t, err)
		read(true)
	})
	run("the names are listed again only after a change by another", func(t *testing.T, s *Store, conn *session) {
		create := func(name string) error { return s.CreateTag(t.Context(), segment.Tag{Name: name, Step: 1, Delta: 1}) }
		first := s.tagIndex.Load()
		check(t, create("users"))
		wantErr(t, create("Users"), segment.ErrTagExists)
		if s.tagIndex.Load() != first {
			t.Fatal("its own creation caused a listing")
		}
		check(t, conn.deleteUnwritten(t.Context(), s.tagPath("users")))
		check(t, create("Users"))
	})
	run("a tag beyond the limit is refused", func(t *testing.T, s *Store, _ *session) {
		s.tagIndex.Load().bytes = maxTagListBytes - listBytes("last")
		wantErr(t, s.CreateTag(t.Context(), segment.Tag{Name: "longer", Step: 1, Delta: 1}), errTooManyTags)
		check(t, s.CreateTag(t.Context(), segment.Tag{Name: "last", Step: 1, Delta: 1}))
		wantErr(t, s.CreateTag(t.Context(), segment.Tag{Name: "x", Step: 1, Delta: 1}), errTooManyTags)
		wantErr(t, s.CreateTag(t.Context(), orders), segment.ErrTagExists)

		names := slices.Repeat([]string{strings.Repeat("n", 128)}, 121_213)
		wantErr(t, baseStore{s}.CheckRoomForTags(names), errTooManyTags)
		check(t, baseStore{s}.CheckRoomForTags(names[1:]))
	})
	run("deleted during an update", func(t *testing.T, s *Store, conn *session) {
		wantErr(t, addTenAround(t, s, func() { check(t, conn.deleteUnwritten(t.Context(), s.root+at)) }), segment.ErrUnknownTag)
	})
	run("recreated during an update", func(t *testing.T, s *Store, conn *session) {
		check(t, addTenAround(t, s, func() {
			check(t, conn.deleteUnwritten(t.Context(), s.root+at))
			check(t, s.CreateTag(t.Context(), segment.Tag{Name: orders.Name, Next: 5000, Step: 1, Delta: 1}))
		}))
		wantNext(t, s, 5010)
	})
	run("recreated by hand during an update", func(t *testing.T, s *Store, conn *session) {
		err := addTenAround(t, s, func() {
			check(t, conn.deleteUnwritten(t.Context(), s.root+at))
			_, err := conn.create(t.Context(), s.root+at, encodeTag(orders), zk.FlagPersistent)
			check(t, err)
		})
		if err == nil || !strings.Contains(err.Error(), "made anew") {
			t.Fatalf("got error %v", err)
		}
	})
	run("a version that wrapped round admits one racer", func(t *testing.T, s *Store, conn *session) {
		parent, err := conn.get(t.Context(), s.tagsPath())
		check(t, err)
		read, err := conn.stat(t.Context(), s.root+at)
		check(t, err)
		read.Version = anyVersion
		check(t, s.writeTag(t.Context(), &guardedSession{session: conn}, orders, parent, read))
		wantErr(t, s.writeTag(t.Context(), &guardedSession{session: conn}, orders, parent, read), zk.ErrBadVersion)
	})
	run("a write whose reply is lost is not repeated", func(t *testing.T, s *Store, _ *session) {
		proxy := storetest.NewProxy(t, server.Addr())
		if addTenAround(t, open(t, proxy.Addr(), s.root), proxy.DropReplies) == nil {
			t.Fatal("an update succeeded without a reply")
		}
		wantNext(t, s, 11)
	})
}

func FuzzParseMultiRead(f *testing.F) {
	found := packet{}.int32(1).int64(0).int32(0).int32(opGetData).flag(false).int32(0).text("data")
	f.Add([]byte(found))
	f.Add([]byte(append(found, make([]byte, statBytes)...)))
	f.Fuzz(func(t *testing.T, reply []byte) {
		if data, err := parseMultiRead(reply, 1); err == nil && data[0] != nil && len(data[0])+statBytes > len(reply) {
			t.Fatalf("got %q out of a reply that was cut short", data)
		}
	})
}
