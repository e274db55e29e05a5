package zkstore

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// headStart is how long one server is tried alone before the next joins the race.
const headStart = 150 * time.Millisecond

// connector keeps at most one session, and opens another when a caller finds that it has ended.
// It never retries by itself, so an outage costs only what the callers' own retries cost.
type connector struct {
	servers []string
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
	c := &connector{servers: servers, access: access, tls: config.TLS.Clone(), log: config.Log}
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

// race tries the servers in random order and keeps the first session to open. The next server is
// tried as soon as one fails or has had its head start, so a frozen one delays nobody for long.
func (c *connector) race() (*session, error) {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	var (
		racers   sync.WaitGroup
		decided  sync.Once
		winner   *session
		failures = make([]error, len(c.servers))
	)
	for _, i := range rand.Perm(len(c.servers)) {
		if ctx.Err() != nil {
			break
		}
		finished := make(chan struct{})
		racers.Go(func() {
			defer close(finished)
			s, err := c.openSession(ctx, c.servers[i])
			if failures[i] = err; err != nil {
				return
			}
			decided.Do(func() { winner = s })
			cancel()
			if s != winner {
				s.end(errClosed)
			}
		})
		select {
		case <-finished:
		case <-time.After(headStart):
		}
	}
	racers.Wait()
	switch {
	case winner != nil:
		c.log.Debug().Str("server", winner.server).Msg("connected to ZooKeeper")
		return winner, nil
	case c.life.Err() != nil:
		return nil, errClosed
	}
	return nil, c.unreachable(failures)
}

// unreachable puts every server's failure on one line, giving a cause that all share only once.
func (c *connector) unreachable(failures []error) error {
	if !slices.ContainsFunc(failures, func(err error) bool { return err.Error() != failures[0].Error() }) {
		return fmt.Errorf("no ZooKeeper server answers at %s: %w", strings.Join(c.servers, ","), failures[0])
	}
	causes := make([]string, len(failures))
	for i, err := range failures {
		causes[i] = fmt.Sprintf("%s: %v", c.servers[i], err)
	}
	return fmt.Errorf("no ZooKeeper server answers at %s", strings.Join(causes, "; "))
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
