package zkstore

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
)

func TestMain(m *testing.M) {
	// The library's Close lingers for a second after a dead connection, and then ends by itself.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/go-zookeeper/zk.(*Conn).Close"))
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// testBadPeers calls without deadlines: each failure has to come by itself.
func testBadPeers(t *testing.T, server *storetest.Server) {
	web := httptest.NewUnstartedServer(nil)
	web.Config.ReadTimeout = 100 * time.Millisecond // then it answers 400
	web.Start()
	defer web.Close()
	closing, silent := storetest.NewProxy(t, server.Addr()), storetest.NewProxy(t, server.Addr())
	closing.Cut()
	silent.Blackhole()
	gone := storetest.NewProxy(t, server.Addr())
	gone.Close()
	refusing := gone.Addr()

	var log strings.Builder
	s, err := Open(Config{Servers: refusing + "," + closing.Addr(), Log: zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.InfoLevel)})
	check(t, err)
	_, err = s.Now(t.Context())
	check(t, s.Close())
	if err == nil || !strings.Contains(err.Error(), refusing+": connection refused") ||
		!strings.Contains(err.Error(), closing.Addr()+": it closed the connection") || log.Len() > 0 {
		t.Errorf("got %v, and the log %q", err, &log)
	}
	_, err = s.Now(t.Context())
	wantErr(t, err, errClosed)

	_, err = open(t, refusing, "").Now(t.Context())
	wantErr(t, err, syscall.ECONNREFUSED)
	if want := "no ZooKeeper server answers at " + refusing + ": connection refused"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	_, err = open(t, web.Listener.Addr().String(), "").Now(t.Context())
	wantErr(t, err, errNotZooKeeper)
	_, err = open(t, silent.Addr(), "").Now(briefly(t))
	wantErr(t, err, context.DeadlineExceeded)

	// The order of trying is random. The name is no legal DNS name, so it fails with no query.
	all := strings.Join([]string{refusing, closing.Addr(), silent.Addr(), "no..such:2181", server.Addr()}, ",")
	for range 5 {
		_, err = open(t, all, "").Now(t.Context())
		check(t, err)
	}
}

func testLostReply(t *testing.T, server *storetest.Server) {
	proxy := storetest.NewProxy(t, server.Addr())
	s, direct := open(t, proxy.Addr(), "/lost"), open(t, server.Addr(), "/lost")
	entries := []coordinator.Entry{join(t, s)}
	proxy.DropReplies()
	outcome := make(chan error, 1)
	go func() {
		_, err := s.Swap(t.Context(), entries)
		outcome <- err
	}()
	storetest.Eventually(t, "the write lands", func() bool { return list(t, direct).Entries[0].Version != 0 })
	proxy.Heal()
	if err := <-outcome; err == nil || errors.Is(err, coordinator.ErrConflict) {
		t.Errorf("a lost reply gave %v, want an unknown outcome", err)
	}
	if got := list(t, s).Entries[0].Version; got != 1 {
		t.Errorf("the record is at version %d, want 1", got)
	}
}

func testBlackhole(t *testing.T, server *storetest.Server) {
	proxy := storetest.NewProxy(t, server.Addr())
	s, closing := open(t, proxy.Addr(), ""), open(t, proxy.Addr(), "")
	stuck := liveSession(t, s)
	list(t, closing)
	proxy.Blackhole()

	var callers sync.WaitGroup
	for range 2 * maxInFlight {
		callers.Go(func() {
			if _, err := s.Now(briefly(t)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the deadline", err)
			}
		})
	}
	callers.Wait()
	check(t, closing.Close())

	// The watchdog ends the session, and the abandoned calls with it: all their slots come free.
	<-stuck.closed
	wantErr(t, context.Cause(stuck.life), errSilent)
	for range maxInFlight {
		stuck.inFlight <- struct{}{}
	}
	proxy.Heal()
	list(t, s)
}

func testRestoreAndWipe(t *testing.T, server *storetest.Server) {
	s := open(t, server.Addr(), "/restored")
	entry := join(t, s)
	check(t, server.Backup())
	// Go far enough that the restored server cannot catch up with this client's zxid by itself.
	for ; entry.Version < 100; entry.Version++ {
		_, err := s.Swap(t.Context(), []coordinator.Entry{entry})
		check(t, err)
	}
	server.Stop()
	check(t, server.Start())
	if got := list(t, s).Entries[0].Version; got != entry.Version {
		t.Errorf("after a restart the version is %d, want %d", got, entry.Version)
	}
	check(t, server.Restore())
	check(t, server.Start())
	if got := list(t, s).Entries[0].Version; got != 0 {
		t.Errorf("after a restore the version is %d, want 0", got)
	}
	check(t, server.Wipe())
	check(t, server.Start())
	if got := list(t, s); got.Parent != 0 || got.Identity != nil {
		t.Errorf("after a wipe, got %+v", got)
	}
}

func testFrozenLeader(t *testing.T, ensemble *storetest.ZooKeeper) {
	leader, err := ensemble.Leader()
	check(t, err)
	s := open(t, ensemble.Addr(), "")
	join(t, s)
	for tries := 0; liveSession(t, s).server != leader.Addr(); tries++ {
		if tries == 100 {
			t.Fatal("no client picked the leader")
		}
		s = open(t, ensemble.Addr(), "")
	}
	check(t, leader.Freeze())
	_, err = s.Swap(t.Context(), list(t, s).Entries)
	check(t, err)
	check(t, leader.Thaw())
	if got := list(t, open(t, leader.Addr(), "")).Entries[0].Version; got != 1 {
		t.Errorf("the old leader shows version %d, want 1", got)
	}
}
