package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
)

// evictionSample is how many waiting connections are compared to find one that has waited long.
const evictionSample = 64

// connections accepts, bounds, times out and stops a server's connections. fasthttp's Serve and
// Shutdown are not used: the first returns when descriptors run out and lets idle connections lock
// new ones out, and the second hangs on a half-sent request or a clock that steps back.
type connections struct {
	limits limits
	log    zerolog.Logger
	costly costlySlots
	tls    *tls.Config // nil for plain HTTP
	lag    lagMeter

	sweeps           atomic.Int64
	evicted, refused atomic.Int64
	serving          sync.WaitGroup

	mu   sync.Mutex
	open map[*conn]struct{}
}

func newConnections(limits limits, log zerolog.Logger) *connections {
	return &connections{limits: limits, log: sparingly(log), costly: costlySlots{limit: limits.costlyRequests}, open: map[*conn]struct{}{}}
}

// sparingly returns a logger for events that clients can cause at will.
func sparingly(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
}

// accept serves the listener's connections until it is closed.
func (cs *connections) accept(listener net.Listener, http *fasthttp.Server) {
	room, shortUntilSweep := 0, int64(0)
	for {
		socket, err := listener.Accept()
		if cs.sweeps.Load() >= shortUntilSweep {
			room = cs.limits.connections
		}
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			cs.log.Warn().Err(err).Msg("cannot accept a connection, and will keep trying; if files ran out, raise ulimit -n")
			// Accept fails like this even with nobody waiting, so the client that has just come is spared.
			if cs.evict(2) {
				// Keeping that descriptor free lets the queue move at full speed.
				room, shortUntilSweep = max(cs.count(), 1), cs.sweeps.Load()+shortageSweeps
			}
			time.Sleep(acceptPause)
		case cs.makeRoom(room):
			cs.serve(socket, http)
		default:
			cs.refuse(socket)
		}
	}
}

func (cs *connections) makeRoom(limit int) bool {
	if cs.count() < limit {
		return true
	}
	cs.log.Warn().Int("limit", limit).
		Msg("at the connection limit, so idle connections make way for new ones; reuse connections, or add nodes")
	return cs.evict(0)
}

func (cs *connections) serve(socket net.Conn, http *fasthttp.Server) {
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(sendBufferBytes) // the default works too, at more cost
	}
	c := &conn{Conn: socket, stream: direct(socket), costly: &cs.costly, sweeps: &cs.sweeps}
	c.enter(phaseIdle)
	cs.mu.Lock()
	cs.open[c] = struct{}{}
	cs.mu.Unlock()

	cs.serving.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				cs.log.Error().Err(panicError(cause)).Msg("dropped a connection")
				_ = c.Close()
			}
			cs.mu.Lock()
			delete(cs.open, c)
			cs.mu.Unlock()
		}()
		if cs.tls != nil && !c.handshake(cs.tls) {
			_ = c.Close()
			return
		}
		// The error is the client's doing and may quote its bytes, so it is not logged.
		_ = http.ServeConn(c)
	})
}

// trackPhase is fasthttp's ConnState hook.
func trackPhase(socket net.Conn, state fasthttp.ConnState) {
	if c, ok := socket.(*conn); ok && state == fasthttp.StateActive {
		c.enter(phaseReading)
	} else if ok && state == fasthttp.StateIdle {
		c.enter(phaseIdle)
	}
}

// refuse gives no answer under TLS, where that would take a handshake.
func (cs *connections) refuse(socket net.Conn) {
	cs.refused.Add(1)
	if cs.tls == nil {
		sendLast(socket, errTooManyConnections)
	}
	_ = socket.Close()
}

// sendLast does not block, since the answer fits the empty send buffer of a new socket.
func sendLast(socket net.Conn, answer *httpError) {
	var response fasthttp.Response
	answer.writeTo(&response)
	response.SetConnectionClose()
	_, _ = socket.Write([]byte(response.String()))
}

// evict closes a connection that has long been waiting for a request, for minAgeSweeps at least.
// It reports whether it found one.
func (cs *connections) evict(minAgeSweeps int64) bool {
	var oldest *conn
	oldestAge, sampled := int64(-1), 0
	cs.mu.Lock()
	for c := range cs.open {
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
	delete(cs.open, oldest)
	cs.mu.Unlock()
	if oldest == nil {
		return false
	}
	cs.evicted.Add(1)
	_ = oldest.Conn.Close()
	return true
}

// sweep ends connections that have been in one phase for too long, until ctx ends.
func (cs *connections) sweep(ctx context.Context) {
	ticker := time.NewTicker(cs.limits.sweep)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case due := <-ticker.C:
			cs.lag.sample(due)
		}
		cs.sweeps.Add(1)
		cs.each(func(c *conn) {
			phase, age := c.phase()
			if !c.expired && time.Duration(age)*cs.limits.sweep > cs.limits.timeouts[phase] {
				c.expired = true
				c.endIn(0, lingerTimeout)
			}
		})
	}
}

// stop ends every connection. It is called once accept has returned.
func (cs *connections) stop() {
	cs.each(func(c *conn) { c.endIn(stopReadGrace, stopWriteGrace) })
	stopped := make(chan struct{})
	go func() {
		cs.serving.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopWriteGrace + stopHandlerGrace):
		cs.each(func(c *conn) { _ = c.Conn.Close() })
	}
}

func (cs *connections) each(visit func(*conn)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.open {
		visit(c)
	}
}

func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}
