package server

import (
	"container/list"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"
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
	costly   *costlySlots
	sweeps   *atomic.Int64 // the server's coarse clock
	state    atomic.Int64  // the sweep in which the phase began, times phaseCount, plus the phase

	expired   bool // guarded by connections.mu
	displaced bool // guarded by costly.mu

	// The rest belongs to the goroutine that serves the connection.
	cutOff      bool      // the client may still be sending a request that has been refused
	stream      net.Conn  // where requests and responses are in the clear
	secured     *tls.Conn // nil without TLS
	recordBegun bool      // package tls has read from the socket, and has yet to yield anything
	holdNext    bool
	held        []byte
	pair        [2][]byte // with vector, a field so that Write does not allocate
	vector      net.Buffers

	slot            *list.Element // in costly
	parsedBytes     int           // since the request's buffers were new
	lastRequestHash uint64
}

func (c *conn) enter(p phase) { c.state.Store(c.sweeps.Load()*int64(phaseCount) + int64(p)) }

// phase returns what the connection is doing, and for how many sweeps it has done so.
func (c *conn) phase() (p phase, ageSweeps int64) {
	state := c.state.Load()
	return phase(state % int64(phaseCount)), c.sweeps.Load() - state/int64(phaseCount)
}

// endIn makes reads and writes fail after the given times, blocked ones included.
func (c *conn) endIn(read, write time.Duration) {
	// These fail only on a connection that is closed already.
	_ = c.SetReadDeadline(time.Now().Add(read))
	_ = c.SetWriteDeadline(time.Now().Add(write))
}

// Write sends p; or, after holdNext was set, keeps it to go with the next write. That is how a
// streamed response's header and first chunk share one system call.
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
	if c.secured != nil {
		out = c.secured
	}
	sent, err := c.vector.WriteTo(out)
	sentOfP := max(int(sent)-len(c.held), 0)
	c.held = c.held[:0]
	return sentOfP, err
}

// Close is for the serving goroutine; others close c.Conn. Closing on unread bytes resets the
// connection, which could cost the client the error that it has just been sent.
func (c *conn) Close() error {
	c.costly.release(c)
	if c.secured != nil {
		_ = c.secured.CloseWrite() // a courtesy, which package tls gives 5 s at most
	}
	if tcp, ok := c.Conn.(*net.TCPConn); ok && c.cutOff && tcp.CloseWrite() == nil {
		c.endIn(lingerTimeout, 0)
		var scrap [512]byte // io.Discard would take 8 KiB for each of thousands of connections
		for err := error(nil); err == nil; {
			_, err = io.ReadFull(tcp, scrap[:])
		}
	}
	return c.Conn.Close()
}
