package coordinator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

const (
	// surveyPerRecord spaces out the routine looks at the pool, so that each node reads about four
	// records a second however large the cluster is.
	surveyPerRecord = 250 * time.Millisecond
	// lostRacesAllowed bounds the takes that may lose to other nodes before the pool is read again.
	lostRacesAllowed = 64
)

// poolState is what the node keeps of its last look at the pool.
type poolState struct {
	stale    bool // the holdings have changed since
	surveyed bool
	tried    bool          // a claim has run to its end
	dueAt    time.Duration // by Clock.Elapsed

	freeWorkers   int64
	spareShortage string
	watched       watchedRecord
	// overShare is set while the node's name has left too many workers reserved.
	overShare bool
	// namesakes has the version at which each record that another holds under that name was first seen.
	namesakes map[string]int64 // by token
}

// claim takes the workers that the node lacks.
func (n *Node) claim(ctx context.Context) error {
	permit, err := n.permit(fence.NeedWorker)
	if err != nil || permit.FloorMs > n.clock.UnixMilli() {
		return nil // whyNoWorker says so
	}
	var due bool
	n.locked(func() {
		urgent := len(n.holdings(stateActive)) == 0 || n.needsSpareNow()
		due = !n.clockAhead(n.clock.UnixMilli()) && (urgent || n.pool.stale || n.clock.Elapsed() >= n.pool.dueAt)
	})
	if !due {
		return nil
	}
	snapshot, err := n.look(ctx, func() (Snapshot, error) { return n.store.List(ctx, "") })
	if err != nil {
		return err
	}
	p, active, spares := n.survey(snapshot)
	p.leastFloorMs = permit.FloorMs
	before := len(n.allHeld())
	if n.config.WorkerID != nil {
		err = n.claimFixed(ctx, permit, snapshot, active > 0)
	} else {
		err = n.claimFromPool(ctx, permit, &p, active, spares)
	}
	if err != nil {
		return err
	}

	var activated []*holding
	n.locked(func() {
		n.fillActive()
		if len(n.held) > before {
			activated = n.holdings(stateActive)
		}
		n.notePool(&p)
	})
	return n.renew(ctx, activated) // every take wrote "spare"
}

// survey returns the node's view of the pool, and how many active workers and spares it lacks.
func (n *Node) survey(snapshot Snapshot) (p pool, active, spares int) {
	var me claimant
	n.locked(func() {
		me = claimant{
			name: n.config.Name, held: workersOf(n.held), workers: n.config.Layout.Workers(),
			nowMs: n.clock.UnixMilli(), storeMs: n.storeClock.nowMs(n.clock),
			graceMs: n.graceMs(), latestPastMs: math.MaxInt64,
			share: max(n.config.Layout.Workers()/8, 2*int64(n.config.Workers+n.config.Spares)), namesakes: n.pool.namesakes,
		}
	})
	if n.config.OnRollback == PolicySpare {
		me.latestPastMs = me.nowMs + n.config.RollbackWait.Milliseconds()
	}
	p = surveyPool(snapshot, me) // slow for a large pool, so outside the lock

	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.pool.surveyed && len(n.held) == 0 {
		if p.ownPastMs > me.latestPastMs {
			n.noteRollback(me.nowMs, p.ownPastMs, string(PolicySpare)) // that record is no candidate
		} else {
			n.generator.Remind(p.ownPastMs)
		}
	}
	n.pool.namesakes = p.namesakes
	n.youth.hasCrashed = n.youth.hasCrashed || !n.pool.surveyed && p.stranded > 0
	n.pool.surveyed, n.pool.stale = true, true // until notePool, in case the claim fails
	active = n.config.Workers - len(n.holdings(stateActive))
	if n.needsSpareNow() {
		active = max(active, 1)
	}
	return p, active, n.config.Spares - len(n.readySpares())
}

func (n *Node) claimFromPool(ctx context.Context, permit fence.Permit, p *pool, active, spares int) error {
	for lostRaces := 0; active > 0 || spares > 0 && !p.crowded(); {
		var err error
		c, choice := p.choose(active <= 0)
		switch choice {
		case chooseNothing:
			return nil
		case chooseNew:
			c, err = n.create(ctx, n.recordOf(&holding{}, roleReleased, 0), func(data []byte) (Entry, error) {
				return n.store.Create(permit.Context(ctx), n.config.Name, data, p.workers)
			})
		case chooseCandidate:
		}
		if err == nil {
			err = n.take(ctx, permit, c)
		}
		switch {
		case errors.Is(err, ErrPoolFull):
			p.unused = 0
			p.chosen--
		case errors.Is(err, ErrConflict) && lostRaces < lostRacesAllowed:
			lostRaces++
			p.chosen--
		case err != nil:
			return err
		case active > 0:
			active--
		default:
			spares--
		}
	}
	return nil
}

// create adds a record. It is born released, so that if the reply is lost it is simply a free
// record, and the next look at the pool finds it.
func (n *Node) create(ctx context.Context, r record, add func(data []byte) (Entry, error)) (candidate, error) {
	var least int64
	n.locked(func() { least = n.nextWorker })
	entry, err := add(r.encode())
	if err != nil {
		return candidate{}, n.guardFailed(err)
	}
	// If the parent was made anew since the pool was read, this number is some live node's.
	_, err = n.look(ctx, func() (Snapshot, error) { return n.store.Read(ctx, nil) })
	if n.config.WorkerID != nil {
		return candidate{entry, r}, err
	}
	n.locked(func() { n.noteNextWorker(entry.Worker + 1) })
	if err != nil || entry.Worker >= least {
		return candidate{entry, r}, err
	}
	// The store has gone back. The look can miss that, since the create has raised the next number again.
	if n.isWatched() {
		n.watch.Suspect(fmt.Sprintf("the store has given out worker %d a second time", entry.Worker))
	}
	return candidate{}, errBehind
}

// take makes a record the node's own. Its window starts where the record says that all earlier
// ones end, and the swap succeeds only if the record still says so.
func (n *Node) take(ctx context.Context, permit fence.Permit, c candidate) error {
	floorMs := max(c.floorMs(), permit.FloorMs)
	h := &holding{
		key: c.Key, worker: c.Worker, version: c.Version, token: n.newToken(), state: stateTaking,
		markMs: floorMs, timestampMs: c.TimestampMs, reservedUntilMs: c.ReservedUntilMs,
		fromMs: floorMs,
	}
	n.locked(func() {
		h.serial = max(c.Serial+1, permit.Generation, n.storeClock.nowMs(n.clock))
		n.held = append(n.held, h)
		n.youth.begin(n.clock.Elapsed())
	})
	err := n.renew(ctx, []*holding{h})
	if errors.Is(err, ErrConflict) {
		n.locked(func() { n.drop(h) })
	}
	return err
}

// retryTakes repeats the takes of unknown outcome, apart from the renewal: a record that cannot be
// written must hold up neither that nor the claim of another.
func (n *Node) retryTakes(ctx context.Context) {
	var pending []*holding
	n.locked(func() { pending = n.holdings(stateTaking) })
	for _, h := range slices.Backward(pending) {
		if n.renew(ctx, []*holding{h}) != nil {
			return
		}
	}
}

// notePool keeps what Status tells of the pool. It needs n.mu.
func (n *Node) notePool(p *pool) {
	n.pool.stale = slices.ContainsFunc(n.held, func(h *holding) bool { return h.retired })
	n.pool.dueAt = n.clock.Elapsed() + time.Duration(p.records)*surveyPerRecord
	n.pool.freeWorkers, n.pool.overShare, n.pool.tried = p.free(), p.overShare(), true
	shortage := ""
	if len(n.readySpares()) < n.config.Spares && len(n.holdings(stateActive)) > 0 && !n.pool.stale {
		shortage = "no worker is free for a spare"
		if p.overShare() {
			shortage = "this node's name has left an eighth of the pool reserved, so no further spare is claimed"
		} else if p.crowded() {
			shortage = "three quarters of the pool is held, so no spare is claimed ahead of need"
		}
	}
	if shortage != "" && shortage != n.pool.spareShortage {
		n.log.Warn().Int64("freeWorkers", p.free()).Msg(shortage)
	}
	n.pool.spareShortage = shortage
}

// watchedRecord is a held record that a node with a fixed worker ID waits for.
type watchedRecord struct {
	version int64
	since   time.Duration // by Clock.Elapsed; 0 before the first look
}

// claimFixed takes the worker of Config.WorkerID, once its holder has let go or fallen silent.
func (n *Node) claimFixed(ctx context.Context, permit fence.Permit, snapshot Snapshot, lacking bool) error {
	if !lacking || len(n.allHeld()) > 0 {
		return nil
	}
	worker := *n.config.WorkerID
	i := slices.IndexFunc(snapshot.Entries, func(e Entry) bool { return e.Worker == worker })
	if i < 0 {
		c, err := n.create(ctx, n.recordOf(&holding{}, roleReleased, 0), func(data []byte) (Entry, error) {
			return n.store.(NumberedStore).CreateAt(permit.Context(ctx), worker, data)
		})
		if err != nil {
			return err
		}
		return n.take(ctx, permit, c)
	}

	entry := snapshot.Entries[i]
	r, author := parseRecord(entry.Data)
	var available bool
	n.locked(func() {
		if w := &n.pool.watched; w.since == 0 || w.version != entry.Version {
			*w = watchedRecord{entry.Version, n.clock.Elapsed()}
		}
		// After a crash and a rollback the ceiling may be far off, but the silence tells.
		silent := n.clock.Elapsed()-n.pool.watched.since > max(n.config.Lease, duration(r.ReservedUntilMs-r.TimestampMs))
		available = r.Role == roleReleased || silent || r.free(n.clock.UnixMilli(), n.storeClock.nowMs(n.clock))
	})
	if author != byFirn || !available {
		return nil
	}
	return n.take(ctx, permit, candidate{entry, r})
}
