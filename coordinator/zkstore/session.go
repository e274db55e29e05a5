package zkstore

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/rs/zerolog"
)

const (
	// answerTimeout is how long a server may leave a dial, a handshake or a request unanswered.
	answerTimeout = 3 * time.Second
	// sessionTimeout only sets the pace of idle pings, a third of it: nothing hangs on a session.
	sessionTimeout = 30 * time.Second
	// goodbyeTimeout is how long closing waits for the server to confirm it.
	goodbyeTimeout = 250 * time.Millisecond
	// maxInFlight bounds a session's requests, and with them the goroutines of abandoned ones.
	maxInFlight = 256
	// maxReplyBytes has room for the names of several hundred thousand records.
	maxReplyBytes     = 16 << 20
	maxHandshakeBytes = 256
)

var (
	errSilent       = fmt.Errorf("no answer within %v", answerTimeout)
	errHungUp       = errors.New("it closed the connection (is it starting, without a quorum, at maxClientCnxns, or expecting TLS?)")
	errNotZooKeeper = errors.New("it does not speak ZooKeeper's protocol")
	errClosed       = errors.New("the ZooKeeper store is closed")
)

// session is one ZooKeeper session on one TCP connection, and ends with it.
//
// The library is never allowed to reconnect. It would present its last zxid, for which a wiped or
// restored server refuses it without a word, and would wait minutes on a frozen server. A new
// session loses nothing: firn has no ephemeral nodes or watches, and opening one is a quorum
// write, so its server has caught up with all that earlier sessions saw.
type session struct {
	server   string
	address  string // the one of the server's that answered
	access   *access
	conn     *zk.Conn
	inFlight chan struct{}
	// multiReadFailed is set once that has failed beside this session, so that it is not tried again.
	multiReadFailed atomic.Bool

	life   context.Context // its cause says why the session ended
	end    context.CancelCauseFunc
	closed chan struct{} // the socket is closed
}

// openSession connects to one address of a server and authenticates. Its context bounds the opening only.
func (c *connector) openSession(ctx context.Context, server, address string) (*session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errSilent)
	defer cancel()
	tcp, stream, err := connect(ctx, server, address, c.tls)
	if err != nil {
		return nil, err
	}

	s := &session{server: server, address: address, access: c.access, inFlight: make(chan struct{}, maxInFlight), closed: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	connected := make(chan struct{})
	markConnected := sync.OnceFunc(func() { close(connected) })
	only := &soleConnection{server: server, socket: &socket{Conn: stream, reader: bufio.NewReaderSize(stream, 32<<10), fail: s.end}}
	s.conn, _, err = zk.Connect([]string{server}, sessionTimeout,
		zk.WithHostProvider(only), zk.WithDialer(only.dial), zk.WithMaxBufferSize(maxReplyBytes),
		zk.WithLogger(debugLogger{c.log}), zk.WithLogInfo(false),
		zk.WithEventCallback(func(event zk.Event) {
			switch event.State {
			case zk.StateHasSession:
				markConnected()
			case zk.StateDisconnected:
				s.end(errHungUp)
			default:
			}
		}))
	if err != nil {
		s.end(err)
		return nil, errors.Join(err, tcp.Close())
	}
	context.AfterFunc(s.life, func() {
		hangUp := sync.OnceFunc(func() {
			_ = tcp.Close() // the library may have closed it first
			close(s.closed)
		})
		overdue := time.AfterFunc(goodbyeTimeout, hangUp)
		s.conn.Close() // takes up to three seconds if the server is silent
		overdue.Stop()
		hangUp()
	})

	if !s.await(ctx, connected) || c.access.auth != "" && !s.await(ctx, s.authenticate()) {
		return nil, context.Cause(s.life)
	}
	return s, nil
}

// await reports whether a step of the opening was done. If not, the session has ended.
func (s *session) await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		s.end(context.Cause(ctx))
	case <-s.life.Done():
	}
	return false
}

// authenticate sends the credentials, and closes the channel once the server has them. That says
// nothing of whether they are right: see [Store.admit].
func (s *session) authenticate() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		if err := s.conn.AddAuth("digest", []byte(s.access.auth)); err != nil {
			s.end(fmt.Errorf("digest authentication: %w", err))
			return
		}
		close(done)
	}()
	return done
}

// request makes one call of the library, which has no deadlines of its own. A call that outlives
// ctx is abandoned and may still land; one that outlives answerTimeout ends the session.
func request[T any](ctx context.Context, s *session, verb, path string, call func() (T, error)) (T, error) {
	fail := func(err error) (none T, _ error) {
		if s.life.Err() != nil && errors.Is(err, zk.ErrConnectionClosed) {
			err = context.Cause(s.life)
		} else if errors.Is(err, zk.ErrNoAuth) {
			err = s.access.explainDenial(verb, path)
		}
		return none, fmt.Errorf("ZooKeeper at %s: %s %q: %w", s.server, verb, path, err)
	}
	if ctx.Err() != nil {
		return fail(ctx.Err())
	}
	select {
	case s.inFlight <- struct{}{}:
	case <-ctx.Done():
		return fail(ctx.Err())
	}

	var value T
	done := make(chan error, 1)
	go func() {
		watchdog := time.AfterFunc(answerTimeout, func() { s.end(errSilent) })
		var err error
		value, err = call()
		watchdog.Stop()
		<-s.inFlight
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return fail(err)
		}
		return value, nil
	case <-ctx.Done():
		return fail(ctx.Err())
	}
}

// soleConnection is the library's HostProvider and Dialer. It hands over one connection, and then
// keeps the library pausing until it is closed. Only the library's loop goroutine calls it.
type soleConnection struct {
	server string
	socket net.Conn
	used   bool
}

func (c *soleConnection) Init([]string) error  { return nil }
func (c *soleConnection) Len() int             { return 1 }
func (c *soleConnection) Next() (string, bool) { return c.server, c.used }
func (c *soleConnection) Connected()           {}

func (c *soleConnection) dial(string, string, time.Duration) (net.Conn, error) {
	if c.used {
		return nil, net.ErrClosed
	}
	c.used = true
	return c.socket, nil
}

// socket buffers reads, of which the library makes two per reply, and vets the handshake's length,
// which the library would allocate whatever it is: "HTTP" reads as 1.2 GB.
type socket struct {
	net.Conn
	reader *bufio.Reader
	fail   context.CancelCauseFunc
	vetted bool
}

func (s *socket) Read(p []byte) (int, error) {
	if !s.vetted {
		length, err := s.reader.Peek(4)
		// Under TLS 1.3 the server's verdict on a client certificate comes with the first read.
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
			s.fail(fmt.Errorf("TLS handshake: %w", err))
		}
		if err != nil {
			return 0, err
		}
		if binary.BigEndian.Uint32(length) > maxHandshakeBytes {
			s.fail(errNotZooKeeper)
			return 0, io.ErrUnexpectedEOF
		}
		s.vetted = true
	}
	return s.reader.Read(p)
}

// debugLogger keeps the library's chatter out of the ordinary log.
type debugLogger struct{ log zerolog.Logger }

func (l debugLogger) Printf(format string, args ...any) { l.log.Debug().Msgf(format, args...) }
