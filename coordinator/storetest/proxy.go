package storetest

import (
	"context"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy forwards loopback TCP connections to one server, and breaks them on demand. It is safe for
// concurrent use.
type Proxy struct {
	listener net.Listener
	relays   sync.WaitGroup

	mu      sync.Mutex
	target  string
	fault   fault
	links   context.Context // ending it closes the connections made so far
	dropAll context.CancelFunc
}

type fault int

const (
	healthy fault = iota
	cut
	blackhole
	noReplies
)

// StartProxy listens on a free loopback port and forwards to target, a "host:port".
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target}
	p.links, p.dropAll = context.WithCancel(context.Background())
	p.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.relay(client) })
		}
	})
	return p, nil
}

// Addr is the "host:port" for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL returns a database's URL with the proxy's address in place of the server's.
func (p *Proxy) URL(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	parsed.Host = p.Addr()
	return parsed.String(), nil
}

// Cut closes every connection, and each new one until Heal.
func (p *Proxy) Cut() { p.set(cut) }

// Blackhole discards what either side sends, until Heal.
func (p *Proxy) Blackhole() { p.set(blackhole) }

// DropReplies delivers what clients send and discards what the server sends, until Heal.
func (p *Proxy) DropReplies() { p.set(noReplies) }

// Heal ends the fault. If there was one, it closes the open connections, which may have lost bytes.
func (p *Proxy) Heal() { p.set(healthy) }

// Retarget closes the open connections and forwards new ones to another "host:port", as moving a
// virtual address does. A fault stays in force.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	p.dropLinks()
}

// Close stops the proxy and closes its connections.
func (p *Proxy) Close() {
	_ = p.listener.Close() // fails only when closed already
	p.Cut()
	p.relays.Wait()
}

func (p *Proxy) set(next fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next == cut || (next == healthy && p.fault != healthy) {
		p.dropLinks()
	}
	p.fault = next
}

// dropLinks closes the connections made so far. The caller holds p.mu.
func (p *Proxy) dropLinks() {
	p.dropAll()
	p.links, p.dropAll = context.WithCancel(context.Background())
}

func (p *Proxy) state() (links context.Context, current fault, target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links, p.fault, p.target
}

func (p *Proxy) relay(client net.Conn) {
	defer func() { _ = client.Close() }()
	links, current, target := p.state()
	if current == cut {
		return
	}
	link, hangUp := context.WithCancel(links)
	defer hangUp()
	server, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(link, "tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()

	var openSides atomic.Int32
	openSides.Store(2)
	pump := func(to, from net.Conn, isReply bool) {
		delivers := func() bool {
			_, current, _ := p.state()
			return link.Err() == nil && (current == healthy || (current == noReplies && !isReply))
		}
		buf := make([]byte, 32<<10)
		for {
			n, err := from.Read(buf)
			if n > 0 && delivers() {
				_, err = to.Write(buf[:n])
			}
			if err != nil {
				break
			}
		}
		// A fault hides the end of a stream as it hides its bytes.
		if openSides.Add(-1) == 0 || delivers() {
			hangUp()
		}
	}
	p.relays.Go(func() { pump(server, client, false) })
	p.relays.Go(func() { pump(client, server, true) })
	<-link.Done()
}
