package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// dialFunc is go-redis's kind of dialer.
type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// configure completes the options of a client that has so many connections, and waits so long for each step.
func configure(options *redis.Options, dial dialFunc, connections int, timeout time.Duration) *redis.Options {
	// A write that is sent again can fail on its own first try, and so pass for one that never landed.
	options.MaxRetries = -1
	options.Dialer, options.DialerRetries = dial, 1 // counts the first try
	options.ContextTimeoutEnabled = true
	options.DialTimeout, options.ReadTimeout, options.PoolTimeout = timeout, timeout, timeout
	options.PoolSize, options.MaxActiveConns, options.PipelinePoolSize = connections, connections, -1
	options.Protocol, options.DisableIdentity = 2, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options
}

// dialer connects with TLS, unless its config is nil.
type dialer struct{ tls *tls.Config }

func (d dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil || d.tls == nil {
		return tcp, err
	}
	config := d.tls.Clone()
	host, _, _ := net.SplitHostPort(addr) // it has just been dialled
	config.ServerName = cmp.Or(config.ServerName, host)
	secured := tls.Client(tcp, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = tcp.Close() // the handshake may have closed it first
		return nil, err
	}
	return tlsConn{secured}, nil
}

// tlsConn shows go-redis the TCP socket beneath TLS. Before go-redis reuses an idle connection, it
// peeks there to see whether the server has closed it, and if so takes another.
type tlsConn struct{ *tls.Conn }

func (c tlsConn) SyscallConn() (syscall.RawConn, error) {
	return c.NetConn().(syscall.Conn).SyscallConn()
}
