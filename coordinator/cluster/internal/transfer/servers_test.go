package transfer_test

import (
	"context"
	"crypto/rand"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore"
)

// The tests share one server of each kind, which starts when it is first needed.
var (
	started   sync.Map
	zooKeeper = shared(func() (*storetest.ZooKeeper, error) { return storetest.StartZooKeeper(1) })
	databases = map[string]func() (*storetest.Database, error){
		"mysql": shared(storetest.StartMySQL), "postgres": shared(storetest.StartPostgres), "redis": shared(storetest.StartRedis),
	}
	kinds = []string{"sqlite", "zk", "mysql", "postgres", "redis"}
)

func shared[S io.Closer](start func() (S, error)) func() (S, error) {
	return sync.OnceValues(func() (S, error) {
		server, err := start()
		if err == nil {
			started.Store(server, nil)
		}
		return server, err
	})
}

func TestMain(m *testing.M) {
	m.Run()
	for server := range started.Range {
		_ = server.(io.Closer).Close()
	}
}

// newPlace names new, empty stores, such as "redis" or "zk+sqlite".
func newPlace(t *testing.T, kinds string) (place cluster.Config) {
	t.Helper()
	for kind := range strings.SplitSeq(kinds, "+") {
		switch kind {
		case "sqlite":
			place.Database = "sqlite://" + filepath.Join(t.TempDir(), cluster.EmbeddedFile)
		case "zk":
			server, err := zooKeeper()
			storetest.Require(t, err)
			place.ZooKeeper = zkstore.Config{Servers: server.Addr(), Root: "/" + rand.Text()}
		default:
			server, err := databases[kind]()
			storetest.Require(t, err)
			place.Database = server.NewURL(t)
		}
	}
	return place
}

func open(t *testing.T, place cluster.Config) *cluster.Stores {
	t.Helper()
	stores := must(cluster.Open(place))(t)
	t.Cleanup(func() { _ = stores.Close() })
	return stores
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is used as in must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

// bounded limits a wait.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}
