package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/shortcode"
)

// missLimit slows the guessing of codes. A look-up starts only if the caller could afford it to fail
// along with all of its others that are undecided, so guessing in parallel gains nothing. One that
// cannot start yet waits for those, so a caller whose codes are right is not refused for being busy.
type missLimit struct{ *allowances }

// lookUp is inSpace for the routes whose answer tells whether a code exists.
func (s *service) lookUp(ctx *fasthttp.RequestCtx, prefix string, use spaceUser) error {
	return s.awaitStore(ctx, func(wait context.Context) error {
		find := func() error { return s.inSpace(wait, ctx, prefix, use) }
		if s.misses == nil {
			return find()
		}
		return s.misses.guard(wait, callerOf(ctx), find)
	})
}

func (m *missLimit) guard(wait context.Context, who caller, find func() error) (err error) {
	a := m.join(who)
	defer m.leave(who, a)
	if err := m.awaitTurn(wait, a); err != nil {
		return err
	}
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if a.undecided--; isMiss(err) {
			a.Reserve()
		}
	}()
	return find()
}

func isMiss(err error) bool {
	misses := []error{shortcode.ErrUnknownCode, shortcode.ErrExpired, shortcode.ErrRevoked, shortcode.ErrInvalid, shortcode.ErrUnknownSpace}
	return slices.ContainsFunc(misses, func(miss error) bool { return errors.Is(err, miss) })
}

func (m *missLimit) join(who caller) *allowance {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.of(who)
	if a.users++; a.turn == nil {
		a.turn = make(chan struct{}, 1)
	}
	return a
}

func (m *missLimit) leave(who caller, a *allowance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a.wakeOne()
	if a.users--; a.users == 0 && a.Tokens() >= float64(m.burst) {
		delete(m.byCaller, who)
	}
}

// awaitTurn counts as a wait for the store, which is what the look-ups ahead of it are waiting for.
func (m *missLimit) awaitTurn(wait context.Context, a *allowance) error {
	var timeout <-chan time.Time
	for {
		if started, err := m.start(a); started || err != nil {
			return err
		}
		if timeout == nil {
			timeout = time.After(lookUpQueueTimeout)
		}
		select {
		case <-a.turn:
		case <-wait.Done():
			return errTooManyWaiting
		case <-timeout:
			return errTooManyWaiting
		}
	}
}

func (m *missLimit) start(a *allowance) (started bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	left := int(a.Tokens())
	switch {
	case left < 1:
		return false, a.refusal(codeTooManyMisses, "too many code look-ups by this token or address have failed; wait, and check the code")
	case left <= a.undecided:
		return false, nil
	}
	if a.undecided++; left > a.undecided {
		a.wakeOne()
	}
	return true, nil
}

func (a *allowance) wakeOne() {
	select {
	case a.turn <- struct{}{}:
	default:
	}
}
