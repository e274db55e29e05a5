package zkstore

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/internal/dial"
)

var sessionRace = dial.Race[*session]{HeadStart: 150 * time.Millisecond, Discard: func(s *session) { s.end(errClosed) }}

// connector keeps at most one session, and opens another when a caller finds that it has ended.
// It never retries by itself, so an outage costs only what the callers' own retries cost.
type connector struct {
	servers []string
	lookUp  func(ctx context.Context, host string) (ips []string, err error)
	access  *access
	tls     *tls.Config
	log     zerolog.Logger
	life    context.Context
	stop    context.CancelFunc

	mu     sync.Mutex
	latest *attempt
}

// attempt is one try of every server. Its other fields are set before done is closed.
type attempt struct {
	done    chan struct{}
	session *session
	err     error
}

func newConnector(servers []string, access *access, config Config) *connector {
	c := &connector{servers: servers, lookUp: net.DefaultResolver.LookupHost, access: access, tls: config.TLS.Clone(), log: config.Log}
	c.life, c.stop = context.WithCancel(context.Background())
	return c
}

// session returns the live session, opening one if need be. Concurrent callers share an attempt.
func (c *connector) session(ctx context.Context) (*session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	if c.life.Err() != nil {
		c.mu.Unlock()
		return nil, errClosed
	}
	if c.latest == nil || c.latest.spent() {
		fresh := &attempt{done: make(chan struct{})}
		c.latest = fresh
		go func() {
			defer close(fresh.done)
			fresh.session, fresh.err = c.race()
		}()
	}
	a := c.latest
	c.mu.Unlock()

	select {
	case <-a.done:
		return a.session, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("no ZooKeeper server answers at %s: %w", strings.Join(c.servers, ","), ctx.Err())
	}
}

func (a *attempt) spent() bool {
	select {
	case <-a.done:
		return a.err != nil || a.session.life.Err() != nil
	default:
		return false
	}
}

// race tries the servers in random order and keeps the first session to open.
func (c *connector) race() (*session, error) {
	servers := shuffled(c.servers)
	winner, err := sessionRace.First(c.life, servers, func(ctx context.Context, i int) (*session, error) {
		return c.raceAddresses(ctx, servers[i])
	})
	switch {
	case err == nil:
		c.log.Debug().Str("server", winner.server).Msg("connected to ZooKeeper")
		return winner, nil
	case c.life.Err() != nil:
		return nil, errClosed
	}
	return nil, fmt.Errorf("no ZooKeeper server answers at %w", err)
}

// raceAddresses tries every address that a server's name has now, as one name may stand for a whole ensemble.
func (c *connector) raceAddresses(ctx context.Context, server string) (*session, error) {
	host, port, _ := net.SplitHostPort(server) // the config was checked
	lookUpCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ips, err := c.lookUp(lookUpCtx, host)
	if err != nil {
		return nil, dialCause(err)
	}
	ips = shuffled(ips)
	return sessionRace.FirstOrOnly(ctx, ips, func(ctx context.Context, i int) (*session, error) {
		return c.openSession(ctx, server, net.JoinHostPort(ips[i], port))
	})
}

func shuffled(list []string) []string {
	list = slices.Clone(list)
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func (c *connector) close() {
	c.mu.Lock()
	c.stop()
	a := c.latest
	c.mu.Unlock()
	if a == nil {
		return
	}
	if <-a.done; a.session != nil {
		a.session.end(errClosed)
		<-a.session.closed
	}
}
