package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

const (
	// conflictRetries bounds the fresh reads after a swap met a write that the node had not seen.
	conflictRetries = 3
	// takePatience is for how many heartbeats a take of unknown outcome is watched, in case it lands.
	takePatience = 8
	// maxStoreLeadMs bounds how far a store whose clock is fast can push a ceiling.
	maxStoreLeadMs = 24 * 60 * 60 * 1000
)

// heartbeat lets the watch check in, and then does a round with the store if one is due. It returns
// the pause before the next call, and false if there is to be none.
func (n *Node) heartbeat(ctx context.Context) (pause time.Duration, goOn bool) {
	before := n.permits()
	watchPause, err := n.stepWatch(ctx)
	var due bool
	n.locked(func() {
		pause = n.contact.roundDueAt - n.clock.Elapsed()
		if due = err != nil || pause <= 0 || n.watch == nil || n.permits() != before; due {
			n.contact.begun++
			n.contact.roundDueAt = n.clock.Elapsed() + n.config.Heartbeat
		}
	})
	if due && err == nil {
		err = retryConflicts(func() error { return n.round(ctx) })
	}
	if ctx.Err() != nil {
		return 0, false
	}
	if goOn = true; due {
		pause, goOn = n.finishHeartbeat(err)
	}
	if err == nil {
		pause = min(pause, watchPause)
	}
	return pause, goOn
}

func (n *Node) stepWatch(ctx context.Context) (pause time.Duration, _ error) {
	if n.watch == nil {
		return n.config.Heartbeat, nil
	}
	return n.watch.Step(ctx)
}

// permits says whether the node may renew, and whether it may take a worker.
func (n *Node) permits() [2]bool {
	_, renewal := n.permit(fence.NeedRenewal)
	_, worker := n.permit(fence.NeedWorker)
	return [2]bool{renewal == nil, worker == nil}
}

// round reads before it writes, and that is all it takes to settle a write whose outcome was
// unknown: the token says whose the record is, and the version lets only one of two writes land.
func (n *Node) round(ctx context.Context) error {
	permit, err := n.permit(fence.NeedRenewal)
	if err != nil {
		return nil // the watch has to go first, and a round follows when it has
	}
	if err := n.observe(ctx); err != nil {
		return err
	}
	if err := n.readStoreClock(ctx); err != nil {
		return err
	}
	n.dropLapsedUnlessReclaimed(permit.Generation)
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
		var entry Entry
		i := slices.IndexFunc(snapshot.Entries, func(e Entry) bool { return e.Key == h.key })
		if i >= 0 {
			entry = snapshot.Entries[i]
		}
		if i >= 0 && n.reconcile(h, entry) {
			continue
		}
		if h.state != stateActive && h.state != stateSpare {
			n.drop(h)
			continue
		}
		var evidence string
		if r, author := parseRecord(entry.Data); n.isWatched() && author == byFirn && n.leaseRuns(h) && r.precedes(h.claim(0), entry.Version) {
			evidence = fmt.Sprintf("the store has forgotten that %s took worker %d", n.config.Name, h.worker)
		} else {
			evidence = n.loseWorker(h, entry)
		}
		if evidence != "" && n.isWatched() {
			n.watch.Suspect(evidence)
			err = errBehind
		}
	}
	n.fillActive()
	return err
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
// taken, this is the take. A ceiling counts only once the store has acknowledged it, and the watch
// has it in the note.
func (n *Node) renew(ctx context.Context, held []*holding) error {
	if len(held) == 0 {
		return nil
	}
	need := fence.NeedRenewal
	var entries []Entry
	var claims []fence.Claim
	var lease time.Duration
	n.locked(func() {
		lease = n.lease()
		for _, h := range held {
			r := n.renewal(h)
			c := h.claim(r.ReservedUntilMs)
			c.Version++
			if entries, claims = append(entries, h.entry(r)), append(claims, c); h.state == stateTaking {
				need = fence.NeedWorker
			}
		}
	})
	permit, err := n.permit(need)
	if err != nil {
		return errBehind
	}
	storeMs, err := n.store.Swap(permit.Context(ctx), entries)
	if err != nil {
		return n.guardFailed(err)
	}
	if n.watch != nil {
		if err := n.watch.ConfirmClaims(permit, claims, lease); err != nil {
			return n.notConfirmed(err)
		}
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
		h.ceilingMs, h.reservedUntilMs = claims[i].UntilMs, claims[i].UntilMs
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
	ceilingMs := min(leaseFromMs+n.lease().Milliseconds(), latestTimeMs)
	renewed := n.recordOf(h, r, max(ceilingMs, h.ceilingMs, h.reservedUntilMs))
	renewed.RenewedAtMs, renewed.SkewMs = n.storeClock.reportedMs(n.clock), skewMs
	return renewed
}

func (n *Node) recordOf(h *holding, r role, reservedUntilMs int64) record {
	return record{
		IP: n.config.IP, Port: n.config.Port, Holder: n.config.Name,
		TimestampMs: h.timestampMs, ReservedUntilMs: reservedUntilMs, Role: r, Token: h.token,
		Serial: h.serial, FromMs: h.fromMs, Generation: n.generation,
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
