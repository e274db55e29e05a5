// Package client fetches IDs, counters' values and short codes from firn nodes over HTTP, and
// claims idempotency keys.
//
// A [Client] asks the first of its nodes that is not failing, and moves down the list when one
// fails. With [Config.PrefetchMaxAge] it fetches ahead, and [Client.Next] answers from memory.
// With [Config.LeaseAs] it leases a worker, and issues IDs by itself.
// [Client.Counter], [Client.Numbers], [Client.Codes] and [Client.Once] reach the other services over
// the same connections.
// No failure can repeat an ID: an answer is used whole and once, or not at all.
//
// A call passes through the file of its route, retry.go, probe.go and request.go. The package
// needs only the standard library and packages snowflake and errcode.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	defaultAttemptTimeout = snowflake.MaxWait + time.Second // outlasts a node's own longest wait
	defaultMaxWait        = 5 * time.Second
	defaultExtraAttempts  = 3
	idleConnsPerNode      = 64
	idleConnTimeout       = 90 * time.Second // a node closes its end after two minutes
	maxHeaderBytes        = 64 << 10
)

// Config sets up a Client. Only URLs is required; zero means the default.
type Config struct {
	// URLs lists nodes of one cluster, most preferred first. Each is host:port or an http(s) URL,
	// which may have a path prefix, and user:password for basic authentication.
	URLs []string
	// Token, if set, goes to every node as "Authorization: Bearer". No error shows it.
	Token string
	// AttemptTimeout bounds one request to one node, from dialling to the last byte. Default 6 s.
	AttemptTimeout time.Duration
	// MaxAttempts bounds the requests for one batch. Default: the number of URLs, plus 3.
	MaxAttempts int
	// MaxWait bounds the sum of the pauses between those attempts. Default 5 s.
	MaxWait time.Duration
	// PrefetchMaxAge, if set, makes Next serve IDs that were fetched ahead. They are dropped this
	// long after they were asked for, so it should be many round trips, such as a second.
	PrefetchMaxAge time.Duration
	// LeaseAs, if set, makes Next and Fill issue IDs in this process, on a worker that is leased under
	// this name at the first call and given back by Close. Operators see the name in the list of workers.
	LeaseAs string
	// Transport replaces the client's own, as for TLS settings. Close leaves it open.
	Transport http.RoundTripper
}

func (c Config) validate() error {
	switch {
	case len(c.URLs) == 0:
		return errors.New("no URLs: give at least one node")
	case strings.Contains(c.Token, " ") || !isPrintableASCII(c.Token):
		return errors.New("the Token has a space, a newline or another character that is not printable ASCII")
	case c.AttemptTimeout < 0:
		return fmt.Errorf("AttemptTimeout %s: want 0 or more", c.AttemptTimeout)
	case c.MaxAttempts < 0:
		return fmt.Errorf("MaxAttempts %d: want 0 or more", c.MaxAttempts)
	case c.MaxWait < 0:
		return fmt.Errorf("MaxWait %s: want 0 or more", c.MaxWait)
	case c.PrefetchMaxAge != 0 && c.PrefetchMaxAge < time.Millisecond:
		return fmt.Errorf("PrefetchMaxAge %s: want 1ms or more, or 0 for no prefetch", c.PrefetchMaxAge)
	case c.PrefetchMaxAge != 0 && c.LeaseAs != "":
		return errors.New("a client with LeaseAs fetches no IDs: leave PrefetchMaxAge out")
	}
	return nil
}

// Client is safe for concurrent use. Make one for a process, and close it at the end.
type Client struct {
	config       Config
	nodes        []*node
	ownTransport *http.Transport // nil if the caller gave one
	prefetcher   *prefetcher     // nil without prefetch
	keeper       *leaseKeeper    // nil without LeaseAs
	*lifetime

	// Set only by derive.
	derived bool
	invalid error // if not nil, every call fails with it
}

// lifetime ties calls and background work to Close.
type lifetime struct {
	life context.Context // ends at Close

	mu         sync.Mutex // keeps work from starting once Close waits for it
	end        context.CancelFunc
	background sync.WaitGroup
}

// New checks the config. It sends nothing before the first call.
func New(config Config) (*Client, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	c := &Client{lifetime: new(lifetime)}
	for i, text := range config.URLs {
		n, err := parseNode(text)
		if err == nil && n.user != nil && config.Token != "" {
			err = errors.New("a request has one Authorization header: want a Token or a user in the URL, not both")
		}
		if err != nil {
			return nil, fmt.Errorf("%w (URL %d of %d)", err, i+1, len(config.URLs))
		}
		c.nodes = append(c.nodes, n)
	}
	config.AttemptTimeout = cmp.Or(config.AttemptTimeout, defaultAttemptTimeout)
	config.MaxAttempts = cmp.Or(config.MaxAttempts, len(c.nodes)+defaultExtraAttempts)
	config.MaxWait = cmp.Or(config.MaxWait, defaultMaxWait)
	if config.Transport == nil {
		c.ownTransport = &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			MaxIdleConnsPerHost:    idleConnsPerNode,
			IdleConnTimeout:        idleConnTimeout,
			TLSHandshakeTimeout:    config.AttemptTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
			DisableCompression:     true,
			DialContext:            (&net.Dialer{Timeout: config.AttemptTimeout}).DialContext,
		}
		config.Transport = c.ownTransport
	}
	c.config = config
	c.life, c.end = context.WithCancel(context.Background())
	if config.PrefetchMaxAge > 0 {
		c.prefetcher = newPrefetcher(c)
	} else if config.LeaseAs != "" {
		c.keeper = newLeaseKeeper(c)
	}
	return c, nil
}

// derive returns the client behind a Counter, CodeSpace or Once. It shares c's connections, lifetime
// and record of which nodes do not answer or have lost their store. It has its own breakers, because a node that cannot serve
// one tag may well serve IDs and other tags. It needs no Close, and c keeps no reference to it.
func (c *Client) derive(invalid error) *Client {
	d := &Client{config: c.config, lifetime: c.lifetime, derived: true, invalid: invalid}
	for _, n := range c.nodes {
		d.nodes = append(d.nodes, &node{endpoint: n.endpoint})
	}
	return d
}

// required returns an error if the name of a tag, space or scope is empty.
func required(name, complaint string) error {
	if name == "" {
		return errors.New(complaint)
	}
	return nil
}

// Close drops prefetched IDs, gives a leased worker back, and ends background work and connections. Calls in flight and later
// ones fail with [ErrClosed], also those of its counters, code spaces and scopes. It may be called
// more than once, and its error is always nil.
func (c *Client) Close() error {
	if c.derived {
		return nil
	}
	if c.keeper != nil {
		c.keeper.release()
	}
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.background.Wait()
	if c.prefetcher != nil {
		c.prefetcher.drop()
	}
	if c.ownTransport != nil {
		c.ownTransport.CloseIdleConnections()
	}
	return nil
}

// spawn starts work for Close to wait for, unless the client is closed.
func (c *Client) spawn(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() == nil {
		c.background.Go(work)
	}
}

// interruption returns ErrClosed or the context's error if a call must stop, and otherwise nil.
func (c *Client) interruption(ctx context.Context) error {
	if c.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}
