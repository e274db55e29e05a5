package server

import (
	"crypto/tls"
	"errors"
	"net"
)

var (
	errPlainHTTP     = badRequest("this port speaks TLS; use https://")
	errLongHandshake = errors.New("the TLS handshake is too long")
)

// serverTLS returns the server's own copy of a configuration, or nil for none.
func serverTLS(config *tls.Config) (*tls.Config, error) {
	if config == nil {
		return nil, nil
	}
	if len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		return nil, errors.New("TLS has no certificate; give --tls-cert and --tls-key")
	}
	config = config.Clone()
	config.NextProtos = []string{"http/1.1"}
	config.MinVersion = max(config.MinVersion, tls.VersionTLS12)
	return config, nil
}

// handshake puts TLS on the connection, in the goroutine that serves it, and reports whether it could.
func (c *conn) handshake(config *tls.Config) bool {
	secured := tls.Server(&tlsWire{Conn: c.Conn, owner: c}, config)
	err := secured.Handshake() //nolint:noctx // the sweep times it out, as it does a request
	if err == nil {
		c.secured, c.stream = secured, secured
		c.enter(phaseIdle)
	} else if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		sendLast(c.Conn, errPlainHTTP)
		c.cutOff = true
	}
	return err == nil
}

// tlsWire is the socket as package tls sees it. It treats a handshake, or a record that comes in
// pieces, as a request that comes in pieces: that has the reading timeout, and needs a costly slot.
type tlsWire struct {
	net.Conn
	owner          *conn
	handshakeBytes int
}

func (w *tlsWire) Read(p []byte) (int, error) {
	c := w.owner
	if c.recordBegun {
		if phase, _ := c.phase(); phase == phaseIdle {
			c.enter(phaseReading)
		}
		if c.slot == nil && !c.costly.take(c) {
			return 0, errTooManyCostly
		}
	}
	c.recordBegun = true
	n, err := w.Conn.Read(p)
	if c.secured == nil {
		if w.handshakeBytes += n; w.handshakeBytes > maxHandshakeBytes {
			return 0, errLongHandshake
		}
	}
	return n, err
}
