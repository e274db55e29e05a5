// Package monitor reports on the node: health, status, metrics, workers and the page.
package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/server/internal/api"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/listen"
	"github.com/firn-id/firn/server/internal/route"
)

// Monitor serves the routes that report. Its exported fields are set before Routes is called.
type Monitor struct {
	API         *api.API
	Router      *route.Router
	Connections func() listen.Stats
	// Workers, Fences, Database and CheckStores may be nil, as in package server's Backend.
	Workers     func(context.Context) ([]coordinator.WorkerInfo, error)
	Fences      func() []coordinator.Fence
	Database    func() *coordinator.DatabaseHealth
	CheckStores func(context.Context) error
	Version     string
	// MaxAge is how long a reading from the store is reused.
	MaxAge time.Duration

	started  time.Time
	registry *prometheus.Registry
	stores   storeView[struct{}]
	spaces   storeView[codesReport]
	workers  storeView[[]byte] // encoded once, so that all answers share one copy
	// One scrape, and one survey of the counters, at a time bounds their memory.
	scraping, surveying sync.Mutex
}

// Routes starts the monitor, and returns its routes.
func (m *Monitor) Routes() []route.Route {
	m.started, m.registry = time.Now(), m.newRegistry()
	health, monitor := route.Access{Open: true, Unmetered: true}, route.Access{AnyOf: auth.Monitor}
	return []route.Route{
		{Pattern: "/healthz", Methods: route.Read, Access: health, Handle: serveHealth},
		{Pattern: "/readyz", Methods: route.Read, Access: health, Handle: m.serveReady},
		{Pattern: "/status", Methods: route.Read, Access: monitor, Handle: m.serveStatus},
		{Pattern: "/metrics", Methods: route.Read, Access: monitor, Handle: m.serveMetrics},
		{Pattern: "/workers", Methods: route.Read, Access: monitor, Handle: m.serveWorkers},
		{Pattern: "/", Methods: route.Read, Access: monitor, Handle: servePage},
	}
}

// Stop ends the readings under way, so that the store may be closed.
func (m *Monitor) Stop() {
	m.stores.stop()
	m.spaces.stop()
	m.workers.stop()
}
