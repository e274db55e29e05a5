// Package server is firn's HTTP service.
//
// [New] binds the port, so that a node claims no worker unless it can serve. [Server.Run] then
// answers from a [Backend] until its context ends. A request passes through connections.go,
// costly.go, routes.go, access.go and the file of its route family; limits.go has every bound.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
)

// Options sets up a Server. Errors name each field as its `firn serve` flag.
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
	// Codes serves /codes and /s, and may be absent in the same two ways.
	Codes *shortcode.Service
	// Once serves /once and the Idempotency-Key header, and may be absent in the same two ways.
	Once *once.Keeper
	// Workers lists the cluster's worker records for /workers. If it is nil, none are listed.
	Workers func(context.Context) ([]coordinator.WorkerInfo, error)
	// Fences reports the fence of each store without waiting, as package cluster's Node.Fences does.
	// If it is nil, only the fence in the status of IDs is shown.
	Fences func() []coordinator.Fence
}

// IDSource issues Snowflake IDs, as a [coordinator.Node] does. Its methods are safe for concurrent
// use. A [coordinator.UnavailableError] is passed on to the client; any other error is only logged.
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
}

// New binds the port. Clients that connect before Run wait for it.
func New(options Options) (*Server, error) {
	if options.Drain < 0 {
		return nil, fmt.Errorf("--drain %s: want 0s or more", options.Drain)
	}
	if !(options.RateLimit >= 0) || math.IsInf(options.RateLimit, 0) {
		return nil, fmt.Errorf("--rate-limit %v: want requests a second, or 0 for no limit", options.RateLimit)
	}
	if math.IsNaN(options.CodeMissLimit) || math.IsInf(options.CodeMissLimit, 0) {
		return nil, fmt.Errorf("--code-miss-limit %v: want failures a minute, or -1 for no limit", options.CodeMissLimit)
	}
	var err error
	if options.TLS, err = serverTLS(options.TLS); err != nil {
		return nil, err
	}
	listener, err := listen(options.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %.80q: %w", options.Listen, err)
	}
	return &Server{options: options, limits: defaultLimits(), listener: listener}, nil
}

func listen(address string) (net.Listener, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, errors.New("want host:port, such as 127.0.0.1:8080, [::1]:8080, or :8080 for every interface")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("want a port from 0 to 65535")
	}
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	config := net.ListenConfig{KeepAlive: -1} // the idle timeout already drops dead peers
	listener, err := config.Listen(ctx, "tcp", address)
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%w; stop the program that has the port, or choose another", syscall.EADDRINUSE)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("%w; choose a port above 1023", os.ErrPermission)
	case unresolved:
		return nil, errors.New("the host name does not resolve; use an IP address of this machine")
	}
	return nil, fmt.Errorf("%w; use an address of this machine, or :%s for every interface", err, port)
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
	conns := newConnections(s.limits, s.options.Log)
	conns.tls = s.options.TLS
	service := newService(s.options, s.limits, backend, conns)

	accepting, stopSweeping := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { conns.sweep(accepting) })
	background.Go(func() {
		defer stopSweeping()
		conns.accept(s.listener, service.httpServer())
	})

	select {
	case <-ctx.Done():
	case <-accepting.Done():
	}
	service.draining.Store(true)
	select {
	case <-time.After(s.options.Drain):
	case <-accepting.Done():
	}
	err := s.Close()
	background.Wait()
	conns.stop()
	service.usage.stop()
	return err
}

func (o *Options) warnIfOpen(address net.Addr) {
	if tcp, ok := address.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && o.Tokens == nil {
		o.Log.Warn().Stringer("listen", address).
			Msg("listening beyond loopback without tokens, so anyone who reaches the port can use every route; set --tokens-file")
	}
}

// Close frees the port, and makes Run stop without draining. It may be called more than once.
func (s *Server) Close() error {
	s.closeOnce.Do(func() { s.closeErr = s.listener.Close() })
	return s.closeErr
}
