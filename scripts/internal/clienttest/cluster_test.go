package clienttest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server"
)

func TestMain(m *testing.M) {
	// The nodes leave this one: fasthttp starts it once and never ends it.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startNode runs a real node on the SQLite file in dir, and returns its address.
func startNode(dir, name string, workers int) (address string, stop func()) {
	store := must(sqlstore.OpenSQLite(filepath.Join(dir, "firn.db")))
	config := coordinator.DefaultConfig()
	config.Name, config.Workers, config.Spares = name, workers, 0
	node := must(coordinator.Start(store, config))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	must(0, node.WaitReady(ctx))
	service := must(server.New(server.Options{Listen: "127.0.0.1:0"}))
	var running sync.WaitGroup
	running.Go(func() { must(0, service.Run(context.Background(), server.Backend{IDs: node})) })
	return service.Addr().String(), func() {
		err := service.Close()
		running.Wait()
		must(0, errors.Join(err, node.Close(), store.Close()))
	}
}

// killable relays to a node. After kill, clients see what SIGKILL shows them: connections cut in
// the middle of answers, and a closed port.
func killable(target string) (address string, kill func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	alive, die := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back := must(net.Dial("tcp", target))
			context.AfterFunc(alive, func() { _ = errors.Join(front.Close(), back.Close()) })
			relays.Go(func() { _, _ = io.Copy(front, back) })
			relays.Go(func() { _, _ = io.Copy(back, front) })
		}
	})
	return listener.Addr().String(), func() {
		listener.Close()
		die()
		relays.Wait()
	}
}

func TestKillingOneNodeOfThreeFailsNoCallAndRepeatsNoID(t *testing.T) {
	dir := t.TempDir()
	var addresses []string
	for _, name := range []string{"a", "b", "c"} {
		address, stop := startNode(dir, name, 1)
		defer stop()
		addresses = append(addresses, address)
	}
	for maxAge, callsEach := range map[time.Duration]int{0: 100, time.Second: 30_000} {
		const callers = 4
		first, kill := killable(addresses[0])
		c := must(client.New(client.Config{URLs: []string{first, addresses[1], addresses[2]}, PrefetchMaxAge: maxAge}))
		ids := make([]snowflake.ID, callers*callsEach)
		var calls atomic.Int64
		var load sync.WaitGroup
		for own := range slices.Chunk(ids, callsEach) {
			load.Go(func() {
				for i := range own {
					if calls.Add(1) == int64(len(ids)/8) {
						kill()
					}
					var err error
					if own[i], err = c.Next(t.Context()); err != nil {
						t.Errorf("prefetch %s: %v", maxAge, err)
						return
					}
				}
			})
		}
		load.Wait()
		c.Close()
		kill()

		workers := map[int64]bool{}
		for _, id := range ids {
			workers[must(snowflake.DefaultLayout().Decode(id)).Worker] = true
		}
		slices.Sort(ids)
		if repeats := len(ids) - len(slices.Compact(ids)); repeats > 0 || !workers[0] || !workers[1] {
			t.Errorf("prefetch %s: %d repeats, from workers %v; want none, from 0 and 1", maxAge, repeats, workers)
		}
	}
}

func TestOneNode(t *testing.T) {
	address, stop := startNode(t.TempDir(), "a", 2)
	defer stop()
	c := must(client.New(client.Config{URLs: []string{address}, PrefetchMaxAge: time.Minute}))
	defer c.Close()

	ids := make([]snowflake.ID, 100_001, 150_000)
	must(0, c.Fill(t.Context(), ids))
	for len(ids) < cap(ids) {
		ids = append(ids, must(c.Next(t.Context())))
	}
	if ids[0] == 0 || !slices.IsSorted(ids) || len(slices.Compact(ids)) != len(ids) {
		t.Error("the IDs of one node do not rise")
	}
	if status := must(c.Status(t.Context())); !status.Ready || !strings.Contains(string(status.JSON), `"workers":[0,1]`) {
		t.Errorf("status: %s", status.JSON)
	}

	lost := must(client.New(client.Config{URLs: []string{"http://secret:secret@" + address + "/secret"}}))
	defer lost.Close()
	_, err := lost.Next(t.Context())
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != 404 || refusal.Code != "not_found" || strings.Contains(err.Error(), "secret") {
		t.Errorf("a wrong path: %v", err)
	}
}

// BenchmarkPrefetch asks the node at FIRN_BENCH_URL, or else one with 16 workers in this process.
func BenchmarkPrefetch(b *testing.B) {
	address := os.Getenv("FIRN_BENCH_URL")
	if address == "" {
		var stop func()
		address, stop = startNode(b.TempDir(), "bench", 16)
		defer stop()
	}
	c := must(client.New(client.Config{URLs: []string{address}, PrefetchMaxAge: time.Second}))
	defer c.Close()
	ctx, last := b.Context(), snowflake.ID(0)
	for b.Loop() {
		id, err := c.Next(ctx)
		if err != nil || id <= last {
			b.Fatalf("got %d after %d: %v", id, last, err)
		}
		last = id
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "IDs/s")
}
