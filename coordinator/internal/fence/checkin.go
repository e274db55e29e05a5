package fence

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

const (
	// A newcomer waits for a peer's check-in, so a small cluster checks in about five times a second
	// in all. A large one checks in once a heartbeat for each holder.
	periodPerHolder = 200 * time.Millisecond
	shortestPeriod  = 500 * time.Millisecond
	// timePerKeyRead lets all holders together read a thousand keys a second in their looks at the roll.
	timePerKeyRead = time.Millisecond
	// maxPeersAwaited bounds the peers that a newcomer looks at.
	maxPeersAwaited = 64
	// maxPruned bounds the keys that one Step deletes.
	maxPruned = 16
)

var errLeft = errors.New("this process has stopped using the store")

// admission is a newcomer's wait for a peer to check in after it.
type admission struct {
	peers    map[string]int64 // the last check-in of each, by key; nil before the first look
	giveUpAt time.Duration
}

// peers is what a holder keeps of its last look at the roll.
type peers struct {
	count int
	dueAt time.Duration
	seen  map[string]sighting // by ID
	// untidy is set when this holder has lifted a fence, until it has deleted that fence's keys.
	untidy bool
}

// sighting is when a holder's key was first seen with its present version.
type sighting struct {
	version int64
	at      time.Duration
}

func (w *Watch) period() time.Duration {
	if w.Store.Local() {
		return w.settings.Heartbeat
	}
	return min(w.settings.Heartbeat, max(shortestPeriod, time.Duration(w.peers.count)*periodPerHolder))
}

// checkIn rewrites the holder's key, which the store showed as stored. It is also how a holder
// joins the roll and signs a fence.
func (w *Watch) checkIn(ctx context.Context, stored holder) error {
	w.keyIsCurrent = false
	period := w.period()
	silence := 2*period + w.settings.Grace/4
	h := holder{
		Format: format, Name: w.settings.Name, Process: w.process, signature: w.signature,
		PeriodMs: period.Milliseconds(), SilenceMs: silence.Milliseconds(), ReachMs: w.settings.Reach.Milliseconds(),
	}
	var s State
	w.locked(func() {
		w.attempts = max(w.attempts, stored.CheckIn, w.notes.CheckIn) + 1
		s, h.CheckIn, h.Admitted, h.Stopped = w.state, w.attempts, w.admitted, errors.Is(w.refusal, errLeft)
	})
	sentAt := w.Clock.Elapsed()
	item, err := w.Store.Swap(s.guarding(ctx), stored.item.Key, stored.item.Version, encode(h))
	if err != nil {
		return err
	}

	w.self, w.keyIsCurrent = parseHolder(item), true
	w.locked(func() {
		w.ownKey, w.ownVersion, w.silentAfter = item.Key, item.Version, sentAt+silence
		w.settled = w.suspicion == ""
		w.checkInTime = w.Clock.Elapsed() - sentAt
		w.observeClock(item.WrittenMs, sentAt)
		w.notes.checkedIn(w.self, s, !stored.onRoll())
	})
	_ = w.flushNote() // a grant fails if its own entry cannot be written
	return nil
}

// awaitPeer admits a holder that has joined the roll, once a peer has checked in after it. If
// the store then forgets this holder, that peer misses a write, and the fence waits for the grace.
//
// The wait also gives running peers the time to notice a restore that changed no incarnation.
func (w *Watch) awaitPeer(ctx context.Context) error {
	var admitted bool
	if w.locked(func() { admitted = w.admitted }); admitted {
		return nil
	}
	seen, err := w.hasPeerCheckedIn(ctx)
	if err != nil || !seen {
		return err
	}
	w.locked(func() { w.admitted = true })
	return w.checkIn(ctx, w.self) // from now on, newcomers wait for this holder
}

func (w *Watch) hasPeerCheckedIn(ctx context.Context) (bool, error) {
	a := &w.admission
	if w.Store.Local() {
		return true, nil
	}
	if a.peers != nil {
		reading, err := w.Store.Get(ctx, slices.Sorted(maps.Keys(a.peers))...)
		if err != nil {
			return false, err
		}
		for _, item := range reading.Items {
			if parseHolder(item).CheckIn > a.peers[item.Key] {
				return true, nil
			}
		}
		return w.Clock.Elapsed() >= a.giveUpAt, nil // they have died, or cannot reach the store
	}

	holders, err := readHolders(ctx, w.Store)
	if err != nil {
		return false, err
	}
	w.countPeers(holders)
	// This look also serves as the first at the roll, which spares a short-lived process a second.
	if s := w.State(); s.Phase == Open && w.isLookDue() {
		if err := w.prune(s.guarding(ctx), holders); err != nil {
			return false, err
		}
	}
	a.peers = map[string]int64{}
	var longestMs int64
	for _, h := range holders {
		if h.isEstablished() && h.id != w.self.id && len(a.peers) < maxPeersAwaited {
			a.peers[h.item.Key], longestMs = h.CheckIn, max(longestMs, h.PeriodMs)
		}
	}
	a.giveUpAt = w.Clock.Elapsed() + min(time.Duration(longestMs)*time.Millisecond, w.settings.Grace) + w.settings.Grace/10
	return len(a.peers) == 0, nil
}

func (w *Watch) countPeers(holders []holder) {
	w.peers.count = len(holders) - len(stoppedOf(holders))
}

// isLookDue spaces out the looks at the whole roll, in which every holder reads the key of every other.
func (w *Watch) isLookDue() bool {
	now := w.Clock.Elapsed()
	if now < w.peers.dueAt {
		return false
	}
	w.peers.dueAt = now + max(4*w.period(), time.Duration(w.peers.count*w.peers.count)*timePerKeyRead)
	return true
}

// tendRoll takes silent holders off the roll, so that no fence waits for the dead, and deletes the
// keys that are of no more use.
func (w *Watch) tendRoll(ctx context.Context, s State) error {
	ctx = s.guarding(ctx)
	if w.peers.untidy {
		done, err := deleteLostKeys(ctx, w.Store)
		if w.peers.untidy = !done; err != nil {
			return err
		}
	}
	if !w.isLookDue() {
		return nil
	}
	began := w.Clock.Elapsed()
	holders, err := readHolders(ctx, w.Store)
	if err != nil {
		return err
	}
	w.countPeers(holders)
	earlier := w.peers.seen
	w.peers.seen = map[string]sighting{}
	for _, h := range holders {
		first := earlier[h.id]
		switch {
		case !h.onRoll():
		case first.version != h.item.Version:
			w.peers.seen[h.id] = sighting{h.item.Version, w.Clock.Elapsed()}
		case (began - first.at).Milliseconds() <= h.SilenceMs:
			w.peers.seen[h.id] = first
		default: // by its own clock too, it has stopped using new grants
			h.Stopped = true
			if _, err := w.Store.Swap(ctx, h.item.Key, h.item.Version, encode(h)); err != nil && !errors.Is(err, base.ErrChanged) {
				return err
			}
		}
	}
	return w.prune(ctx, holders)
}

// prune deletes the keys of the holders that stopped longest ago.
func (w *Watch) prune(ctx context.Context, holders []holder) error {
	stopped := stoppedOf(holders)
	for _, h := range stopped[min(keptStopped, len(stopped)):min(keptStopped+maxPruned, len(stopped))] {
		if err := w.Store.Delete(ctx, h.item.Key, h.item.Version); err != nil && !errors.Is(err, base.ErrChanged) {
			return err
		}
	}
	return nil
}

// Leave ends every grant and closes the note. If the store answers, it also takes the holder off
// the roll, so that no fence waits for it. It may be repeated.
func (w *Watch) Leave(ctx context.Context) error {
	defer w.closeNote()
	var usable bool
	if w.locked(func() { usable, w.refusal = w.refusal == nil && w.ownVersion != 0, errLeft }); !usable {
		return nil
	}
	if err := w.CatchUp(ctx); err != nil {
		return err
	}
	return w.workOffBacklog(ctx)
}
