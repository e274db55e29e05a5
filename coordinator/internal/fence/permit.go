package fence

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

const (
	// maxWait is how long a call waits for a Permit. It is below the 2 s that callers give the store,
	// so that they learn the cause.
	maxWait = 1800 * time.Millisecond
	// youngFence is for how long calls wait at a fence, which lifts in that time if nothing was lost.
	youngFence = 1500 * time.Millisecond
	// freshLook is how old the news of a fence may be for a call to be refused on it at once.
	freshLook  = 100 * time.Millisecond
	permitPoll = 5 * time.Millisecond
)

// ErrNotYet means that the holder has to hear from the store before it may go ahead.
var ErrNotYet = errors.New("waiting for the store to confirm that it has lost nothing")

// Need is a kind of write.
type Need int

// The kinds of write, by what they need of the store.
const (
	// NeedWrite grants nothing: a release, a finish or a revocation. Only a move stops it.
	NeedWrite Need = iota
	// NeedRenewal extends a lease that the holder has reclaimed, also behind a fence.
	NeedRenewal
	// NeedWorker takes a worker.
	NeedWorker
	// NeedGrant reserves a range, claims a key or creates something.
	NeedGrant
	// NeedPast takes all the past of a worker, which no floor protects. It needs what both of the above do.
	NeedPast
)

// refuses reports whether the state forbids a kind of write.
func (s State) refuses(need Need) bool {
	return s.Phase == Moved || need >= NeedGrant && s.Phase != Open || (need == NeedWorker || need == NeedPast) && s.WorkersFenced
}

// Gate lets writes through to a store unless it is fenced. It is a *Watch or an *Operator.
type Gate interface {
	// Do runs a write under a guard, again if the guard fails. The error may be a *FencedError.
	Do(ctx context.Context, need Need, write func(context.Context) error) error
	// Readable returns why even a read of the store would mislead, or nil.
	Readable(ctx context.Context) error
	// UpdateBook is that of the books, as a grant.
	UpdateBook(ctx context.Context, books base.Books, tag string, names []string, update base.BookUpdate) error
	// LastLossMs is [State.LossMs], for a write inside Do. It is 0 if nothing was ever lost.
	LastLossMs() int64
}

// Permit lets one write go ahead.
type Permit struct {
	need    Need
	guard   base.Guard
	guarded bool
	// Generation and FloorMs are the state's.
	Generation, FloorMs int64
}

// Context returns the context to make the write with.
func (p Permit) Context(ctx context.Context) context.Context {
	if !p.guarded {
		return ctx
	}
	return base.WithGuard(ctx, p.guard)
}

// Permit does not wait. The error is a *FencedError, ErrNotYet or the reason given to Refuse.
func (w *Watch) Permit(need Need) (Permit, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unprotected && w.refusal == nil {
		return Permit{need: need}, nil
	}
	if err := w.whyNot(need); err != nil {
		return Permit{}, err
	}
	if !w.settled {
		return Permit{}, ErrNotYet
	}
	guard := w.state.guard()
	guard.OwnKey, guard.OwnVersion, guard.LatestMs = w.ownKey, w.ownVersion, w.clock.latestMs(w.Clock)
	return Permit{need: need, guard: guard, guarded: true, Generation: w.state.Generation, FloorMs: w.state.FloorMs}, nil
}

// whyNot needs w.mu.
func (w *Watch) whyNot(need Need) error {
	switch {
	case w.refusal != nil:
		return w.refusal
	case w.state.refuses(need):
		return fencedError(w.Address, w.state, w.tally)
	case need == NeedWrite:
		return nil
	case w.suspicion != "" || !w.admitted || w.Clock.Elapsed() >= w.silentAfter:
		return ErrNotYet
	}
	return nil
}

// Failed takes the error of a write that had a permit, and reports whether the guard refused it.
func (w *Watch) Failed(err error) (byGuard bool) {
	if byGuard = errors.Is(err, base.ErrGuard); byGuard {
		w.locked(func() { w.settled = false })
		w.wake()
	}
	return byGuard
}

// confirm must follow an acknowledged grant, which may be used only if it returns nil. It lets
// remember add the grant to the note, under the same lock as a signature reads that with.
func (w *Watch) confirm(p Permit, remember func(*notes)) error {
	if !p.guarded {
		return nil
	}
	var err error
	w.locked(func() {
		if err = w.whyNot(p.need); err == nil && p.need != NeedWrite && w.state.Generation != p.Generation {
			err = ErrNotYet
		}
		if err == nil && remember != nil {
			remember(&w.notes)
		}
	})
	if err != nil || remember == nil {
		return err
	}
	runtime.Gosched() // so that the grants of one group commit share a write of the note
	return w.flushNote()
}

// ConfirmClaims must follow the take or renewal of workers, whose new ceilings count only if it
// returns nil. The note gets them with an eighth of the lease to spare, so that most renewals need
// not wait for the disk.
func (w *Watch) ConfirmClaims(p Permit, claims []Claim, lease time.Duration) error {
	return w.confirm(p, func(n *notes) { n.addClaims(claims, lease.Milliseconds()/8) })
}

// Loans returns the noted claims that were made for applications, by worker. There are none if the
// note is of another cluster.
func (w *Watch) Loans(cluster string) map[int64]Claim {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notes.Cluster != cluster {
		return nil
	}
	loans := maps.Clone(w.notes.Claims)
	maps.DeleteFunc(loans, func(_ int64, c Claim) bool { return c.Borrower == "" })
	return loans
}

// Do implements [Gate].
func (w *Watch) Do(ctx context.Context, need Need, write func(context.Context) error) error {
	return w.do(ctx, need, write, nil)
}

func (w *Watch) do(ctx context.Context, need Need, write func(context.Context) error, remember func(*notes)) error {
	giveUpAt := w.Clock.Elapsed() + maxWait
	for {
		p, err := w.awaitPermit(ctx, need, giveUpAt)
		if err != nil {
			return err
		}
		if err = write(p.Context(ctx)); err == nil {
			return w.confirm(p, remember)
		}
		if !w.Failed(err) || w.Clock.Elapsed() >= giveUpAt {
			return err
		}
	}
}

// AwaitPermit is Permit for a request, which can wait a little.
func (w *Watch) AwaitPermit(ctx context.Context, need Need) (Permit, error) {
	return w.awaitPermit(ctx, need, w.Clock.Elapsed()+maxWait)
}

// awaitPermit waits while a Step may bring one: for the first answer after a failure, for a fence
// that is young, and for a fresh look at one that is not.
func (w *Watch) awaitPermit(ctx context.Context, need Need, giveUpAt time.Duration) (Permit, error) {
	for awaited := int64(0); ; w.Clock.Sleep(permitPoll) {
		p, err := w.Permit(need)
		if err == nil {
			return p, nil
		}
		var hopeful, first bool
		w.locked(func() {
			if first = awaited == 0; first {
				awaited = w.stepsBegun + 1
			}
			switch notYet := errors.Is(err, ErrNotYet); {
			case notYet && w.lastError != nil:
				err, hopeful = w.lastError, w.stepsEnded < awaited
			case notYet:
				hopeful = true
			case w.refusal == nil && w.state.Phase != Moved:
				stale := w.lastError == nil && w.stepsEnded < awaited && w.Clock.Elapsed()-w.lastStepAt > freshLook
				hopeful = stale || w.isFenceYoung()
			}
		})
		if !hopeful || w.Clock.Elapsed() >= giveUpAt {
			if errors.Is(err, ErrNotYet) {
				err = fmt.Errorf("%w: %w", err, context.DeadlineExceeded)
			}
			return Permit{}, err
		}
		if ctx.Err() != nil {
			return Permit{}, context.Cause(ctx)
		}
		if first {
			w.wake()
		}
	}
}

// isFenceYoung needs w.mu.
func (w *Watch) isFenceYoung() bool {
	return w.state.Phase == Fenced && w.Clock.Elapsed()-w.fencedAt < min(youngFence, w.settings.Grace)
}

// Readable implements [Gate].
func (w *Watch) Readable(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.whyNot(NeedWrite)
}

// LastLossMs implements [Gate].
func (w *Watch) LastLossMs() int64 { return w.State().LossMs }

// Remember notes a fact about the store that no counter shows, such as a code space's definition,
// for Settings.Restore to put back after a loss. It replaces an earlier fact of that key.
func (w *Watch) Remember(key string, data []byte) error {
	w.locked(func() { w.notes.addFact(fact{Key: key, Data: data, CheckIn: max(w.attempts, w.notes.CheckIn)}, true) })
	return w.flushNote()
}

// DoAndRemember is Do for a grant that is a fact, which write returns. The oldest of such facts are
// forgotten once they take up too much room.
func (w *Watch) DoAndRemember(ctx context.Context, key string, write func(context.Context) ([]byte, error)) error {
	return w.doAndNote(ctx, key, write, true)
}

// DoAndJot is DoAndRemember without the wait for the disk, so the fact outlasts a crash but not a power cut.
func (w *Watch) DoAndJot(ctx context.Context, key string, write func(context.Context) ([]byte, error)) error {
	return w.doAndNote(ctx, key, write, false)
}

func (w *Watch) doAndNote(ctx context.Context, key string, write func(context.Context) ([]byte, error), sync bool) error {
	var data []byte
	return w.do(ctx, NeedGrant, func(ctx context.Context) (err error) {
		data, err = write(ctx)
		return err
	}, func(n *notes) {
		if len(data) > 0 {
			n.addFact(fact{Key: key, Data: data, CheckIn: w.attempts, Evictable: true}, sync)
		}
	})
}
