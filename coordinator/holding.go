package coordinator

import (
	"cmp"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

type holdingState int

const (
	stateTaking    holdingState = iota // no swap is acknowledged yet, so nothing is granted
	stateSpare                         // reserved, and not in use
	stateActive                        // in use
	stateReleasing                     // never to be used, or journaled, again
)

// holding is a node's hold on one worker. Its window is [markMs, ceilingMs).
type holding struct {
	key     string
	worker  int64
	token   string
	version int64 // the latest one seen or acknowledged
	state   holdingState
	// serial and fromMs are those of the take.
	serial, fromMs int64
	// retired marks a spare that was active. It is released at the next heartbeat, and can serve
	// as a spare until then.
	retired bool
	doubts  int // heartbeats that have not found the take in the record

	// markMs starts at the floor and never falls. While the worker is active the generator
	// carries it on, up to grantedMs at most.
	markMs    int64
	grantedMs int64
	ceilingMs int64 // acknowledged by the store

	timestampMs     int64
	reservedUntilMs int64 // as last seen in the store, which a renewal must not lower
}

func (h *holding) floorMs() int64 { return max(h.markMs, h.timestampMs) }

func (h *holding) claim(untilMs int64) fence.Claim {
	return fence.Claim{Worker: h.worker, Token: h.token, Serial: h.serial, Version: h.version, FromMs: h.fromMs, UntilMs: untilMs}
}

// The methods below need n.mu.

func (n *Node) holdings(states ...holdingState) []*holding {
	var found []*holding
	for _, h := range n.held {
		if slices.Contains(states, h.state) {
			found = append(found, h)
		}
	}
	return found
}

// usable reports whether a spare could serve now, after no more than a short wait.
func (n *Node) usable(h *holding, nowMs int64) bool {
	return pastMs(h.timestampMs, h.markMs, n.graceMs()) <= nowMs+n.config.RollbackWait.Milliseconds()
}

// readySpares leaves out the spares that are on their way out.
func (n *Node) readySpares() []*holding {
	nowMs := n.clock.UnixMilli()
	return slices.DeleteFunc(n.holdings(stateSpare), func(h *holding) bool { return h.retired || !n.usable(h, nowMs) })
}

// fillActive brings the active workers to their number, as far as the spares allow. Those with the
// lowest floors stay spares, since they cover the deepest rollback.
func (n *Node) fillActive() {
	nowMs := n.clock.UnixMilli()
	active, spares := n.holdings(stateActive), n.holdings(stateSpare)
	for _, h := range active[min(len(active), n.config.Workers):] {
		n.retire(h)
	}
	if n.needsSpareNow() {
		return // switchToSpares must find them
	}
	slices.SortFunc(spares, func(a, b *holding) int {
		return cmp.Or(cmp.Compare(b.floorMs(), a.floorMs()), cmp.Compare(a.worker, b.worker))
	})
	count := len(active)
	for _, h := range spares {
		// The other policies would rather meet the rollback that such a worker shows than flee it.
		fit := n.usable(h, nowMs) || n.config.OnRollback != PolicySpare
		if count < n.config.Workers && fit && (!h.retired || count == 0) {
			n.activate(h)
			count++
		}
	}
}

// activate makes a worker active. The generator gets it at its next stall, from extendWindows.
func (n *Node) activate(h *holding) {
	h.state, h.retired = stateActive, false
	n.generator.Remind(pastMs(h.timestampMs, h.markMs, n.graceMs()))
	n.pool.stale = true
}

func (n *Node) retire(h *holding) {
	n.revoke(h)
	h.state, h.retired = stateSpare, true
}

// revoke takes a worker from the generator, and its exact mark with it.
func (n *Node) revoke(h *holding) {
	if markMs := n.generator.Revoke(h.worker); markMs > h.markMs {
		_, latestMs := n.generator.Times()
		h.markMs, h.timestampMs = markMs, max(h.timestampMs, min(latestMs, markMs))
	}
	h.grantedMs = 0
}

// drop forgets a worker.
func (n *Node) drop(h *holding) {
	n.revoke(h)
	n.held = slices.DeleteFunc(n.held, func(other *holding) bool { return other == h })
	n.pool.stale = true
}
