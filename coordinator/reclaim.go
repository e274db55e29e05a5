package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
)

const (
	// unclaimedLabel is that of the records which stand in for lost ones.
	unclaimedLabel = "unclaimed"
	// maxSittingOut bounds the new numbers that are set aside after a loss, and in a full pool the free records.
	maxSittingOut = 8
	// maxCollisions bounds those that Status lists.
	maxCollisions = 32
)

// Collision is a worker that the store gave to another holder while this node held it. IDs of that
// worker whose times lie between From and Until may have been issued twice.
type Collision struct {
	Worker      int64
	From, Until time.Time
}

// Reclaim writes the node's claims back to a store that may have forgotten them.
func (l leases) Reclaim(ctx context.Context, generation int64, noted []fence.Claim) (found fence.Reclaimed, err error) {
	n := l.Node
	var idle bool
	if n.locked(func() { n.generation, idle = generation, len(n.held)+len(noted) == 0 && n.nextWorker == 0 }); idle {
		return found, nil
	}
	// The write also makes sure that the list is current.
	storeMs, err := n.store.Now(ctx)
	if err != nil {
		return found, err
	}
	var held []*holding
	n.locked(func() {
		n.storeClock.observe(n.clock, storeMs, n.config.MaxClockAhead.Milliseconds())
		for _, h := range slices.Clone(n.held) {
			// A lease that has lapsed may have been taken over, and the store may have forgotten that too.
			if h.state != stateActive && h.state != stateSpare || h.ceilingMs <= n.storeClock.nowMs(n.clock) {
				n.drop(h)
			}
		}
		held = slices.Clone(n.held)
	})
	noted = slices.DeleteFunc(noted, func(c fence.Claim) bool {
		return slices.ContainsFunc(held, func(h *holding) bool { return h.worker == c.Worker })
	})
	claims := noted
	for _, h := range held {
		claims = append(claims, h.claim(h.ceilingMs))
	}

	entries, err := n.refill(ctx, claims)
	for i := 0; i < len(claims) && err == nil; i++ {
		var h *holding
		if i >= len(noted) {
			h = held[i-len(noted)]
		}
		if claims[i].Borrower != "" {
			err = n.writeLoanBack(ctx, claims[i], entries[claims[i].Worker], &found)
		} else {
			err = n.writeBack(ctx, claims[i], h, entries[claims[i].Worker], &found)
		}
	}
	if errors.Is(err, ErrConflict) {
		err = fence.ErrRaced
	}
	return found, err
}

// dropLapsedUnlessReclaimed is for a process whose predecessor answered the last fence. That one may
// not have had the journal, and so left in it a lapsed lease that Reclaim would have dropped.
func (n *Node) dropLapsedUnlessReclaimed(generation int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, h := range n.holdings(stateActive, stateSpare) {
		if n.generation < generation && h.ceilingMs != 0 && !n.leaseRuns(h) {
			n.drop(h)
		}
	}
}

// refill makes a record for every number that the node knows to have had one, and returns all
// records by worker. The new ones are reserved, as their holders may still be issuing.
func (n *Node) refill(ctx context.Context, claims []fence.Claim) (map[int64]Entry, error) {
	snapshot, err := n.listOwnCluster(ctx)
	if err != nil {
		return nil, err
	}
	entries := map[int64]Entry{}
	for _, entry := range snapshot.Entries {
		entries[entry.Worker] = entry
	}
	var wanted int64
	n.locked(func() { wanted = n.nextWorker })
	for _, c := range claims {
		if _, exists := entries[c.Worker]; exists || c.Worker < snapshot.NextWorker {
			continue
		}
		if n.config.WorkerID == nil {
			wanted = max(wanted, c.Worker+1)
		} else if entries[c.Worker], err = n.store.(NumberedStore).CreateAt(ctx, c.Worker, n.unclaimed(record{}, 0).encode()); err != nil {
			return nil, err
		}
	}
	if wanted = min(wanted, n.config.Layout.Workers()); snapshot.NextWorker < wanted {
		for next := snapshot.NextWorker; next < wanted; {
			entry, err := n.store.Create(ctx, unclaimedLabel, n.unclaimed(record{}, 0).encode(), n.config.Layout.Workers())
			if errors.Is(err, ErrPoolFull) {
				break
			} else if err != nil {
				return nil, err
			}
			next = entry.Worker + 1
		}
		if snapshot, err = n.listOwnCluster(ctx); err != nil { // peers may have made some of them
			return nil, err
		}
		for _, entry := range snapshot.Entries {
			entries[entry.Worker] = entry
		}
	}
	n.locked(func() { n.nextWorker, n.pool.stale = snapshot.NextWorker, true })
	return entries, nil
}

// listOwnCluster accepts a store that is behind, and the new parent of one that was imported.
func (n *Node) listOwnCluster(ctx context.Context) (Snapshot, error) {
	snapshot, err := n.store.List(ctx, "")
	if err != nil {
		return Snapshot{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if (memory{cluster: n.cluster}).loss(snapshot) != "" {
		return Snapshot{}, ErrConflict // the next look at the cluster decides
	}
	n.cluster.Parent = snapshot.Parent
	return snapshot, nil
}

// unclaimed returns a record that nobody may take for a whole lease, or for reachMs if that is
// longer. A holder that comes late may still write its claim over it.
func (n *Node) unclaimed(old record, reachMs int64) record {
	return record{
		TimestampMs: old.TimestampMs, ReservedUntilMs: max(old.ReservedUntilMs, n.beyondAnyLease(reachMs)),
		Role: roleReleased, Token: old.Token, Serial: old.Serial, FromMs: old.FromMs,
	}
}

// beyondAnyLease returns a time past the ceiling of every holder whose reach is known.
func (n *Node) beyondAnyLease(reachMs int64) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	reachMs = max(reachMs, (n.config.Lease + n.config.MaxClockAhead).Milliseconds())
	return min(n.plausibleStoreMs(n.storeClock.nowMs(n.clock), maxStoreLeadMs)+reachMs, latestTimeMs)
}

// plausibleStoreMs keeps a store whose clock is years out from ruining the pool.
func (n *Node) plausibleStoreMs(storeMs, maxLeadMs int64) int64 {
	return min(storeMs, n.clock.UnixMilli()+maxLeadMs)
}

// writeBack makes a record say at least what a claim does. The holding is nil unless the node holds
// the worker now.
func (n *Node) writeBack(ctx context.Context, c fence.Claim, h *holding, entry Entry, found *fence.Reclaimed) error {
	r, author := parseRecord(entry.Data)
	switch {
	case author == byFirn && r.heldWith(c.Token):
		found.Missed = found.Missed || entry.Version < c.Version
	case author == byFirn && r.precedes(c, entry.Version):
		found.Missed = true
		r = record{
			IP: n.config.IP, Port: n.config.Port, Holder: n.config.Name, Role: roleSpare, Token: c.Token,
			TimestampMs: r.TimestampMs, ReservedUntilMs: r.ReservedUntilMs, Serial: c.Serial, FromMs: c.FromMs,
		}
	default: // released, or another's
		if h != nil {
			n.locked(func() {
				if taken := n.loseWorker(h, entry); taken != "" {
					found.Taken = taken
				}
			})
		}
		return nil
	}
	r.ReservedUntilMs, r.Generation = min(max(r.ReservedUntilMs, c.UntilMs), latestTimeMs), n.generation
	entry.Data = r.encode()
	if _, err := n.store.Swap(ctx, []Entry{entry}); err != nil {
		return err
	}
	if h != nil {
		n.locked(func() { h.key, h.version, h.reservedUntilMs = entry.Key, entry.Version+1, r.ReservedUntilMs })
	}
	return nil
}

// loseWorker drops a worker whose record is gone or is another's. If that holder was given time
// that this node still has, it reports the collision and returns it in words. It needs n.mu.
func (n *Node) loseWorker(h *holding, entry Entry) (taken string) {
	running := n.leaseRuns(h)
	n.drop(h)
	r, author := parseRecord(entry.Data)
	if !running || author != byFirn || r.Token == h.token || r.FromMs >= h.ceilingMs {
		n.log.Warn().Int64("worker", h.worker).Msg("lost a worker: its record is gone or is someone else's")
		return ""
	}
	// The other holder may go on to use any time that this node has used since both took the worker.
	fromMs := max(h.fromMs, r.FromMs, n.config.Layout.Epoch().UnixMilli())
	collision := Collision{h.worker, timeOrZero(fromMs), timeOrZero(max(fromMs, h.markMs))}
	n.collisionCount++
	n.collisions = append(n.collisions[max(len(n.collisions)+1-maxCollisions, 0):], collision)
	n.log.Error().Int64("worker", h.worker).Str("takenBy", r.Holder).
		Str("from", formatTime(fromMs)).Str("until", formatTime(collision.Until.UnixMilli())).
		AnErr(remedy.LogKey, remedy.New(remedy.FindDuplicates)).
		Msg("a worker was given to another holder while this node held it, so IDs may have collided; check the IDs of that span for duplicates")
	return fmt.Sprintf("worker %d was given to %s while %s held it", h.worker, r.Holder, n.config.Name)
}

// leaseRuns needs n.mu.
func (n *Node) leaseRuns(h *holding) bool {
	if n.storeClock.known {
		return h.ceilingMs > n.storeClock.nowMs(n.clock)
	}
	return h.ceilingMs > n.clock.UnixMilli()
}

// SetAside keeps the workers that may be in unknown hands out of the pool for a lease.
func (l leases) SetAside(ctx context.Context, s fence.State, unsigned []string) (floorMs int64, err error) {
	n := l.Node
	storeMs, err := n.store.Now(ctx)
	if err != nil {
		return 0, err
	}
	n.locked(func() { n.storeClock.observe(n.clock, storeMs, n.config.MaxClockAhead.Milliseconds()) })
	snapshot, err := n.listOwnCluster(ctx)
	if err == nil {
		err = n.extendUnsigned(ctx, s, unsigned, snapshot)
	}
	if err == nil {
		err = n.sitOut(ctx, s, snapshot)
	}
	if errors.Is(err, ErrConflict) {
		err = fence.ErrRaced
	}
	// A free worker may have been used until the fence rose, by a holder that has released it since.
	return n.plausibleStoreMs(s.RaisedAtMs, n.config.MaxClockAhead.Milliseconds()), err
}

// extendUnsigned reserves the workers of holders that have not signed, whose ceilings may be later
// than the store shows. It leaves the snapshot as the store now is.
func (n *Node) extendUnsigned(ctx context.Context, s fence.State, unsigned []string, snapshot Snapshot) error {
	for i, entry := range snapshot.Entries {
		r, author := parseRecord(entry.Data)
		// A lease that had lapsed may have been renewed all the same, if its holder was still running.
		mayRun := r.ReservedUntilMs > s.KeptUntilMs() || slices.Contains(unsigned, r.Holder)
		if r.isLent() && len(unsigned) > 0 { // a renewal that was sent in time may have landed after the loan lapsed
			mayRun = r.ReservedUntilMs+s.ReachMs > s.KeptUntilMs()
		}
		if author != byFirn || r.Role == roleReleased || r.Generation >= s.Generation || !mayRun {
			continue
		}
		r.ReservedUntilMs, r.Generation = max(r.ReservedUntilMs, n.beyondAnyLease(s.ReachMs)), s.Generation
		entry.Data = r.encode()
		if _, err := n.store.Swap(ctx, []Entry{entry}); err != nil {
			return err
		}
		entry.Version++
		snapshot.Entries[i] = entry
	}
	return nil
}

// sitOut reserves the workers that claims would have taken next, in case a holder that the store
// never heard of has them. It leaves at least half of those that are free.
func (n *Node) sitOut(ctx context.Context, s fence.State, snapshot Snapshot) error {
	if n.config.WorkerID != nil {
		return nil // numbers are chosen by hand
	}
	var storeMs, records, numbers int64 // the last two count those that sit out
	n.locked(func() { storeMs = n.storeClock.nowMs(n.clock) })
	for _, entry := range snapshot.Entries { // a try that was cut short may have left some
		if r, _ := parseRecord(entry.Data); r.Holder != "" || r.Generation != s.Generation {
			continue
		}
		if entry.Version == 0 {
			numbers++
		} else {
			records++
		}
	}
	resting := func(old record) []byte {
		r := n.unclaimed(old, s.ReachMs)
		r.Generation = s.Generation
		return r.encode()
	}
	p := surveyPool(snapshot, claimant{workers: n.config.Layout.Workers(), nowMs: storeMs, storeMs: storeMs})
	few, half := min(maxSittingOut, p.workers/8), (p.free()+records+numbers)/2

	// Peers remember a new number that was given out, but not a record that was taken again. So
	// more than a few records sit out, where there are new numbers to stand in for them.
	for ; records < min(max(few, p.unused/2), half-numbers); records++ {
		i := p.freeRecord(records%2 == 1) // claims take an active worker and a spare in turn
		if i < 0 {
			i = p.freeRecord(false)
		}
		if i < 0 {
			break
		}
		c := p.remove(i)
		c.Data = resting(c.record)
		if _, err := n.store.Swap(ctx, []Entry{c.Entry}); err != nil {
			return err
		}
	}
	// New numbers sit out even if records were free, since older releases of firn take them first.
	for range min(few-numbers, half-records-numbers, p.unused) {
		if _, err := n.store.Create(ctx, unclaimedLabel, resting(record{}), p.workers); err != nil && !errors.Is(err, ErrPoolFull) {
			return err
		}
	}
	return nil
}
