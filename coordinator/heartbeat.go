package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// conflictRetries bounds the fresh reads after a swap met a write that the node had not seen.
	conflictRetries = 3
	// takePatience is for how many heartbeats a take of unknown outcome is watched, in case it lands.
	takePatience = 8
	// maxStoreLeadMs bounds how far a store whose clock is fast can push a ceiling.
	maxStoreLeadMs = 24 * 60 * 60 * 1000
)

// heartbeat does one round with the store. It returns the pause before the next, and false if
// there is to be none.
func (n *Node) heartbeat(ctx context.Context) (pause time.Duration, goOn bool) {
	n.locked(func() { n.contact.begun++ })
	err := retryConflicts(func() error { return n.round(ctx) })
	if ctx.Err() != nil {
		return 0, false
	}
	return n.finishHeartbeat(err)
}

// round reads before it writes, and that is all it takes to settle a write whose outcome was
// unknown: the token says whose the record is, and the version lets only one of two writes land.
func (n *Node) round(ctx context.Context) error {
	if err := n.observe(ctx); err != nil {
		return err
	}
	if err := n.readStoreClock(ctx); err != nil {
		return err
	}
	_ = n.refusal() // an idle node, too, must notice a rollback before it writes roles and timestamps
	var held []*holding
	n.locked(func() { held = n.holdings(stateActive, stateSpare) })
	if err := n.renew(ctx, held); err != nil {
		return err
	}
	n.retryTakes(ctx)
	if err := n.releaseSurplus(ctx); err != nil {
		return err
	}
	return n.claim(ctx)
}

// observe checks that the cluster is the same, and brings the holdings into line with their records.
func (n *Node) observe(ctx context.Context) error {
	if err := n.join(ctx); err != nil {
		return err
	}
	held := n.allHeld()
	keys := make([]string, len(held))
	for i, h := range held {
		keys[i] = h.key
	}
	snapshot, err := n.look(ctx, func() (Snapshot, error) { return n.store.Read(ctx, keys) })
	if err != nil {
		return err
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	for _, h := range held {
		i := slices.IndexFunc(snapshot.Entries, func(e Entry) bool { return e.Key == h.key })
		if i < 0 || !n.reconcile(h, snapshot.Entries[i]) {
			if h.state == stateActive || h.state == stateSpare {
				n.log.Warn().Int64("worker", h.worker).Msg("lost a worker: its record is gone or is someone else's")
			}
			n.drop(h)
		}
	}
	n.fillActive()
	return nil
}

// reconcile updates a holding from its record, and reports whether it still stands. It needs n.mu.
func (n *Node) reconcile(h *holding, entry Entry) bool {
	r, author := parseRecord(entry.Data)
	if author != byFirn || !r.heldWith(h.token) {
		h.doubts++
		return h.state == stateTaking && entry.Version == h.version && h.doubts <= takePatience
	}
	if h.state == stateTaking {
		h.state = stateSpare // it has no ceiling until a renewal is acknowledged
	}
	h.version, h.reservedUntilMs = entry.Version, r.ReservedUntilMs
	if r.TimestampMs > h.timestampMs {
		h.timestampMs = r.TimestampMs
		if h.state == stateActive {
			n.generator.Remind(r.TimestampMs)
		}
	}
	return true
}

// readStoreClock costs a write, so it is left to the renewal where that will do.
func (n *Node) readStoreClock(ctx context.Context) error {
	var fresh bool
	n.locked(func() { fresh = n.storeClock.known && !n.clockAhead(n.clock.UnixMilli()) && len(n.held) > 0 })
	if fresh {
		return nil
	}
	storeMs, err := n.store.Now(ctx)
	if err == nil {
		n.locked(func() { n.storeClock.observe(n.clock, storeMs, n.config.MaxClockAhead.Milliseconds()) })
	}
	return err
}

// renew moves the ceilings of the holdings on, in one write. For a holding that is still being
// taken, this is the take. A ceiling counts only once the store has acknowledged it.
func (n *Node) renew(ctx context.Context, held []*holding) error {
	var entries []Entry
	var ceilings []int64
	n.locked(func() {
		for _, h := range held {
			r := n.renewal(h)
			entries, ceilings = append(entries, h.entry(r)), append(ceilings, r.ReservedUntilMs)
		}
	})
	if len(held) == 0 {
		return nil
	}
	storeMs, err := n.store.Swap(ctx, entries)
	if err != nil {
		return err
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.storeClock.observe(n.clock, storeMs, n.config.MaxClockAhead.Milliseconds())
	for i, h := range held {
		if h.ceilingMs == 0 {
			n.log.Info().Int64("worker", h.worker).Msg("claimed a worker")
		}
		if h.state == stateTaking {
			h.state = stateSpare
		}
		h.version++
		h.ceilingMs, h.reservedUntilMs = ceilings[i], ceilings[i]
	}
	_ = n.saveJournal() // the old journal is still true, and extendWindows reports the failure
	return nil
}

// renewal returns the record that renews a holding. Neither of its times is lower than before.
// It needs n.mu.
func (n *Node) renewal(h *holding) record {
	nowMs, latestMs := n.generator.Times()
	ahead, skewMs := n.clockAhead(nowMs), nowMs-n.storeClock.reportedMs(n.clock)
	if ahead {
		nowMs = n.storeClock.nowMs(n.clock) // a clock that is years out must not ruin the worker
	}
	// A lease by a clock that has rolled back would look lapsed to peers, so the store's counts too.
	leaseFromMs, r := min(max(nowMs, n.storeClock.nowMs(n.clock)), nowMs+maxStoreLeadMs), roleSpare
	if h.state == stateActive {
		r = roleActive
		if !ahead {
			h.timestampMs = max(h.timestampMs, nowMs)
			n.generator.Remind(nowMs)
		}
		if n.config.OnRollback == PolicyContinue {
			h.timestampMs = max(h.timestampMs, latestMs) // borrowed time is the node's past too
			leaseFromMs = max(leaseFromMs, latestMs, h.markMs)
		}
	}
	ceilingMs := min(leaseFromMs+n.config.Lease.Milliseconds(), latestTimeMs)
	renewed := n.recordOf(h, r, max(ceilingMs, h.ceilingMs, h.reservedUntilMs))
	renewed.RenewedAtMs, renewed.SkewMs = n.storeClock.reportedMs(n.clock), skewMs
	return renewed
}

func (n *Node) recordOf(h *holding, r role, reservedUntilMs int64) record {
	return record{
		IP: n.config.IP, Port: n.config.Port, Holder: n.config.Name,
		TimestampMs: h.timestampMs, ReservedUntilMs: reservedUntilMs, Role: r, Token: h.token,
	}
}

func (h *holding) entry(r record) Entry {
	return Entry{Key: h.key, Worker: h.worker, Version: h.version, Data: r.encode()}
}

func retryConflicts(attempt func() error) error {
	err := attempt()
	for i := 0; i < conflictRetries && errors.Is(err, ErrConflict); i++ {
		err = attempt()
	}
	return err
}

func (n *Node) allHeld() []*holding {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.held)
}

// locked runs a step that lies between two calls to the store.
func (n *Node) locked(step func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	step()
}
