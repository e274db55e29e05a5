package zkstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
)

var errTLSHungUp = errors.New("it closed the connection (is this its secureClientPort, and does it want a client certificate?)")

// connect returns a TCP connection, and the stream to talk on: the same, or TLS over it. Closing the
// former never waits for the server.
func connect(ctx context.Context, server, address string, config *tls.Config) (tcp, stream net.Conn, err error) {
	tcp, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, nil, dialCause(err)
	}
	if config == nil {
		return tcp, tcp, nil
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(server) // the config was checked
	}
	secured := tls.Client(tcp, config)
	if err = secured.HandshakeContext(ctx); err == nil {
		return tcp, secured, nil
	}
	_ = tcp.Close() // the handshake may have closed it first
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		err = errTLSHungUp
	}
	return nil, nil, fmt.Errorf("TLS handshake: %w", err)
}

// dialCause strips what the caller's message says already, leaving "connection refused".
func dialCause(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return errSilent
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
