package server

import (
	"errors"
	"net"
	"runtime"
	"sync/atomic"
	"time"
)

// gate bounds one kind of work that can be shed, and never makes it wait. While the node or the
// store behind the gate is not keeping up, only a trickle gets in, which shows when it has recovered.
type gate struct {
	slots chan struct{}
	lag   *lagMeter // nil for work that is not shed when the node lags

	stalledAt atomic.Pointer[time.Time] // when a call last timed out, if none has succeeded since
}

func newGate(limit int, lag *lagMeter) *gate {
	return &gate{slots: make(chan struct{}, limit), lag: lag}
}

func (g *gate) enter() bool {
	if len(g.slots) >= trickle && g.narrowed() {
		return false
	}
	select {
	case g.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g *gate) leave() { <-g.slots }

func (g *gate) narrowed() bool {
	at := g.stalledAt.Load()
	return at != nil && time.Since(*at) < stallMemory || g.lag != nil && g.lag.behind()
}

// observe takes the outcome of a call that waited for the store.
func (g *gate) observe(err error) {
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		g.stalledAt.Store(new(time.Now()))
	} else if err == nil {
		g.stalledAt.Store(nil)
	}
}

// lagMeter tells whether the node has more work than CPU, by how long a goroutine waits for its turn.
type lagMeter struct{ lateInARow atomic.Int64 }

// sample is for a goroutine that was due to run at the given time.
func (m *lagMeter) sample(due time.Time) {
	runtime.Gosched() // a timer puts its goroutine at the head of the queue, which would hide the queue
	m.note(time.Since(due))
}

func (m *lagMeter) note(lag time.Duration) {
	if lag > maxLag {
		m.lateInARow.Add(1)
	} else {
		m.lateInARow.Store(0)
	}
}

// behind ignores a single pause.
func (m *lagMeter) behind() bool { return m.lateInARow.Load() > 1 }
