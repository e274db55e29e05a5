package coordinator

import (
	"cmp"
	"slices"
	"time"
)

// outcomeWaited is the Outcome of a rollback within RollbackWait. The others are the policies' names.
const outcomeWaited = "waited"

// Rollback describes one time that the clock was found behind the node's own past.
type Rollback struct {
	At     time.Time // by the clock after it rolled back
	Behind time.Duration
	// Outcome is what the node did: "waited", "spare", "continue" or "reject".
	Outcome string
}

type rollbacks struct {
	count int64
	last  Rollback
	// latestMs is the past that the last rollback fell behind. Stalls on the same one are one rollback.
	latestMs int64
}

// The methods below need n.mu.

// meetRollback applies the policy to a clock that is behind.
func (n *Node) meetRollback() (time.Duration, error) {
	nowMs, latestMs := n.generator.Times()
	behind := duration(latestMs - nowMs)
	switch {
	case behind <= 0:
		return 0, nil
	case behind <= n.config.RollbackWait:
		n.noteRollback(nowMs, latestMs, outcomeWaited)
		return behind, nil
	case n.config.OnRollback == PolicyContinue:
		n.noteRollback(nowMs, latestMs, string(PolicyContinue))
		n.generator.Borrow()
		return 0, nil
	case n.switchToSpares(nowMs):
		n.noteRollback(nowMs, latestMs, string(PolicySpare))
		return 0, nil
	}

	refusal := unavailable(CodeClockRollback, "the clock is %s behind this node's past; correct it, or wait until %s",
		behind, formatTime(latestMs))
	refusal.RetryAfter = behind
	if n.needsSpareNow() {
		refusal.RetryAfter = min(behind, n.config.Heartbeat) // one may be claimed by then
		if wait, _ := n.awaitHeartbeat(refusal); wait > 0 {
			n.noteRollback(nowMs, latestMs, string(PolicySpare))
			return wait, refusal
		}
	}
	n.noteRollback(nowMs, latestMs, string(PolicyReject))
	return 0, refusal
}

// needsSpareNow reports whether a rollback is holding the node up that a spare would end.
func (n *Node) needsSpareNow() bool {
	nowMs, latestMs := n.generator.Times()
	return n.maySwitch(nowMs) && duration(latestMs-nowMs) > n.config.RollbackWait
}

// maySwitch is false before the epoch, where no worker can serve.
func (n *Node) maySwitch(nowMs int64) bool {
	return n.config.OnRollback == PolicySpare && nowMs >= n.config.Layout.Epoch().UnixMilli()
}

// switchToSpares replaces the active workers with spares whose past is not ahead of the clock.
func (n *Node) switchToSpares(nowMs int64) bool {
	spares := slices.DeleteFunc(n.holdings(stateSpare), func(h *holding) bool { return !n.usable(h, nowMs) })
	if len(spares) == 0 || !n.maySwitch(nowMs) {
		return false
	}
	for _, h := range n.holdings(stateActive) {
		n.retire(h)
	}
	n.generator.Rewind()
	slices.SortStableFunc(spares, func(a, b *holding) int { return cmp.Compare(a.floorMs(), b.floorMs()) })
	for _, h := range spares[:min(len(spares), n.config.Workers)] {
		n.activate(h)
	}
	n.wake()
	return true
}

// noteRollback counts and logs a rollback once. A later change of its outcome gets a line too.
func (n *Node) noteRollback(nowMs, latestMs int64, outcome string) {
	r := &n.rollbacks
	if r.count > 0 && latestMs == r.latestMs && nowMs >= r.last.At.UnixMilli() {
		if outcome != outcomeWaited && outcome != r.last.Outcome {
			r.last.Outcome = outcome
			n.log.Warn().Str("outcome", outcome).Msg("the outcome of the last rollback has changed")
		}
		return
	}
	r.count++
	r.latestMs = latestMs
	r.last = Rollback{At: time.UnixMilli(nowMs).UTC(), Behind: duration(latestMs - nowMs), Outcome: outcome}
	n.log.Warn().Stringer("behind", r.last.Behind).Str("outcome", outcome).
		Ints64("workers", workersOf(n.holdings(stateActive))).Msg("clock rollback")
}
