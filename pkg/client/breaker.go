package client

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// maxRest is the longest time until a probe, even after a longer Retry-After: the node may recover early.
	maxRest = 30 * time.Second
)

// health is what a client knows of a node.
type health struct {
	failure error     // nil while the node is in use
	probeAt time.Time // when its rest ends
	readyAt time.Time // when it may be expected to serve; after probeAt if it asked for over maxRest
}

// breaker is a circuit breaker: it takes a failed node out of use for a time, called its rest. When
// every node rests, a call waits for the first rest to end, which is its backoff between attempts.
type breaker struct {
	mu      sync.Mutex
	state   health
	backoff time.Duration // the last one; only a served request resets it
	probing bool
}

func (b *breaker) health() health {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

func (b *breaker) served() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state, b.backoff = health{}, 0
}

func (b *breaker) failed(failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if !now.Before(b.state.probeAt) { // requests that fail together count once
		b.backoff = min(max(2*b.backoff, firstBackoff), maxBackoff)
	}
	var asked time.Duration
	if answer, ok := errors.AsType[*Error](failure); ok {
		asked = answer.RetryAfter
	}
	// The jitter comes on top of Retry-After, or all clients would return in the same instant.
	jitter := rand.N(b.backoff / 2)
	readyAt := now.Add(max(asked, b.backoff/2)).Add(jitter)
	b.state.failure = failure
	if readyAt.After(b.state.readyAt) || !now.Before(b.state.probeAt) {
		b.state.readyAt = readyAt
		b.state.probeAt = now.Add(min(max(asked, b.backoff/2), maxRest) + jitter)
	}
}

// startProbe reports whether the node is due a probe, which the caller must then end.
func (b *breaker) startProbe() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.probing || b.state.failure == nil || time.Now().Before(b.state.probeAt) {
		return false
	}
	b.probing = true
	return true
}

func (b *breaker) endProbe() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probing = false
}

// probed records a probe's outcome. Success puts the node back in use but keeps its backoff, since
// a node that is ready may still fail the next request.
func (b *breaker) probed(failure error) {
	if failure != nil {
		b.failed(failure)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state = health{}
}
