package snowflake

import (
	"math"
	"time"
)

const noTick = -1

// shardSpread is how far the sequence's start varies at low rates, so that id % shards is even for
// every power of two up to it.
const shardSpread = 1024

// cursor is the place of the next ID. It only moves up: by sequence, then worker, then tick.
type cursor struct {
	tick, worker int64
	next         ID
	left         int64 // sequence numbers of this worker in this tick

	issued     int64         // in this tick
	singles    int64         // attempts of Next since this tick was opened
	headroom   int64         // what batches leave of this tick for Next
	borrowedAt time.Duration // by Clock.Elapsed, when a tick was last borrowed
}

// take makes one attempt to issue up to want IDs. If it gets none, it returns either how long it
// is until the next usable tick or the cause.
func (g *Generator) take(want int, c *call) (run Run, wait time.Duration, cause error) {
	g.lock()
	defer g.mu.Unlock()
	atMs, borrowed, err := g.readClock()
	if err != nil {
		c.sinceMs = math.MaxInt64 // it may have been read from the clock that is wrong
		return Run{}, 0, err
	}
	c.sinceMs = max(min(c.sinceMs, atMs), g.layout.epochMs)
	present := g.layout.tickAt(atMs)
	// Any tick since the call began will do, so a caller that overslept loses no capacity.
	oldest := present
	if c.sinceMs != atMs && !borrowed {
		oldest = g.layout.tickAt(c.sinceMs)
	}

	ready := g.tick >= oldest && g.hasRoom(c)
	if !ready && g.tick < present {
		ready = g.open(max(g.tick+1, oldest), want) || g.open(present, want)
	}
	if !c.batch {
		g.singles++
	}
	if !ready {
		opening, err := g.nextOpening(present)
		if err != nil {
			return Run{}, 0, err
		}
		if !borrowed {
			return Run{}, millis(g.layout.startMs(opening) - atMs), nil
		}
		if wait, err := g.borrowTick(opening, want); wait > 0 || err != nil {
			return Run{}, wait, err
		}
	}
	// A reading beyond the tick has not been checked against any window, and may be years out.
	g.latestMs = max(g.latestMs, min(atMs, g.layout.startMs(g.tick+1)-1))
	run = g.cut(min(int64(want), g.room(c)))
	if !c.batch && !borrowed {
		g.lend()
	}
	return run, 0, nil
}

// readClock returns the time at which to issue: the clock's, or the latest one while borrowing.
func (g *Generator) readClock() (atMs int64, borrowed bool, err error) {
	nowMs := g.clock.UnixMilli()
	g.borrowing = g.borrowing && nowMs >= g.readMs && nowMs < g.latestMs
	g.readMs = nowMs
	atMs = max(nowMs, g.latestMs)
	switch {
	case nowMs < g.latestMs && !g.borrowing:
		return 0, false, ErrClockBehind
	case atMs < g.layout.epochMs || atMs >= g.endMs:
		return 0, false, g.layout.CheckTime(time.UnixMilli(atMs))
	}
	return atMs, g.borrowing, nil
}

// room returns how many IDs the call may take from the cursor's worker.
func (g *Generator) room(c *call) int64 {
	if c.batch && g.left > 0 && g.worker == g.windows[len(g.windows)-1].worker {
		return g.left - g.headroom
	}
	return g.left
}

// hasRoom reports whether the cursor's tick has an ID for the call, moving on to the next worker if need be.
func (g *Generator) hasRoom(c *call) bool {
	if g.room(c) > 0 {
		return true
	}
	above, _ := g.findWindow(g.worker + 1)
	return g.layout.SortsByWorker() && g.enter(g.tick, above)
}

// open moves the cursor to a later tick, if a worker can use it.
func (g *Generator) open(tick int64, want int) bool {
	if !g.enter(tick, 0) {
		return false
	}
	half := g.layout.Sequences() / 2
	g.headroom = min(2*g.singles, half/2)
	if busy := g.issued >= half || int64(want) >= half; !busy {
		skip := int64(scramble(uint64(g.next)) % uint64(min(shardSpread, half)))
		g.next += g.layout.sequence.put(skip)
		g.left -= skip
	}
	g.issued, g.singles = 0, 0
	return true
}

// enter gives a whole tick of the first worker that can use it, from windows[from] on, to the cursor.
//
// Every ID comes from here, and this is why none comes twice:
//   - the tick lies wholly inside the worker's window;
//   - the mark moves past the tick, so that the worker cannot enter it again.
func (g *Generator) enter(tick int64, from int) bool {
	startMs, endMs := g.layout.startMs(tick), g.layout.startMs(tick+1)
	for i := from; i < len(g.windows); i++ {
		if w := &g.windows[i]; startMs >= w.markMs && endMs <= w.ceilingMs {
			w.markMs = endMs
			g.tick, g.worker, g.left = tick, w.worker, g.layout.Sequences()
			g.next = g.layout.time.put(tick) | g.datacenter | g.layout.worker.put(w.worker)
			return true
		}
	}
	return false
}

func (g *Generator) cut(count int64) Run {
	run := Run{First: g.next, Count: int(count), Step: int64(g.layout.sequence.put(1))}
	g.next += g.layout.sequence.put(count)
	g.left -= count
	g.issued += count
	return run
}

// nextOpening returns the first tick after the cursor's, from the present one on, that no mark
// forbids; or ErrNoWindow if it is a ceiling, or the lack of a worker, that forbids the present one.
func (g *Generator) nextOpening(present int64) (int64, error) {
	lowestMarkMs, usable := int64(math.MaxInt64), g.tick == present
	for _, w := range g.windows {
		lowestMarkMs = min(lowestMarkMs, w.markMs)
		usable = usable || w.markMs <= g.layout.startMs(present) && g.layout.startMs(present+1) <= w.ceilingMs
	}
	switch {
	case len(g.windows) == 0:
		return 0, ErrNoWindow
	case lowestMarkMs > g.layout.startMs(present):
		return max(g.layout.tickAt(min(lowestMarkMs, g.endMs)-1)+1, g.tick+1), nil
	case !usable:
		return 0, ErrNoWindow
	}
	return max(present, g.tick+1), nil
}

// borrowTick opens a tick that the clock has not reached, or says how long to wait before that.
func (g *Generator) borrowTick(tick int64, want int) (time.Duration, error) {
	now := g.clock.Elapsed()
	if wait := g.borrowedAt + g.layout.Unit() - now; wait > 0 && g.borrowedAt != 0 {
		return wait, nil
	}
	// The tick counts as reached even if it cannot be opened, so that OnStall knows what to grant.
	g.latestMs = g.layout.startMs(tick)
	if g.latestMs >= g.endMs {
		return 0, g.layout.CheckTime(time.UnixMilli(g.latestMs))
	}
	if !g.open(tick, want) {
		return 0, ErrNoWindow
	}
	g.borrowedAt = now
	return 0, nil
}

// scramble is a multiplicative hash. It stands in for a random number and keeps runs repeatable.
func scramble(x uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * golden
	x = (x ^ x>>32) * golden
	return x >> 33
}
