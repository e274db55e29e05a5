package listen

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// phase is what a connection is doing. Each phase has its own timeout.
type phase int64

const (
	phaseIdle      phase = iota // no byte of the next request has come
	phaseReading                // a request has begun
	phaseAnswering              // from the handler's start to the response's last byte
	phaseCount
)

// conn is a client's connection. It notes its phase with one atomic store, where fasthttp's own
// timeouts would read the clock and move a timer three times per request.
type conn struct {
	net.Conn // the bare socket, which closes without blocking
	server   *Server
	state    atomic.Int64 // the sweep in which the phase began, times phaseCount, plus the phase
	expired  bool         // guarded by server.mu

	// The rest belongs to the goroutine that serves the connection.
	stream  net.Conn // where requests and responses are in the clear
	wire    *tlsWire // nil without TLS
	unread  []byte   // what serve has read, and fasthttp has not
	paused  bool     // fasthttp was told that the connection ended, so that it frees its buffers
	isHead  bool     // the request that is arriving began with HEAD
	cutOff  bool     // the client may still be sending a request that has been refused
	arrival arrival
	parsed  parsedBuffers

	holdNext bool
	held     []byte
	pair     [2][]byte // with vector, a field so that Write does not allocate
	vector   net.Buffers
}

func (c *conn) enter(p phase) { c.state.Store(c.server.sweeps.Load()*int64(phaseCount) + int64(p)) }

// phase returns what the connection is doing, and for how many sweeps it has done so.
func (c *conn) phase() (p phase, ageSweeps int64) {
	state := c.state.Load()
	return phase(state % int64(phaseCount)), c.server.sweeps.Load() - state/int64(phaseCount)
}

// endIn makes reads and writes fail after the given times, blocked ones included.
func (c *conn) endIn(read, write time.Duration) {
	// These fail only on a connection that is closed already.
	_ = c.SetReadDeadline(time.Now().Add(read))
	_ = c.SetWriteDeadline(time.Now().Add(write))
}

// serve answers the connection's requests. fasthttp holds a buffer of Limits.HeaderBytes for as long
// as it has a connection, so it gets one only when a request has begun. On a crowded server, Read
// takes the connection back after each request.
func (c *conn) serve(http *fasthttp.Server) {
	first := make([]byte, 1024) // most requests fit
	for c.paused = true; c.paused; {
		n, _ := c.readStream(first)
		if n == 0 {
			return
		}
		c.unread, c.paused = first[:n], false
		_ = http.ServeConn(c) // the error is the client's doing and may quote its bytes, so it is not logged
	}
}

// Read is for fasthttp. Only a request's first read is free: any other must reserve its memory.
func (c *conn) Read(p []byte) (n int, err error) {
	phase, _ := c.phase()
	switch {
	case len(c.unread) > 0:
		n, c.unread = copy(p, c.unread), nil
	case phase != phaseIdle:
		return c.readMore(p)
	case c.server.crowded():
		c.paused = true
		return 0, io.EOF
	default:
		n, err = c.readStream(p[:min(len(p), LeastHeaderBytes)])
	}
	c.isHead, c.arrival.parsedBytes = bytes.HasPrefix(p[:n], []byte("HEAD ")), 0
	c.arrival.add(p[:n])
	return n, err
}

// readMore reserves memory before it waits, and again before fasthttp parses much that has come.
func (c *conn) readMore(p []byte) (int, error) {
	if !c.server.arrivals.reserve(c) {
		return 0, ErrNoMemory
	}
	n, err := c.readStream(p)
	if c.arrival.add(p[:n]); c.arrival.lastBytes > largeBytes && !c.server.arrivals.reserve(c) {
		return 0, ErrNoMemory
	}
	return n, err
}

func (c *conn) readStream(p []byte) (int, error) {
	if c.wire != nil {
		c.wire.recordBegun = false
	}
	return c.stream.Read(p)
}

// SendHeaderWithBody says whether the header of a streamed response is to wait for the body's first
// chunk, so that they share one system call.
func SendHeaderWithBody(ctx *fasthttp.RequestCtx, together bool) {
	if c, ok := ctx.Conn().(*conn); ok {
		c.holdNext, ctx.Response.ImmediateHeaderFlush = together, together
	}
}

// Write sends p; or, if holdNext is set, keeps it to go with the next write.
func (c *conn) Write(p []byte) (int, error) {
	if c.holdNext {
		c.holdNext, c.held = false, append(c.held, p...)
		return len(p), nil
	}
	if len(c.held) == 0 {
		return c.stream.Write(p)
	}
	c.pair = [2][]byte{c.held, p}
	c.vector = c.pair[:]
	out := c.Conn // only the bare socket takes both parts in one call
	if c.wire != nil {
		out = c.stream
	}
	sent, err := c.vector.WriteTo(out)
	sentOfP := max(int(sent)-len(c.held), 0)
	c.held = c.held[:0]
	return sentOfP, err
}

// Close does nothing, since fasthttp also calls it on a connection that is only paused.
func (*conn) Close() error { return nil }

// hangUp ends the connection. Closing on unread bytes would reset it, which could cost the client
// the error that it has just been sent, so those are read first.
func (c *conn) hangUp() {
	c.server.arrivals.release(c)
	if c.wire != nil {
		_ = c.wire.secured.CloseWrite() // a courtesy, which package tls gives 5 s at most
	}
	if tcp, ok := c.Conn.(*net.TCPConn); ok && c.cutOff && tcp.CloseWrite() == nil {
		c.endIn(lingerTimeout, 0)
		var scrap [512]byte // io.Discard would take 8 KiB for each of thousands of connections
		for err := error(nil); err == nil; {
			_, err = io.ReadFull(tcp, scrap[:])
		}
	}
	_ = c.Conn.Close()
}
