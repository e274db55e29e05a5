package listen

import (
	"crypto/tls"
	"errors"
	"net"
)

// MaxHandshakeBytes has room for a client's certificates. Package tls would buffer 256 KiB.
const MaxHandshakeBytes = 16 << 10

var errLongHandshake = errors.New("the TLS handshake is too long")

// ServerTLS returns the server's own copy of a configuration, or nil for none.
func ServerTLS(config *tls.Config) (*tls.Config, error) {
	if config == nil {
		return nil, nil
	}
	if len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		return nil, errors.New("TLS has no certificate")
	}
	config = config.Clone()
	config.NextProtos = []string{"http/1.1"}
	config.MinVersion = max(config.MinVersion, tls.VersionTLS12)
	return config, nil
}

// handshake puts TLS on the connection, in the goroutine that serves it, and reports whether it could.
func (c *conn) handshake(config *tls.Config) bool {
	wire := &tlsWire{Conn: c.Conn, owner: c}
	wire.secured = tls.Server(wire, config)
	err := wire.secured.Handshake() //nolint:noctx // the sweep times it out, as it does a request
	if err == nil {
		c.wire, c.stream = wire, wire.secured
		c.server.arrivals.release(c)
		c.enter(phaseIdle)
	} else if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		c.server.refuseSocket(c.Conn, ErrPlainHTTP)
		c.cutOff = true
	}
	return err == nil
}

// tlsWire is the socket as package tls sees it. It treats a handshake, or a record that comes in
// pieces, as a request that is arriving: that has the read timeout, and must reserve its memory.
type tlsWire struct {
	net.Conn
	owner          *conn
	secured        *tls.Conn
	handshakeBytes int
	recordBegun    bool // package tls has read from the socket, and has yet to yield anything
	bufferGrew     bool // package tls has made room for a long record
}

func (w *tlsWire) Read(p []byte) (int, error) {
	c := w.owner
	if w.recordBegun {
		if phase, _ := c.phase(); phase == phaseIdle {
			c.enter(phaseReading)
		}
		if !c.server.arrivals.reserve(c) {
			return 0, ErrNoMemory
		}
	}
	w.recordBegun, w.bufferGrew = true, w.bufferGrew || len(p) > LeastHeaderBytes
	n, err := w.Conn.Read(p)
	if c.wire == nil {
		if w.handshakeBytes += n; w.handshakeBytes > MaxHandshakeBytes {
			return 0, errLongHandshake
		}
	}
	return n, err
}
