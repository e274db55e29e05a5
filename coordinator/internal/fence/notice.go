package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// compare holds the store against what this holder remembers of it. It raises a fence if need be,
// answers any fence that is new to the holder, and checks in.
func (w *Watch) compare(ctx context.Context) error {
	w.keyIsCurrent = false
	s, own, err := w.read(ctx)
	if errors.Is(err, base.ErrNoTable) && !w.noteCompared {
		w.goUnprotected(err)
		return nil
	} else if err != nil {
		return err
	}
	if err := w.lookForLoss(ctx, s, own); err != nil {
		return err
	}

	var suspicion string
	var answered int64
	w.locked(func() { suspicion, answered = w.suspicion, w.notes.Generation })
	switch {
	case s.Phase == Moved:
	case s.replaced():
		s, err = w.raise(ctx, s, alarm{
			reason: fmt.Sprintf("the store's server or data was replaced: its incarnation is %q and was %q", s.present, s.Incarnation),
		})
	case suspicion != "" && s.Generation <= max(answered, w.signature.Reclaiming):
		s, err = w.raise(ctx, s, alarm{reason: suspicion, late: true})
	case s.needsRecording():
		s.Store, s.Incarnation = cmp.Or(s.Store, w.NewID()), s.present
		s, err = s.write(ctx, w.Store)
	}
	if err != nil {
		return err
	}

	w.observe(s)
	reclaiming := w.noteCompared && w.signature.Reclaiming == s.Generation && s.Phase != Open
	if !reclaiming && (s.Generation > answered || !w.noteCompared) {
		if err := w.answer(ctx, s, own, answered); err != nil {
			return err
		}
	}
	w.noteCompared = true
	return w.checkIn(ctx, own)
}

// read returns the store's state and this holder's key.
func (w *Watch) read(ctx context.Context) (s State, own holder, err error) {
	var cluster string
	if w.workers != nil {
		// A store that was wiped must be left as it is, so this comes first.
		if cluster, err = w.workers.CheckCluster(ctx); err != nil {
			return State{}, holder{}, err
		}
	}
	for {
		var id string
		w.locked(func() { id = w.notes.Holder })
		reading, err := w.Store.Get(ctx, stateKey, holderPrefix+id)
		if err != nil {
			return State{}, holder{}, err
		}
		if s, err = parseState(reading.Items[0], reading.Incarnation); err != nil {
			return State{}, holder{}, err
		}
		if s.Filling() { // half a copy is neither served from nor compared with the note
			err = fencedError(w.Address, s, tally{})
			w.Refuse(err)
			return State{}, holder{}, err
		}
		own = parseHolder(reading.Items[1])
		if w.recognise(s, own, cluster) { // at the latest with a new ID, which nobody else has
			return s, own, nil
		}
	}
}

// recognise sets aside what the note says of another store. It returns false if the holder has
// had to take a new ID.
func (w *Watch) recognise(s State, own holder, cluster string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := &w.notes
	if w.unprotected = false; !errors.Is(w.refusal, errLeft) {
		w.refusal = nil
	}
	sameCluster := cluster != "" && cluster == n.Cluster
	if !w.noteCompared && n.Store != "" && n.Store != s.Store && !sameCluster {
		// At the same address the store was wiped, and the counters' values are still in use somewhere.
		n.startOver(w.NewID(), n.Address == w.Address)
		return false
	}
	if n.Cluster != cluster {
		n.Cluster, n.Claims, n.rewrite = cluster, nil, true
	}
	if w.ownVersion != 0 && own.Process != w.process && own.CheckIn >= n.CheckIn && n.CheckIn != 0 {
		w.log.Warn().Msg("another process has a copy of this one's note; do not copy data folders between hosts")
		n.Holder, n.CheckIn, n.rewrite, w.ownVersion = w.NewID(), 0, true, 0
		return false
	}
	if !w.noteCompared {
		w.admitted = own.isEstablished() // a predecessor was killed, and is still on the roll
	} else if !own.onRoll() {
		w.admitted = false
	}
	if !own.onRoll() {
		w.admission = admission{}
	}
	return true
}

// lookForLoss raises the suspicion if the store is behind a write that it acknowledged to this holder.
func (w *Watch) lookForLoss(ctx context.Context, s State, own holder) error {
	var n noteHead
	w.locked(func() { n = w.notes.noteHead })
	behind := own.CheckIn < n.CheckIn
	if behind && own.item.Version == 0 && s.Store == n.Store {
		holders, err := readHolders(ctx, w.Store)
		if err != nil {
			return err
		}
		behind = !mayBePruned(holders, n.CheckInMs)
	}
	if behind || s.Generation < n.Generation {
		lost := Span{n.JoinedMs, n.CheckInMs}
		if own.onRoll() {
			lost.FromMs = min(own.item.WrittenMs, n.CheckInMs)
		}
		w.signature.Lost = w.signature.Lost.join(lost)
		w.suspect(fmt.Sprintf("the store has lost writes that it acknowledged to %s, up to %s",
			w.settings.Name, timeOf(n.CheckInMs).Format(timeFormat)))
		return nil
	}
	if s.Generation > n.Generation || s.replaced() || s.Phase == Moved {
		return nil
	}
	// Values may have been reserved since the last check-in.
	wiped := n.Store == ""
	evidence, err := w.findMissing(s.guarding(ctx), w.marksSince(own.CheckIn, wiped), wiped)
	if evidence != "" {
		w.suspect(evidence)
	}
	return err
}

func (w *Watch) suspect(evidence string) {
	w.locked(func() { w.settled, w.suspicion = false, cmp.Or(w.suspicion, evidence) })
}

func (w *Watch) raise(ctx context.Context, s State, a alarm) (State, error) {
	holders, err := readHolders(ctx, w.Store)
	if err != nil {
		return State{}, err
	}
	w.locked(func() {
		a.by, a.generation = w.settings.Name, max(w.notes.Generation+1, w.Clock.UnixMilli())
		s.Store = cmp.Or(s.Store, w.notes.Store, w.NewID())
	})
	if a.late {
		a.lost = w.knownLoss()
	}
	return s.raised(a, holders).write(ctx, w.Store)
}

// knownLoss returns the span that this holder has found lost. Where the evidence does not say how
// much time that is, the span is the moment of the last check-in.
func (w *Watch) knownLoss() Span {
	if w.signature.Lost.any() {
		return w.signature.Lost
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	atMs := cmp.Or(w.notes.CheckInMs, w.Clock.UnixMilli())
	return Span{atMs, atMs}
}

// observe takes a state that was just read or written. Permits of earlier generations end here.
func (w *Watch) observe(s State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.state
	w.state = s
	if s.item.Version != old.item.Version {
		w.wait.unchanged = 0
	}
	isNew := s.Generation != old.Generation
	if isNew {
		w.settled, w.wait, w.tally, w.fencedAt = false, wait{}, tally{}, w.Clock.Elapsed()
		if s.Phase != Open || old.Exists() {
			w.fences++
		}
	}
	if s.Phase == Open && !isNew && w.suspicion == "" && w.signature.Reclaiming == 0 {
		w.signature = signature{Signed: w.signature.Signed}
	}
	if isNew && (s.Phase != Open || old.Exists()) || s.Phase != old.Phase && old.Exists() {
		w.logPhase()
	}
}

func (w *Watch) goUnprotected(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.unprotected {
		w.log.Error().Err(cause).Msg("running without the fence, so a failover or a restore of the store can repeat values")
	}
	w.unprotected = true
}
