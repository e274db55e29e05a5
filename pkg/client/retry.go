package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"
)

// do carries a request out on the first node that will serve it, within the config's bounds.
func (c *Client) do(ctx context.Context, r request) error {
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
			// Else a frozen node would use up every short deadline, and never be found out.
			timeout = min(timeout, timeLeft(ctx)/2)
		}
		err := c.attempt(ctx, n, r, timeout)
		if err == nil {
			n.served()
			return nil
		}
		refusal, refused := errors.AsType[*Error](err)
		final := refused && refusal.final()
		inDoubt := !r.repeatable && !final && !hadNoEffect(err)
		if err := c.interruption(ctx); err != nil {
			if inDoubt {
				return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
			}
			return err
		}
		if !final || refusal.Code == "" { // a node that finds fault with a request is in good health
			n.failed(err)
		}
		switch {
		case inDoubt:
			return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
		case final && refusal.Code == codeInFlight && attemptsLeft > 1 && refusal.RetryAfter <= min(waitLeft, timeLeft(ctx)):
			// The first request with this key, perhaps an earlier attempt, is about to leave its answer.
			waitLeft -= refusal.RetryAfter
			if err := c.pause(ctx, refusal.RetryAfter); err != nil {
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
func (c *Client) choose() (soonest *node, wait time.Duration) {
	for i, n := range c.nodes {
		state := n.health()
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
	return soonest, max(wait, 0)
}

// probe works in the background, so that no call pays for a node that is still frozen.
func (c *Client) probe(n *node) {
	if n.startProbe() {
		c.spawn(func() {
			n.endProbe(c.attempt(c.life, n, get("/readyz", maxSmallAnswerBytes, checkReady), c.config.AttemptTimeout))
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
	if refusal, ok := errors.AsType[*Error](failure); ok {
		// A write that the store did not acknowledge may still land.
		return refusal.Status == http.StatusServiceUnavailable && refusal.Code != "" && refusal.Code != "store_unavailable"
	}
	network, ok := errors.AsType[*net.OpError](failure)
	return ok && network.Op == "dial"
}
