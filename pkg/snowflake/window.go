package snowflake

import (
	"cmp"
	"fmt"
	"slices"
)

// window is the time that is left to one worker: [markMs, ceilingMs). The mark starts at the
// granted floor, never falls, and lies above every ID that was issued on the worker.
type window struct{ worker, markMs, ceilingMs int64 }

// past is what the generator remembers of the clock. It keeps IDs in order; uniqueness rests on
// the windows alone.
type past struct {
	latestMs  int64 // a clock behind this has rolled back
	readMs    int64 // the last reading
	borrowing bool
}

// Grant lets the generator use a worker in the ticks that lie wholly inside [floorMs, ceilingMs),
// in Unix ms. For a worker that it has already, the floor and ceiling rise but never fall.
func (g *Generator) Grant(worker, floorMs, ceilingMs int64) error {
	if !g.layout.worker.fits(worker) {
		return fmt.Errorf("worker %d does not fit layout %s: want 0 to %d", worker, g.layout, g.layout.Workers()-1)
	}
	g.lock()
	defer g.mu.Unlock()
	i, found := g.findWindow(worker)
	if !found {
		g.windows = slices.Insert(g.windows, i, window{worker, floorMs, ceilingMs})
		return nil
	}
	w := &g.windows[i]
	if floorMs > w.markMs && worker == g.worker {
		g.left = 0
	}
	w.markMs, w.ceilingMs = max(w.markMs, floorMs), max(w.ceilingMs, ceilingMs)
	return nil
}

// Revoke stops the use of a worker at once. It returns the worker's mark, the least floor that a
// later Grant of it may have, here or in another process; or 0 if the worker was not granted.
func (g *Generator) Revoke(worker int64) (markMs int64) {
	g.lock()
	defer g.mu.Unlock()
	i, found := g.findWindow(worker)
	if !found {
		return 0
	}
	if worker == g.worker {
		g.left = 0
	}
	markMs = g.windows[i].markMs
	g.windows = slices.Delete(g.windows, i, i+1)
	return markMs
}

func (g *Generator) findWindow(worker int64) (index int, found bool) {
	return slices.BinarySearchFunc(g.windows, worker, func(w window, worker int64) int {
		return cmp.Compare(w.worker, worker)
	})
}

// Times returns the clock's reading and the latest time that the generator has used or been
// reminded of, in Unix ms. The clock has rolled back if the first is less than the second.
func (g *Generator) Times() (nowMs, latestMs int64) {
	g.lock()
	defer g.mu.Unlock()
	return g.clock.UnixMilli(), g.latestMs
}

// Remind tells the generator of a time that has already been reached, for instance before a
// restart, so that it takes an earlier clock for a rollback.
func (g *Generator) Remind(unixMs int64) {
	g.lock()
	defer g.mu.Unlock()
	g.latestMs = max(g.latestMs, unixMs)
}

// Rewind accepts a clock that has rolled back. The next ID may be less than the last one, and
// comes from a worker whose mark is behind the clock.
func (g *Generator) Rewind() {
	g.lock()
	defer g.mu.Unlock()
	g.past, g.cursor = past{}, cursor{tick: noTick}
}

// Borrow rides out a rollback in order: the generator goes on from the latest time that it used,
// and moves on as sequences fill, a tick per unit of real time at most so that its lead never
// grows. This lasts until the clock catches up, or rolls back again.
func (g *Generator) Borrow() {
	g.lock()
	defer g.mu.Unlock()
	g.borrowing, g.readMs = true, g.clock.UnixMilli()
}

// Probe returns the reason for which the generator cannot issue just now, or nil if it can or only
// has to wait for a tick. It uses nothing up, and neither waits nor calls OnStall.
func (g *Generator) Probe() error {
	g.lock()
	defer g.mu.Unlock()
	atMs, _, err := g.readClock()
	if err != nil {
		return err
	}
	_, err = g.nextOpening(g.layout.tickAt(atMs))
	return err
}
