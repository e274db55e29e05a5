package fence

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/snowflake"
)

// The values of Settings.Job.
const (
	JobLeases   = "leases"
	JobDatabase = "database" // beside ZooKeeper
)

// DefaultGrace is Settings.Grace unless that is set.
const DefaultGrace = 15 * time.Second

// ErrRaced is what Workers returns if a record changed under it. The watch then starts again.
var ErrRaced = base.ErrChanged

// Settings are what a process chooses about its Watch.
type Settings struct {
	// Name labels the holder for operators.
	Name string
	// Job tells apart the notes of a process that uses two stores.
	Job string
	// DataDir holds the note. Empty means none.
	DataDir string
	// Heartbeat is the longest time between check-ins.
	Heartbeat time.Duration
	// Grace is how long a fence waits for holders that the store may have forgotten.
	Grace time.Duration
	// Reach is the furthest ahead of the store's clock that the process reserves a worker.
	Reach time.Duration
	// OnDrop, unless nil, is called when the process must drop the counter values that it holds.
	OnDrop func()
	// Restore, unless nil, puts a fact back unless the store has it. See [Watch.Remember].
	Restore func(ctx context.Context, key string, data []byte) error
	Log     zerolog.Logger
}

// Environment is everything outside the process that a Watch touches.
type Environment struct {
	Address  string
	Store    base.Store
	Counters segment.Source // of the same store
	Clock    snowflake.Clock
	Notebook Notebook // nil without one
	NewID    func() string
}

// Workers is the lease protocol, as a Watch on the store of the leases sees it. A Watch calls it
// from Step, with a context that carries the guard.
type Workers interface {
	// CheckCluster returns the ID of the store's cluster, or an error unless it is this process's.
	CheckCluster(ctx context.Context) (id string, err error)
	// Reclaim writes back the workers that the process holds, and those that it or a predecessor held.
	Reclaim(ctx context.Context, generation int64, noted []Claim) (Reclaimed, error)
	// SetAside reserves the workers that may be in unknown hands, such as those of the holders with
	// the unsigned names, and returns the new State.FloorMs.
	SetAside(ctx context.Context, s State, unsigned []string) (floorMs int64, err error)
}

// Reclaimed is what a process found when it wrote its workers back.
type Reclaimed struct {
	Missed bool
	// Taken says which worker another holder was given meanwhile, or is empty.
	Taken string
}

// Watch is one process's standing with one store. Step and Leave are for one goroutine; the other
// methods are safe for concurrent use.
type Watch struct {
	settings Settings
	Environment
	log, sparingLog zerolog.Logger
	process         string
	workers         Workers // nil unless the store holds the leases
	wake            func()

	// These belong to Step.
	self         holder // as last written
	attempts     int64  // of the last check-in that was sent, under mu
	noteCompared bool   // the note has been compared with the store
	keyIsCurrent bool   // the last check-in was acknowledged, so the next needs no read
	signature    signature
	backlog      backlog
	rechecked    int // marks, in this pass
	admission    admission
	peers        peers
	wait         wait

	// mu is never held across a call to the store or the disk.
	mu sync.Mutex
	standing
	clock trustedClock
	notes notes

	writer noteWriter
}

// standing is what decides on a Permit.
type standing struct {
	state State // as last read
	// settled is false from a sign of trouble, such as a failed guard, until the next check-in.
	settled bool
	// suspicion is evidence against the store that no fence has answered yet.
	suspicion   string
	admitted    bool
	ownKey      string
	ownVersion  int64
	silentAfter time.Duration // by Clock.Elapsed, as is fencedAt
	fencedAt    time.Duration
	// refusal, unless nil, is why the store is of no use at all.
	refusal error
	// unprotected is set while the store cannot keep a state.
	unprotected bool

	stepsBegun, stepsEnded int64
	lastStepAt             time.Duration // when it ended
	lastError              error         // of the last step
	failedSteps            int64
	answeredAt             time.Duration // when a step last succeeded, or the watch was made
	checkInTime            time.Duration // of the last that succeeded

	fences int64 // seen by this process
	tally  tally
}

// New returns a watch that does nothing until its first Step. It fails only for a note of an
// unknown format.
func New(settings Settings, env Environment) (*Watch, error) {
	settings.Grace = cmp.Or(settings.Grace, DefaultGrace)
	w := &Watch{
		settings: settings, Environment: env, process: env.NewID(), wake: func() {},
		standing: standing{state: State{Phase: Open}, answeredAt: env.Clock.Elapsed()},
		log:      settings.Log.With().Str("store", env.Address).Logger(),
	}
	w.sparingLog = w.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	if err := w.loadNote(); err != nil {
		return nil, err
	}
	return w, nil
}

// Attach gives the watch the means to ask for a Step now, and the lease protocol if this store holds
// the leases. It must come before any other use.
func (w *Watch) Attach(workers Workers, wake func()) { w.workers, w.wake = workers, wake }

// Step does one round with the store, and returns the pause before the next. It fails only if the
// holder could not check in, so that trouble with one counter keeps no lease from being renewed.
func (w *Watch) Step(ctx context.Context) (pause time.Duration, err error) {
	w.locked(func() { w.stepsBegun++ })
	var followUpErr error
	if err = w.CatchUp(ctx); err == nil && w.Protects() {
		followUpErr = w.followUp(ctx)
	}
	if lostRace(err) || lostRace(followUpErr) {
		w.keyIsCurrent, err, followUpErr = false, nil, nil
	}
	if err != nil {
		// A store that did not answer this holder may not have answered the others.
		w.peers.seen, w.wait.countedUntil = nil, 0
	}
	w.locked(func() { w.endStep(err) })
	if followUpErr != nil && ctx.Err() == nil {
		w.sparingLog.Warn().Err(followUpErr).Msg("cannot finish the fence's work in the store, and will keep trying")
		return w.period(), nil
	}
	return w.pause(), err
}

// endStep needs w.mu.
func (w *Watch) endStep(err error) {
	w.stepsEnded, w.lastStepAt, w.lastError = w.stepsBegun, w.Clock.Elapsed(), err
	if err != nil {
		w.failedSteps++
	} else {
		w.answeredAt = w.lastStepAt
	}
}

// CatchUp checks in, after comparing the store with what this holder remembers if there is a need to.
func (w *Watch) CatchUp(ctx context.Context) error {
	var settled bool
	if w.locked(func() { settled = w.settled }); settled && w.keyIsCurrent {
		if err := w.checkIn(ctx, w.self); !lostRace(err) {
			return err
		}
	}
	const tries = 3
	err := w.compare(ctx)
	for try := 1; try < tries && lostRace(err); try++ {
		err = w.compare(ctx)
	}
	return err
}

// followUp does the work that may take more than one Step.
func (w *Watch) followUp(ctx context.Context) error {
	if err := w.awaitPeer(ctx); err != nil {
		return err
	}
	if err := w.workOffBacklog(ctx); err != nil {
		return err
	}
	switch s := w.State(); {
	case s.Phase == Moved:
		return nil
	case s.Phase == Open && !s.WorkersFenced:
		return w.tendRoll(ctx, s)
	default:
		return w.lift(ctx, s)
	}
}

// pause is short while a peer's next write can end a wait.
func (w *Watch) pause() time.Duration {
	period := w.period()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.unprotected:
		return w.settings.Heartbeat
	case !w.keyIsCurrent, !w.admitted, w.signature.Reclaiming != 0, w.state.Lifter == w.process, w.isFenceYoung():
		return period / 10
	}
	return period
}

// State returns the store's state as last read.
func (w *Watch) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}

// Protects is false while the store has no table for a fence.
func (w *Watch) Protects() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.unprotected
}

// Suspect reports evidence that the store has forgotten something. Grants stop at once, and the
// next Step raises a fence unless a peer has.
func (w *Watch) Suspect(evidence string) {
	w.locked(func() { w.settled, w.suspicion = false, evidence })
	w.wake()
}

// Refuse stops every use of the store, and drops what is buffered, until a Step finds the cluster again.
func (w *Watch) Refuse(reason error) {
	var first bool
	w.locked(func() { first, w.settled, w.refusal = w.refusal == nil, false, reason })
	if first {
		w.dropBuffers()
	}
}

func (w *Watch) dropBuffers() {
	if w.settings.OnDrop != nil {
		w.settings.OnDrop()
	}
}

// lostRace reports whether a write was refused because the store had changed since it was read.
func lostRace(err error) bool {
	return errors.Is(err, base.ErrGuard) || errors.Is(err, base.ErrChanged)
}

func (w *Watch) locked(step func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	step()
}
