package segment

const (
	// maxCounters is how many counters an Allocator has before it drops idle ones. It is high, as
	// dropping one skips its buffered values.
	maxCounters = 100_000
	// maxTurns is how many counters are considered for each one that is added.
	maxTurns = 64
)

// idle is the part of an Allocator that bounds its counters. It needs the Allocator's mu, which is
// taken before a Counter's.
type idle struct {
	limit int
	// queue has every counter in memory, in the order in which they are considered for dropping.
	queue           []*Counter
	dropped         map[string]remains
	servedByDropped int64
}

// remains is what is kept of a dropped counter. Without the high-water mark, a tag that was set back
// meanwhile would repeat its values.
type remains struct{ highWater, served int64 }

func (a *Allocator) wasDropped(name string) bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	_, dropped := a.dropped[name]
	return dropped
}

// keep puts a new or dropped counter into memory and returns it, unless its tag has another there:
// then it returns that one. So a tag never has two buffers, and Discard reaches the one that it has.
func (a *Allocator) keep(c *Counter) *Counter {
	a.mu.Lock()
	defer a.mu.Unlock()
	if kept := a.counters[c.name]; kept != nil {
		return kept
	}
	a.makeRoom()
	before := a.dropped[c.name]
	delete(a.dropped, c.name)
	a.servedByDropped -= before.served
	a.counters[c.name], a.queue = c, append(a.queue, c)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.tag.Next, c.served, c.servedAtFetch = before.highWater, before.served, before.served
	c.used, c.dropped = true, false
	return c
}

// makeRoom drops counters that have not been used since their last turn. It never gives one two
// turns in a row, so counters that are in use may pass the limit until they fall idle.
func (a *Allocator) makeRoom() {
	for turns := min(maxTurns, len(a.queue)/2); turns > 0 && len(a.queue) >= a.limit; turns-- {
		c := a.queue[0]
		a.queue[0], a.queue = nil, a.queue[1:]
		left, dropped := c.dropIfIdle()
		if !dropped {
			a.queue = append(a.queue, c)
			continue
		}
		delete(a.counters, c.name)
		a.dropped[c.name] = left
		a.servedByDropped += left.served
	}
}

func (c *Counter) dropIfIdle() (_ remains, dropped bool) {
	c.lock()
	defer c.mu.Unlock() // no block is opened, so that the next call sets used
	if c.used || c.fetching || len(c.waiters) > 0 {
		c.used = false
		return remains{}, false
	}
	left := remains{c.tag.Next, c.served}
	c.dropped, c.ranges, c.fetcher = true, nil, fetcher{}
	return left, true
}
