package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// askInterval is the pause between two rounds of asking every Sentinel.
	askInterval = 500 * time.Millisecond
	// askTimeout is how long a silent Sentinel can hold up a round.
	askTimeout = time.Second
)

// sentinels follows the primary that Redis Sentinels name, and closes the connections to one that
// they have replaced, which may still take writes. The fence then notices the new primary's run_id,
// as after any failover.
//
// go-redis's own failover client listens to one Sentinel, and stays with it when it is frozen or out of date.
type sentinels struct {
	primaryName string
	addrs       []string
	clients     []*redis.SentinelClient
	dialer      dialer

	start    sync.Once
	asked    chan struct{} // closed after the first round
	life     context.Context
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu      sync.Mutex
	primary *primary // nil until a Sentinel has answered
	failure error    // why it is nil
}

// answer is what one Sentinel knows. Each failover raises the epoch.
type answer struct {
	addr  string
	epoch int64
}

// primary is a server for as long as it is the primary.
type primary struct {
	answer
	term context.Context
	end  context.CancelFunc
}

func newSentinels(t *target, d dialer) *sentinels {
	s := &sentinels{primaryName: t.primaryName, dialer: d, asked: make(chan struct{})}
	s.life, s.stop = context.WithCancel(context.Background())
	for _, options := range t.sentinels {
		s.addrs = append(s.addrs, options.Addr)
		s.clients = append(s.clients, redis.NewSentinelClient(configure(options, d.dial, 1, askTimeout)))
	}
	return s
}

// dial connects to the primary. The first call starts the watch.
func (s *sentinels) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	s.start.Do(func() { s.watching.Go(s.watch) })
	select {
	case <-s.asked:
	case <-s.life.Done():
		return nil, redis.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	current, failure := s.primary, s.failure
	s.mu.Unlock()
	if current == nil {
		return nil, failure
	}
	conn, err := s.dialer.dial(ctx, network, current.addr)
	if err != nil {
		return nil, err
	}
	return primaryConn{conn.(socket), context.AfterFunc(current.term, func() { _ = conn.Close() })}, nil
}

// socket is what [dialer] returns.
type socket interface {
	net.Conn
	syscall.Conn
}

// primaryConn is closed when its server's term as the primary ends.
type primaryConn struct {
	socket
	stopWatching func() bool
}

func (c primaryConn) Close() error {
	if !c.stopWatching() {
		return nil // closed already
	}
	return c.socket.Close()
}

func (s *sentinels) watch() {
	s.askAll()
	close(s.asked)
	for {
		select {
		case <-s.life.Done():
			return
		case <-time.After(askInterval):
			s.askAll()
		}
	}
}

func (s *sentinels) askAll() {
	var (
		round    sync.WaitGroup
		all      = make([]answer, len(s.clients))
		failures = make([]error, len(s.clients))
	)
	for i, client := range s.clients {
		round.Go(func() { all[i], failures[i] = s.ask(client) })
	}
	round.Wait()
	var answers []answer
	var causes []string
	for i, err := range failures {
		if err == nil {
			answers = append(answers, all[i])
		} else {
			causes = append(causes, s.addrs[i]+": "+withoutArguments(err))
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(answers) == 0 { // a primary that is known stays in use
		s.failure = fmt.Errorf("no Sentinel names the primary: %s", strings.Join(causes, "; "))
		return
	}
	s.follow(answers)
}

// follow takes the answer with the highest epoch. The caller holds s.mu.
func (s *sentinels) follow(answers []answer) {
	newest, current := answers[0], s.primary
	for _, a := range answers {
		if a.epoch > newest.epoch || a.epoch == newest.epoch && current != nil && a.addr == current.addr {
			newest = a
		}
	}
	switch {
	case current == nil:
	case newest.epoch < current.epoch && 2*len(answers) <= len(s.clients):
		return // a few are out of date; if most say so, they were set up anew
	case newest.addr == current.addr:
		current.epoch = newest.epoch
		return
	default:
		current.end()
	}
	s.primary = &primary{answer: newest}
	s.primary.term, s.primary.end = context.WithCancel(context.Background())
}

// ask needs two commands, since during a failover SENTINEL MASTER gives the new epoch with the old address.
func (s *sentinels) ask(client *redis.SentinelClient) (answer, error) {
	ctx, cancel := context.WithTimeout(s.life, askTimeout)
	defer cancel()
	facts, err := client.Master(ctx, s.primaryName).Result()
	if err != nil {
		return answer{}, err
	}
	addr, err := client.GetMasterAddrByName(ctx, s.primaryName).Result()
	if err != nil {
		return answer{}, err
	}
	epoch, err := strconv.ParseInt(facts["config-epoch"], 10, 64)
	if err != nil || len(addr) != 2 {
		return answer{}, errors.New("its answer is not a Sentinel's")
	}
	return answer{net.JoinHostPort(addr[0], addr[1]), epoch}, nil
}

func (s *sentinels) close() {
	s.start.Do(func() {}) // no watch starts from now on
	s.stop()
	for _, client := range s.clients {
		_ = client.Close() // fails only when closed already
	}
	s.watching.Wait()
}
