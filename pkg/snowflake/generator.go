package snowflake

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// MaxWait is the longest that a call to a Generator waits before it fails.
const MaxWait = 5 * time.Second

// Reasons for which a Generator cannot issue, beside [ErrBeforeEpoch] and [ErrTimeExhausted].
var (
	ErrClockBehind = errors.New("the clock is behind a time that was already used")
	ErrNoWindow    = errors.New("no worker has a window for the present time")
	ErrOverloaded  = errors.New("more IDs are wanted than the workers can issue in 5s")
)

// Config sets up a Generator. Its zero value is valid.
type Config struct {
	Layout     Layout // the default one if zero
	Datacenter int64
	Clock      Clock // the system's if nil

	// OnStall decides what a call does about ErrClockBehind or ErrNoWindow. It may use the
	// generator to mend the cause. The call fails at once on an error with no wait. Otherwise it
	// waits and tries again, and fails with that error, or the cause, at MaxWait.
	// If nil, a clock that is behind by up to 5 ms is waited out, and all else fails.
	OnStall func(cause error) (wait time.Duration, err error)
}

// Generator issues IDs that rise strictly, except across [Generator.Rewind]. It is safe for
// concurrent use.
//
// An ID's tick lies between the start and the end of the call that got it, with two exceptions:
// [Generator.Borrow], and Next called over a million times a second. Up to 128 IDs then share a
// reading of the clock, for a millisecond or as long as Go's timers are late.
type Generator struct {
	layout     Layout
	endMs      int64
	datacenter ID // shifted into place
	clock      Clock
	onStall    func(error) (time.Duration, error)

	// Batches take turns, first come first served, so that none waits for those behind it.
	batchTurn chan struct{}
	queuedIDs atomic.Int64

	mu      sync.Mutex
	windows []window // in ascending order of worker
	past
	cursor
	burst burst
}

// NewGenerator returns a generator with no workers. It issues nothing before [Generator.Grant].
func NewGenerator(config Config) (*Generator, error) {
	layout := config.Layout
	if layout == (Layout{}) {
		layout = DefaultLayout()
	}
	if layout.worker.bits == 0 {
		return nil, fmt.Errorf("layout %s has no worker field to keep generators apart, so it is for decoding only", layout)
	}
	if !layout.datacenter.fits(config.Datacenter) {
		return nil, fmt.Errorf("datacenter %d does not fit layout %s: want 0 to %d",
			config.Datacenter, layout, layout.Datacenters()-1)
	}
	g := &Generator{
		layout:     layout,
		endMs:      layout.End().UnixMilli(),
		datacenter: layout.datacenter.put(config.Datacenter),
		clock:      config.Clock,
		onStall:    config.OnStall,
		batchTurn:  make(chan struct{}, 1),
		cursor:     cursor{tick: noTick},
	}
	if g.clock == nil {
		g.clock = SystemClock{}
	}
	// A burst is ended by a real timer, which means nothing to another clock.
	g.burst.enabled = g.clock == SystemClock{} && layout.sequence.shift == 0
	if g.onStall == nil {
		g.onStall = g.waitOutSmallRollback
	}
	return g, nil
}

// NewFixed returns a generator that uses one worker from the next tick on. It is up to the caller
// that no other process uses that worker, and that the clock does not go back across a restart.
func NewFixed(config Config, worker int64) (*Generator, error) {
	g, err := NewGenerator(config)
	if err != nil {
		return nil, err
	}
	nowMs := g.clock.UnixMilli()
	g.Remind(nowMs)
	// A predecessor may have used the present tick.
	if err := g.Grant(worker, nowMs+1, math.MaxInt64); err != nil {
		return nil, err
	}
	return g, nil
}

// Next returns one ID.
func (g *Generator) Next() (ID, error) {
	if id, ok := g.burst.take(); ok {
		return id, nil
	}
	return g.nextByTheClock()
}

func (g *Generator) nextByTheClock() (ID, error) {
	call := call{sinceMs: math.MaxInt64}
	for {
		run, wait, cause := g.take(1, &call)
		if run.Count > 0 {
			return run.First, nil
		}
		if err := g.pause(&call, wait, cause); err != nil {
			return 0, err
		}
	}
}

// Fill sets every element of ids to a new ID, in rising order, or sets none and fails.
func (g *Generator) Fill(ids []ID) error {
	var few [8]Run
	runs, err := g.AppendRuns(few[:0], len(ids))
	for _, run := range runs {
		for i := range run.Count {
			ids[i] = run.At(i)
		}
		ids = ids[run.Count:]
	}
	return err
}

// AppendRuns issues count rising IDs and appends them to dst as runs, which is far cheaper than
// Fill. On an error it appends nothing.
func (g *Generator) AppendRuns(dst []Run, count int) ([]Run, error) {
	if count < 0 {
		return dst, fmt.Errorf("cannot issue %d IDs", count)
	}
	limit := g.batchLimit()
	if int64(count) > limit {
		return dst, ErrOverloaded
	}
	defer g.queuedIDs.Add(-int64(count))
	if g.queuedIDs.Add(int64(count)) > limit {
		return dst, ErrOverloaded
	}
	call := call{batch: true, sinceMs: g.clock.UnixMilli(), deadline: g.clock.Elapsed() + MaxWait}
	// This wait is bounded too, since every batch ahead has an earlier deadline.
	g.batchTurn <- struct{}{}
	defer func() { <-g.batchTurn }()

	start := len(dst)
	for missing := count; missing > 0; {
		run, wait, cause := g.take(missing, &call)
		if run.Count == 0 {
			if err := g.pause(&call, wait, cause); err != nil {
				return dst[:start], err
			}
			continue
		}
		if len(dst) > start && run.First <= dst[len(dst)-1].Last() {
			dst, missing = dst[:start], count // a Rewind came between: drop what would not rise
		}
		dst, missing = append(dst, run), missing-run.Count
	}
	return dst, nil
}

// batchLimit returns how many IDs may be queued: what the workers issue in four seconds.
func (g *Generator) batchLimit() int64 {
	g.lock()
	defer g.mu.Unlock()
	perTick := min(max(int64(len(g.windows)), 1)*g.layout.Sequences(), math.MaxInt32)
	return perTick * (4000 / g.layout.unitMs)
}

// call is the state of one Next or batch across its attempts.
type call struct {
	batch    bool
	sinceMs  int64         // the earliest clock reading during the call
	deadline time.Duration // by Clock.Elapsed; set at the first pause if 0
	retries  int
}

// pause deals with an attempt that got nothing. A nil error means: try again.
func (g *Generator) pause(c *call, wait time.Duration, cause error) error {
	failure := ErrOverloaded
	if cause != nil {
		if !errors.Is(cause, ErrClockBehind) && !errors.Is(cause, ErrNoWindow) {
			return cause
		}
		if wait, failure = g.onStall(cause); failure == nil {
			failure = cause
		} else if wait <= 0 {
			return failure
		}
	}
	if wait > 0 {
		c.retries = 0
	} else if c.retries++; c.retries > 3 {
		wait = time.Millisecond // never spin on an OnStall that mends nothing
	}
	now := g.clock.Elapsed()
	if c.deadline == 0 {
		c.deadline = now + MaxWait
	}
	if now+wait > c.deadline {
		return failure
	}
	if wait > 0 {
		g.clock.Sleep(wait)
	}
	return nil
}

func (g *Generator) waitOutSmallRollback(cause error) (time.Duration, error) {
	nowMs, latestMs := g.Times()
	if errors.Is(cause, ErrClockBehind) && latestMs-nowMs <= 5 {
		return millis(latestMs - nowMs), nil
	}
	return 0, cause
}

// millis saturates, since a Duration holds only 292 years.
func millis(ms int64) time.Duration {
	return time.Duration(min(max(ms, 0), math.MaxInt32)) * time.Millisecond
}
