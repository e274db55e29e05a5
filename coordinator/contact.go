package coordinator

import (
	"errors"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
)

const (
	firstRetry     = 50 * time.Millisecond
	longestRetry   = time.Second
	outageReminder = time.Minute
)

// contact is how the node stands with its store.
type contact struct {
	startedAt time.Duration // by Clock.Elapsed, as is loggedAt
	// Heartbeats are numbered from 1. awaited is the one that stalled requests wait for, or 0.
	begun, finished, awaited int64
	// roundDueAt is when the next round is due. The watch checks in more often than that.
	roundDueAt time.Duration

	connected bool
	errors    int64
	lastError error
	retry     time.Duration // the pause after the last failure; 0 after a success
	loggedAt  time.Duration

	loggedState Code
}

// stateReady stands for "no refusal" in contact.loggedState.
const stateReady Code = "ready"

// finishHeartbeat takes a heartbeat's result, and returns what heartbeat does.
func (n *Node) finishHeartbeat(err error) (pause time.Duration, goOn bool) {
	var halted bool
	n.locked(func() {
		n.fillActive()
		pause = n.noteContact(err)
		n.contact.finished = n.contact.begun
		if err != nil {
			n.contact.roundDueAt = 0
		}
		halted = n.halted != nil
		goOn = !halted || n.halted.Code == CodeClusterLost && n.isWatched()
	})
	if !halted {
		n.logState(n.refusal())
	}
	return pause, goOn
}

// noteContact logs an outage when it starts, once a minute, and when it ends. It needs n.mu.
func (n *Node) noteContact(err error) (pause time.Duration) {
	c := &n.contact
	if errors.Is(err, ErrIncompatible) {
		n.halt(unavailable(CodeNoWorker, "%v", err))
		n.failed <- err
	}
	c.connected = err == nil || errors.Is(err, ErrConflict) || errors.Is(err, errBehind) || n.halted != nil
	if c.connected {
		if c.retry > 0 {
			n.log.Info().Str("store", n.store.Address()).Msg("the store answers again")
		}
		c.retry = 0
		if n.halted != nil {
			return min(longestRetry, n.config.Heartbeat)
		} else if err != nil {
			return min(firstRetry, n.config.Heartbeat)
		}
		return n.config.Heartbeat
	}

	c.errors++
	c.lastError = err
	if now := n.clock.Elapsed(); c.retry == 0 || now-c.loggedAt >= outageReminder {
		c.loggedAt = now
		event := n.log.Warn().Err(err).Str("store", n.store.Address())
		if active := n.holdings(stateActive); len(active) > 0 {
			event = event.Str("leaseEnds", formatTime(active[0].ceilingMs))
		}
		event.Msg("cannot reach or use the store, and will keep trying; check its address, its password and that it is running")
	}
	c.retry = min(max(2*c.retry, firstRetry), longestRetry, n.config.Heartbeat)
	return c.retry
}

// logState logs when the node starts or stops being able to issue.
func (n *Node) logState(refusal *UnavailableError) {
	n.mu.Lock()
	defer n.mu.Unlock()
	state := stateReady
	if refusal != nil {
		state = refusal.Code
	}
	if state == n.contact.loggedState {
		return
	}
	n.contact.loggedState = state
	switch {
	case refusal == nil:
		n.log.Info().Ints64("workers", workersOf(n.holdings(stateActive))).
			Ints64("spares", workersOf(n.readySpares())).Msg("ready")
	case state == CodeClockRollback, state == CodeStoreFenced, state == CodeStoreUnavailable && !n.contact.connected:
		// Already logged, so not logged again.
	case state == CodeStarting:
	default:
		n.log.Error().Str("code", string(state)).AnErr(remedy.LogKey, refusal.remedy).Msg(refusal.Message)
	}
}
