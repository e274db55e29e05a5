package clienttest

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server"
)

// serveStore runs real nodes with every service on one new database, and returns their addresses.
func serveStore(t *testing.T, names ...string) (store *sqlstore.Store, addresses []string) {
	store = must(sqlstore.OpenSQLite(filepath.Join(t.TempDir(), "firn.db")))
	t.Cleanup(func() { must(0, store.Close()) })
	for _, name := range names {
		config := coordinator.DefaultConfig()
		config.Name = name
		node := must(coordinator.Start(store, config))
		backend := server.Backend{
			IDs: node, Counters: segment.NewAllocator(store, segment.Config{}),
			Codes: shortcode.NewService(store, shortcode.Config{Vault: store}), Once: must(once.NewKeeper(store, once.KeeperConfig{})),
		}
		must(0, node.WaitReady(t.Context()))
		service := must(server.New(server.Options{Listen: "127.0.0.1:0"}))
		var running sync.WaitGroup
		running.Go(func() { must(0, service.Run(t.Context(), backend)) })
		t.Cleanup(func() {
			running.Wait()
			backend.Counters.Close()
			backend.Codes.Close()
			backend.Once.Close()
			must(0, node.Close())
		})
		addresses = append(addresses, service.Addr().String())
	}
	return store, addresses
}

// lossy loses the next answer to a request of one method, once the node has made it.
type lossy struct {
	http.Transport
	mu     sync.Mutex
	method string
	lost   string
}

func newLossy(t *testing.T) *lossy {
	l := new(lossy)
	t.Cleanup(l.CloseIdleConnections)
	return l
}

func (l *lossy) loseNext(method string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.method, l.lost = method, ""
}

func (l *lossy) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := l.Transport.RoundTrip(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || r.Method != l.method || r.URL.Path == "/readyz" {
		return response, err
	}
	defer response.Body.Close()
	l.method, l.lost = "", string(must(io.ReadAll(response.Body)))
	return nil, io.ErrUnexpectedEOF
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code
	}
	return ""
}
