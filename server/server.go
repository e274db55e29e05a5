// Package server is firn's HTTP service.
//
// [New] binds the port, so that a node claims no worker unless it can serve. [Server.Run] then
// answers from a [Backend] until its context ends. Inside, a request passes through the packages
// listen and route to its handler in api, compat or monitor.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/api"
	"github.com/firn-id/firn/server/internal/compat"
	"github.com/firn-id/firn/server/internal/listen"
	"github.com/firn-id/firn/server/internal/monitor"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

// Options sets up a Server.
type Options struct {
	// Listen is host:port, IPv4 or IPv6. Port 0 picks a free one.
	Listen string
	// Drain is how long Run goes on serving, with /readyz failing, after its context has ended.
	Drain time.Duration
	// AccessLog logs a line per request.
	AccessLog bool
	// Tokens closes every route but /healthz, /readyz and /s/. If it is nil, all are open.
	Tokens *Tokens
	// TLS makes the port speak HTTPS only. If it is nil, the port speaks plain HTTP.
	TLS *tls.Config
	// RateLimit is the requests a second allowed to each token, or else to each address. 0 is no limit.
	RateLimit float64
	// CodeMissLimit is the failed code look-ups a minute allowed to each token, or else to each
	// address. 0 means 20, and a negative number no limit.
	CodeMissLimit float64
	// TokenMissLimit, unless 0, takes its place for tokens, each of which may stand for many people.
	// With both 0, a token is allowed 1,000.
	TokenMissLimit float64
	// TrustedProxies are the networks whose X-Forwarded-For says which address those limits apply to.
	TrustedProxies []netip.Prefix
	// MaxHeaderBytes bounds a request's line and headers together: 4 KiB to 256 KiB. 0 means 16 KiB.
	MaxHeaderBytes int
	// IdleTimeout is how long a connection may wait for its next request. 0 means two minutes.
	IdleTimeout time.Duration
	// Advise, unless nil, may return what the operator can do about an error, in the terms of the
	// program that runs the server, such as a flag. That is added to the message, also in /status.
	Advise func(error) string
	// Version is shown by /status and /metrics.
	Version string
	Log     zerolog.Logger
}

// Backend is what a Server answers from. The caller closes its parts after Run has returned.
type Backend struct {
	IDs IDSource
	// Counters may be nil, and its routes then answer 501. So they do, with the error's message,
	// when its source fails with an error that wraps [errors.ErrUnsupported].
	Counters *segment.Allocator
	// Serials, unless nil, serves the tags of business numbers beside Counters.
	Serials serial.Issuer
	// Codes serves /codes and /s, and may be absent in the same two ways.
	Codes *shortcode.Service
	// Once serves /once and the Idempotency-Key header, and may be absent in the same two ways.
	Once *once.Keeper
	// Workers lists the cluster's worker records for /workers. If it is nil, none are listed.
	Workers func(context.Context) ([]coordinator.WorkerInfo, error)
	// Fences reports the fence of each store without waiting, as package cluster's Node.Fences does.
	// If it is nil, only the fence in the status of IDs is shown.
	Fences func() []coordinator.Fence
	// Database reports the database's health without waiting, as package cluster's Node.Database does.
	// If it is nil or returns nil, none is shown.
	Database func() *coordinator.DatabaseHealth
	// CheckStores reads from each store, for /readyz?stores. If it is nil, they count as answering.
	CheckStores func(context.Context) error
}

// IDSource issues Snowflake IDs, as a [coordinator.Node] does. Its methods are safe for concurrent
// use. A [coordinator.UnavailableError] is passed on to the client; any other error is only logged.
// If it also has the methods Lend, RenewLoan and EndLoan of a Node, it serves /leases.
type IDSource interface {
	Next() (snowflake.ID, error)
	// AppendRuns appends count rising IDs to dst, or fails and appends none.
	AppendRuns(dst []snowflake.Run, count int) ([]snowflake.Run, error)
	// Ready returns why no ID can be issued just now, or nil. It neither waits nor uses one up.
	Ready() error
	Status() coordinator.Status
	Layout() snowflake.Layout
}

// Server serves firn's routes on one port.
type Server struct {
	options  Options
	limits   limits
	listener net.Listener
	started  atomic.Bool

	closeOnce sync.Once
	closeErr  error
	closed    chan struct{}
}

// limits are the bounds that depend on the machine or the options, or that tests shrink.
type limits struct {
	listen listen.Limits
	api    api.Limits
	// readingMaxAge is how long /status and /workers reuse what they read from the store.
	readingMaxAge time.Duration
}

// New binds the port. Clients that connect before Run wait for it.
func New(options Options) (*Server, error) {
	bounds := listen.DefaultLimits()
	bounds.HeaderBytes, bounds.IdleTimeout = cmp.Or(options.MaxHeaderBytes, bounds.HeaderBytes), cmp.Or(options.IdleTimeout, bounds.IdleTimeout)
	var err error
	switch options.TLS, err = listen.ServerTLS(options.TLS); {
	case err != nil:
		return nil, err
	case options.Drain < 0:
		return nil, fmt.Errorf("drain %s: want 0s or more", options.Drain)
	case !(options.RateLimit >= 0) || math.IsInf(options.RateLimit, 0):
		return nil, fmt.Errorf("rate limit %v: want requests a second, or 0 for no limit", options.RateLimit)
	case math.IsNaN(options.TokenMissLimit) || math.IsInf(options.TokenMissLimit, 0):
		return nil, fmt.Errorf("token miss limit %v: want failures a minute, or -1 for no limit", options.TokenMissLimit)
	case math.IsNaN(options.CodeMissLimit) || math.IsInf(options.CodeMissLimit, 0):
		return nil, fmt.Errorf("code miss limit %v: want failures a minute, or -1 for no limit", options.CodeMissLimit)
	case bounds.HeaderBytes < listen.LeastHeaderBytes || bounds.HeaderBytes > listen.MostHeaderBytes:
		return nil, fmt.Errorf("max header bytes %d: want %d to %d", bounds.HeaderBytes, listen.LeastHeaderBytes, listen.MostHeaderBytes)
	case bounds.IdleTimeout < time.Second:
		return nil, fmt.Errorf("idle timeout %s: want 1s or more", bounds.IdleTimeout)
	}
	listener, err := listen.Bind(options.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen %.80q: %w", options.Listen, err)
	}
	all := limits{bounds, api.DefaultLimits(bounds.Connections), 2 * time.Second}
	return &Server{options: options, limits: all, listener: listener, closed: make(chan struct{})}, nil
}

// Addr returns the address that is bound.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Run serves until ctx ends, and then for Options.Drain with /readyz failing. After that, or after
// Close, it stops within 3 s whatever clients do. It may be called once.
func (s *Server) Run(ctx context.Context, backend Backend) error {
	if backend.IDs == nil {
		return errors.New("the server's backend has no source of IDs")
	}
	if s.started.Swap(true) {
		return errors.New("the server has already run")
	}
	s.options.warnIfOpen(s.Addr())
	connections := listen.New(s.limits.listen, s.options.TLS, oncePerMinute(s.options.Log))
	router, monitor := s.wire(backend, connections)
	defer monitor.Stop()
	served := make(chan struct{})
	go func() {
		defer close(served)
		connections.Serve(s.listener, router)
	}()

	select {
	case <-ctx.Done():
	case <-s.closed:
	}
	router.Draining.Store(true)
	select {
	case <-time.After(s.options.Drain):
	case <-s.closed:
	}
	err := s.Close()
	<-served
	return err
}

// wire puts the routes together.
func (s *Server) wire(backend Backend, connections *listen.Server) (*route.Router, *monitor.Monitor) {
	options := &s.options
	explainer := &reply.Explainer{Advise: options.Advise, FaultLog: oncePerMinute(options.Log), StoreLog: oncePerMinute(options.Log)}
	router := &route.Router{
		Errors: explainer, HeaderBytes: s.limits.listen.HeaderBytes,
		Rate: admit.NewRate(options.RateLimit, time.Second), TrustedProxies: options.TrustedProxies,
	}
	if options.Tokens != nil {
		router.Tokens = &options.Tokens.file
	}
	if options.AccessLog {
		router.AccessLog = &options.Log
	}
	firn := api.New(api.Config{
		IDs: backend.IDs, Counters: backend.Counters, Serials: backend.Serials, Codes: backend.Codes, Keys: backend.Once,
		TokenMisses: admit.NewRate(cmp.Or(options.TokenMissLimit, options.CodeMissLimit, 1000), time.Minute),
		Misses:      admit.NewRate(cmp.Or(options.CodeMissLimit, 20), time.Minute), Caller: router.Caller, Limits: s.limits.api,
	})
	reports := &monitor.Monitor{
		API: firn, Router: router, Connections: connections.Stats, Workers: backend.Workers, Fences: backend.Fences,
		Database: backend.Database, CheckStores: backend.CheckStores, Version: options.Version, MaxAge: s.limits.readingMaxAge,
	}
	router.SetRoutes(slices.Concat(firn.Routes(), reports.Routes(), compat.Leaf(firn, explainer, oncePerMinute(options.Log)), compat.Tinyid(firn.Counters)))
	return router, reports
}

func (o *Options) warnIfOpen(bound net.Addr) {
	if tcp, ok := bound.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && o.Tokens == nil {
		o.Log.Warn().Stringer("listen", tcp).
			Msg("listening beyond loopback without tokens, so anyone who reaches the port can use every route; give the node a tokens file")
	}
}

func oncePerMinute(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
}

// Close frees the port, and makes Run stop without draining. It may be called more than once.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		close(s.closed)
		s.closeErr = s.listener.Close()
	})
	return s.closeErr
}
