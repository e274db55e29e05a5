package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// stallAfter is how long an attempt may go unanswered before its node is compared with the others.
	stallAfter = 200 * time.Millisecond
	// stallMargin is how much longer than another node it may then take to say that it is ready.
	stallMargin = 300 * time.Millisecond
)

var errStalled = errors.New("it has stalled, while another node answers")

// askReady asks whether a node can serve this client: IDs, or for a derived one what needs a store.
func (c *Client) askReady(ctx context.Context, n *node) error {
	target := "/readyz"
	if c.derived {
		target += "?stores"
	}
	return c.attempt(ctx, n, get(target, maxSmallAnswerBytes, checkReady), c.config.AttemptTimeout)
}

func checkReady(a answer) error {
	if string(a.body) != "ready\n" {
		return errors.New(`/readyz did not say "ready"`)
	}
	return nil
}

// probe asks a node that was passed over whether it is ready, if its rest has ended. It does so in
// the background, so that no call waits for a node that is still frozen.
func (c *Client) probe(n *node) {
	due := c.tripped(n)
	if due == nil || !due.startProbe() {
		return
	}
	c.spawn(func() {
		defer due.endProbe()
		err := c.askReady(c.life, n)
		n.record(err)
		if due != &n.reach {
			due.probed(err)
		}
		if c.derived && err == nil {
			n.stores.probed(nil)
		}
	})
}

// watchedAttempt is attempt with an eye on the other nodes. A long wait can be a node's proper work,
// so it goes on unless the node proves to have stalled. Later calls then go elsewhere, and so does
// this one if it may be repeated.
func (c *Client) watchedAttempt(ctx context.Context, n *node, r request) error {
	timeout := c.config.AttemptTimeout
	if !c.hasStandby(n) {
		return c.attempt(ctx, n, r, timeout)
	}
	if r.repeatable {
		timeout = min(timeout, timeLeft(ctx)/2) // so that a short deadline leaves time for another node
	}
	watched, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	defer time.AfterFunc(stallAfter, func() {
		c.spawn(func() {
			for !c.hasStalled(n) {
				if c.pause(watched, stallAfter) != nil {
					return
				}
			}
			if r.repeatable {
				abandon(errStalled)
			}
		})
	}).Stop()
	err := c.attempt(watched, n, r, timeout)
	if err != nil && errors.Is(context.Cause(watched), errStalled) {
		return fmt.Errorf("%s: %w", n.origin, errStalled)
	}
	return err
}

// stallCheck lets all the attempts that wait for a node share one comparison, and its verdict for stallAfter.
type stallCheck struct {
	mu      sync.Mutex
	at      time.Time
	stalled bool
}

func (c *Client) hasStalled(n *node) bool {
	check, shared := &n.stallChecks.ids, &n.reach
	if c.derived {
		check, shared = &n.stallChecks.stores, &n.stores
	}
	check.mu.Lock()
	defer check.mu.Unlock()
	if time.Since(check.at) >= stallAfter {
		if check.stalled, check.at = c.lagsBehind(n), time.Now(); check.stalled {
			shared.failed(fmt.Errorf("%s: %w", n.origin, errStalled))
		}
	}
	return check.stalled
}

// lagsBehind asks every node whether it is ready, and reports whether another is and the suspect is
// not. So a slow network, or a store that is down for all, moves no call.
func (c *Client) lagsBehind(suspect *node) bool {
	ctx, cancel := context.WithTimeout(c.life, c.config.AttemptTimeout)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	began, ready := time.Now(), make(chan *node, len(c.nodes))
	for _, n := range c.nodes {
		asking.Go(func() {
			if c.askReady(ctx, n) != nil {
				n = nil
			}
			ready <- n
		})
	}
	var giveUp <-chan time.Time // set once another node is ready
	for range c.nodes {
		select {
		case n := <-ready:
			if n == suspect {
				return false
			} else if n != nil && giveUp == nil {
				giveUp = time.After(time.Since(began) + stallMargin)
			}
		case <-giveUp:
			return true
		}
	}
	return giveUp != nil
}
