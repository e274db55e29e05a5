package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/admit"
)

const (
	// evictionSample is how many waiting connections are compared to find one that has waited long.
	evictionSample = 64
	// shortageSweeps is how long the connection limit stays lowered after descriptors ran out.
	shortageSweeps = 4
	acceptPause    = 10 * time.Millisecond
)

// The causes that [Handler.Refuse] gets, beside fasthttp's errors and timeouts.
var (
	ErrAllBusy   = errors.New("every connection is busy")
	ErrNoMemory  = errors.New("no memory is left for large or slow requests")
	ErrPlainHTTP = errors.New("plain HTTP on a TLS port")
)

// Handler answers requests.
type Handler interface {
	Serve(ctx *fasthttp.RequestCtx)
	// Refuse answers a request that could not be read or has no room.
	Refuse(ctx *fasthttp.RequestCtx, cause error)
}

// Server accepts, bounds, times out and stops connections. fasthttp's Serve and Shutdown are not
// used: the first returns when descriptors run out and lets idle connections lock new ones out, and
// the second hangs on a half-sent request or a clock that steps back.
type Server struct {
	limits  Limits
	tls     *tls.Config // nil for plain HTTP
	log     zerolog.Logger
	handler Handler

	arrivals arrivals
	large    *admit.Pool

	sweeps                  atomic.Int64 // a coarse clock
	count, evicted, refused atomic.Int64
	serving                 sync.WaitGroup

	mu   sync.Mutex
	open map[*conn]struct{}
}

// New returns a server, which speaks plain HTTP if config is nil.
func New(limits Limits, config *tls.Config, log zerolog.Logger) *Server {
	return &Server{
		limits: limits, tls: config, log: log, open: map[*conn]struct{}{},
		arrivals: arrivals{memory: admit.NewPool(limits.ArrivingBytes)}, large: admit.NewPool(limits.LargeBytes),
	}
}

// Stats counts a server's connections.
type Stats struct{ Open, Limit, Evicted, Refused int64 }

// Stats returns the present counts.
func (s *Server) Stats() Stats {
	return Stats{s.count.Load(), int64(s.limits.Connections), s.evicted.Load(), s.refused.Load()}
}

// Serve serves the listener's connections until it is closed. It then ends them all, and returns
// within 3 s whatever clients do.
func (s *Server) Serve(listener net.Listener, handler Handler) {
	s.handler = handler
	accepting, stopSweeping := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { s.sweep(accepting) })
	s.accept(listener, s.httpServer())
	stopSweeping()
	sweeping.Wait()

	s.each(func(c *conn) { c.endIn(stopReadGrace, stopWriteGrace) })
	stopped := make(chan struct{})
	go func() {
		s.serving.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopWriteGrace + stopHandlerGrace):
		s.each(func(c *conn) { _ = c.Conn.Close() })
	}
}

func (s *Server) accept(listener net.Listener, http *fasthttp.Server) {
	limit, shortUntilSweep := int64(0), int64(0)
	for {
		socket, err := listener.Accept()
		if s.sweeps.Load() >= shortUntilSweep {
			limit = int64(s.limits.Connections)
		}
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.log.Warn().Err(err).Msg("cannot accept a connection, and will keep trying; if files ran out, raise ulimit -n")
			// Accept fails like this even when no client is waiting, so the newest connections are spared.
			if s.evict(2) {
				// With one descriptor kept free, the clients in the queue are accepted without pauses.
				limit, shortUntilSweep = max(s.count.Load(), 1), s.sweeps.Load()+shortageSweeps
			}
			time.Sleep(acceptPause)
		case s.makeRoom(limit):
			s.start(socket, http)
		default:
			s.refused.Add(1)
			if s.tls == nil { // under TLS an answer would take a handshake
				s.refuseSocket(socket, ErrAllBusy)
			}
			_ = socket.Close()
		}
	}
}

func (s *Server) makeRoom(limit int64) bool {
	if s.count.Load() < limit {
		return true
	}
	s.log.Warn().Int64("limit", limit).
		Msg("at the connection limit, so idle connections make way for new ones; reuse connections, or add nodes")
	return s.evict(0)
}

func (s *Server) start(socket net.Conn, http *fasthttp.Server) {
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(sendBufferBytes) // the default works too, at more cost
	}
	c := &conn{Conn: socket, stream: direct(socket), server: s}
	c.enter(phaseIdle)
	s.update(func() { s.open[c] = struct{}{} })
	s.serving.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.log.Error().Bytes("stack", debug.Stack()).Msgf("dropped a connection after a panic: %v", cause)
			}
			c.hangUp()
			s.update(func() { delete(s.open, c) })
		}()
		if s.tls == nil || c.handshake(s.tls) {
			c.serve(http)
		}
	})
}

// refuseSocket does not block, since the answer fits the empty send buffer of a new socket.
func (s *Server) refuseSocket(socket net.Conn, cause error) {
	var ctx fasthttp.RequestCtx
	ctx.Init2(socket, nil, false)
	s.handler.Refuse(&ctx, cause)
	ctx.SetConnectionClose()
	_, _ = socket.Write([]byte(ctx.Response.String()))
}

// evict closes a connection that has long been waiting for a request, for minAgeSweeps at least.
// It reports whether it found one.
func (s *Server) evict(minAgeSweeps int64) bool {
	var oldest *conn
	s.update(func() {
		oldestAge, sampled := int64(-1), 0
		for c := range s.open {
			phase, age := c.phase()
			if phase == phaseAnswering || age < minAgeSweeps {
				continue
			}
			if age > oldestAge {
				oldest, oldestAge = c, age
			}
			if sampled++; sampled == evictionSample {
				break
			}
		}
		delete(s.open, oldest)
	})
	if oldest != nil {
		s.evicted.Add(1)
		_ = oldest.Conn.Close()
	}
	return oldest != nil
}

// sweep ends connections that have been in one phase for too long, until ctx ends.
func (s *Server) sweep(ctx context.Context) {
	timeouts := [phaseCount]time.Duration{s.limits.IdleTimeout, s.limits.ReadTimeout, s.limits.AnswerTimeout}
	for ticks := time.Tick(s.limits.Sweep); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		s.sweeps.Add(1)
		s.each(func(c *conn) {
			// The phase may have begun just before a sweep, so the first one does not count.
			if phase, age := c.phase(); !c.expired && time.Duration(age-1)*s.limits.Sweep >= timeouts[phase] {
				if c.expired = true; phase == phaseAnswering {
					c.endIn(0, lingerTimeout)
				} else {
					c.endIn(0, s.limits.AnswerTimeout) // on a busy node the request may be whole, and yet to be answered
				}
			}
		})
	}
}

// update runs a function that uses s.open.
func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.count.Store(int64(len(s.open)))
}

func (s *Server) each(visit func(*conn)) {
	s.update(func() {
		for c := range s.open {
			visit(c)
		}
	})
}

// crowded reports whether there are too many connections for each to keep its buffers while idle.
func (s *Server) crowded() bool {
	return s.count.Load()*int64(s.limits.HeaderBytes) > int64(s.limits.IdleBytes)
}
