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
func (c *Client) do(ctx context.Context, r request) (failure error) {
	if c.invalid != nil {
		return c.invalid
	}
	inDoubt := false
	defer func() {
		if failure != nil && inDoubt {
			failure = fmt.Errorf("%w: %w", ErrUnknownOutcome, failure)
		}
	}()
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

		err := c.watchedAttempt(ctx, n, r)
		if err == nil {
			n.served()
			n.record(nil)
			return nil
		}
		answer, answered := errors.AsType[*Error](err)
		final := answered && answer.final()
		inDoubt = inDoubt || r.leavesTrace && !final && !hadNoEffect(err)
		interruption := c.interruption(ctx)
		// A request that cannot be repeated has had the caller's whole deadline, so that counts as its timeout.
		if interruption == nil || !r.repeatable && errors.Is(interruption, context.DeadlineExceeded) {
			n.record(err)
			if !final || answer.Code == "" { // a node that rejects a bad request is healthy
				n.failed(err)
			}
		}
		switch {
		case interruption != nil:
			return interruption
		case final && answer.Code == errcode.RequestInFlight && attemptsLeft > 1 && answer.RetryAfter <= min(waitLeft, timeLeft(ctx)):
			// The first request with this key, perhaps an earlier attempt, is about to store its answer.
			waitLeft -= answer.RetryAfter
			if err := c.pause(ctx, answer.RetryAfter); err != nil {
				return err
			}
		case final || inDoubt && !r.repeatable:
			return err
		}
	}
	return c.unavailable()
}

// choose returns the first node that is in use, and has those before it probed when they are due.
// If all are resting, it returns the one that can be asked soonest, and how long that is.
//
// A node that failed a client that shares its endpoint is passed over too, unless the call would
// then wait: that may have been due to a store which this call does not need.
func (c *Client) choose() (soonest *node, wait time.Duration) {
	var lastResort *node
	for i, n := range c.nodes {
		switch c.tripped(n) {
		case nil:
			for _, passed := range c.nodes[:i] {
				c.probe(passed)
			}
			return n, 0
		case &n.breaker:
			// A rest that ended longer ago counts as sooner, so that failing nodes take turns.
			state := n.health()
			until := time.Until(state.probeAt)
			if until > 0 {
				until = time.Until(state.readyAt)
			}
			if soonest == nil || until < wait {
				soonest, wait = n, until
			}
		default:
			lastResort = cmp.Or(lastResort, n)
			c.probe(n)
		}
	}
	if lastResort != nil && (soonest == nil || wait > 0) {
		return lastResort, 0
	}
	return soonest, max(wait, 0)
}

// tripped returns the breaker that keeps this client from a node, its own first, or nil.
func (c *Client) tripped(n *node) *breaker {
	for _, b := range []*breaker{&n.breaker, &n.reach, &n.stores} {
		if b.health().failure != nil && (b != &n.stores || c.derived) {
			return b
		}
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
		return answer.Status == http.StatusRequestTimeout ||
			answer.Status == http.StatusServiceUnavailable && answer.Code != "" && answer.Code != errcode.StoreUnavailable
	}
	network, ok := errors.AsType[*net.OpError](failure)
	return ok && network.Op == "dial"
}
