package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
)

// do carries a request out on the first node that will serve it, within the config's bounds.
func (c *Client) do(ctx context.Context, r request) error {
	if c.invalid != nil {
		return c.invalid
	}
	waitLeft := c.config.MaxWait
	for attemptsLeft := c.config.MaxAttempts; attemptsLeft > 0; attemptsLeft-- {
		if err := c.interruption(ctx); err != nil {
			return err
		}
		n, wait := c.choose()
		if wait > min(waitLeft, timeLeft(ctx)) {
			break
		}
		waitLeft -= wait
		if err := c.pause(ctx, wait); err != nil {
			return err
		}

		timeout := c.config.AttemptTimeout
		if r.repeatable && c.hasStandby(n) {
			// Keep half of the time for another node. Otherwise a frozen node would use up each short
			// deadline, and never be marked as failed.
			timeout = min(timeout, timeLeft(ctx)/2)
		}
		err := c.attempt(ctx, n, r, timeout)
		if err == nil {
			n.served()
			n.recordReach(nil)
			return nil
		}
		answer, answered := errors.AsType[*Error](err)
		final := answered && answer.final()
		inDoubt := !r.repeatable && !final && !hadNoEffect(err)
		if err := c.interruption(ctx); err != nil {
			if inDoubt {
				return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
			}
			return err
		}
		n.recordReach(err)
		if !final || answer.Code == "" { // a node that rejects a bad request is healthy
			n.failed(err)
		}
		switch {
		case inDoubt:
			return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
		case final && answer.Code == errcode.RequestInFlight && attemptsLeft > 1 && answer.RetryAfter <= min(waitLeft, timeLeft(ctx)):
			// The first request with this key, perhaps an earlier attempt, is about to store its answer.
			waitLeft -= answer.RetryAfter
			if err := c.pause(ctx, answer.RetryAfter); err != nil {
				return err
			}
		case final:
			return err
		}
	}
	return c.unavailable()
}

// choose returns the first node that is in use, and has those before it probed when they are due.
// If all are resting, it returns the one that can be asked soonest, and how long that is.
//
// A node that did not answer a client that shares its endpoint is passed over too, unless the
// call would then wait: that timeout may have been due to a slow store, which this call may not need.
func (c *Client) choose() (soonest *node, wait time.Duration) {
	var lastResort *node
	for i, n := range c.nodes {
		state := n.health()
		if state.failure == nil && n.reach.health().failure != nil {
			lastResort = cmp.Or(lastResort, n)
			continue
		}
		if state.failure == nil {
			for _, passed := range c.nodes[:i] {
				c.probe(passed)
			}
			return n, 0
		}
		// A rest that ended longer ago counts as sooner, so that failing nodes take turns.
		until := time.Until(state.probeAt)
		if until > 0 {
			until = time.Until(state.readyAt)
		}
		if soonest == nil || until < wait {
			soonest, wait = n, until
		}
	}
	if lastResort != nil && (soonest == nil || wait > 0) {
		return lastResort, 0
	}
	return soonest, max(wait, 0)
}

// probe asks a node that was passed over whether it is ready, if its rest has ended. It does so in
// the background, so that no call waits for a node that is still frozen.
func (c *Client) probe(n *node) {
	resting, due := n.health().failure != nil, &n.reach
	if resting {
		due = &n.breaker
	}
	if due.startProbe() {
		c.spawn(func() {
			defer due.endProbe()
			err := c.attempt(c.life, n, get("/readyz", maxSmallAnswerBytes, checkReady), c.config.AttemptTimeout)
			n.recordReach(err)
			if resting {
				n.probed(err)
			}
		})
	}
}

func checkReady(a answer) error {
	if string(a.body) != "ready\n" {
		return errors.New(`/readyz did not say "ready"`)
	}
	return nil
}

// hasStandby reports whether some other node could be asked at once.
func (c *Client) hasStandby(chosen *node) bool {
	for _, n := range c.nodes {
		if n != chosen && !time.Now().Before(n.health().probeAt) {
			return true
		}
	}
	return false
}

func (c *Client) pause(ctx context.Context, wait time.Duration) error {
	if wait == 0 {
		return nil
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	case <-c.life.Done():
	}
	return c.interruption(ctx)
}

func (c *Client) unavailable() error {
	err, separator := ErrUnavailable, ":"
	for _, n := range c.nodes {
		if failure := n.health().failure; failure != nil {
			err, separator = fmt.Errorf("%w%s %w", err, separator, failure), ";"
		}
	}
	return err
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(time.Until(deadline), 0)
	}
	return math.MaxInt64
}

// hadNoEffect reports whether a failure proves that the request was not carried out.
func hadNoEffect(failure error) bool {
	if answer, ok := errors.AsType[*Error](failure); ok {
		// A write that the store did not acknowledge may still land.
		return answer.Status == http.StatusServiceUnavailable && answer.Code != "" && answer.Code != errcode.StoreUnavailable
	}
	network, ok := errors.AsType[*net.OpError](failure)
	return ok && network.Op == "dial"
}
