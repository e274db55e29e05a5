package coordinator

import (
	"cmp"
	"slices"
)

const (
	// recycleFrom is the number of records from which even a spare takes any free one before a new
	// one, so that the list stays short in layouts with millions of workers.
	recycleFrom = 1024
	// spareDepthMs is how old a record's floor must be for a node to prefer it, as a spare,
	// to a new one. A spare covers only rollbacks that end above its floor.
	spareDepthMs = 60 * 60 * 1000
	// strandedFromMs is how far ahead of the store's clock the past of a released record must be to count.
	strandedFromMs = 1000
)

// candidate is a record that a node may try to take.
type candidate struct {
	Entry
	record
}

// claimant is what a node knows of itself when it looks at the pool.
type claimant struct {
	name           string
	held           []int64
	workers        int64 // the size of the pool
	nowMs, storeMs int64
	graceMs        int64
	// latestPastMs is the furthest ahead that the past of a record of its own may be.
	latestPastMs int64
	// leastFloorMs is where every new window starts at the earliest, since the store lost writes.
	leastFloorMs int64
	// share is how many workers its name may hold and leave stranded, together. 0 is no limit.
	share int64
	// namesakes has the version at which each record that another holds under its name was first
	// seen, by token. One that has changed since has a live holder.
	namesakes map[string]int64
}

// pool is a claimant's view of the records at one moment.
type pool struct {
	claimant
	candidates []candidate // the lowest floor first
	records    int
	unused     int64 // numbers that have no record yet
	ownPastMs  int64 // the latest past on any record that was last held under the claimant's name
	// stranded counts the records of that name which are of use to nobody: abandoned in a crash, or
	// released with a past that is ahead of the store's clock.
	stranded int64
	chosen   int64 // that add to what the name has
}

func surveyPool(snapshot Snapshot, me claimant) pool {
	p := pool{claimant: me, records: len(snapshot.Entries), unused: max(me.workers-snapshot.NextWorker, 0)}
	p.namesakes = map[string]int64{}
	for _, entry := range snapshot.Entries {
		r, author := parseRecord(entry.Data)
		if author != byFirn || entry.Worker >= me.workers {
			continue
		}
		if entry.Worker >= snapshot.NextWorker {
			p.unused-- // made by CreateAt
		}
		own, past := me.name != "" && r.Holder == me.name && r.LentUntilMs == 0, r.pastMs(me.graceMs)
		if own {
			p.ownPastMs = max(p.ownPastMs, past)
		}
		if own && !slices.Contains(me.held, entry.Worker) {
			p.countStranded(entry, r, me.namesakes)
		}
		retake := own && r.Role == roleReleased && past <= me.latestPastMs
		if (retake || r.free(me.nowMs, me.storeMs)) && !slices.Contains(me.held, entry.Worker) {
			p.candidates = append(p.candidates, candidate{entry, r})
		}
	}
	slices.SortStableFunc(p.candidates, func(a, b candidate) int { return cmp.Compare(a.floorMs(), b.floorMs()) })
	return p
}

func (p *pool) countStranded(entry Entry, r record, seenBefore map[string]int64) {
	if r.Role == roleReleased {
		if p.isAhead(r) {
			p.stranded++
		}
		return
	}
	if r.floorMs() <= p.storeMs {
		return
	}
	first, seen := seenBefore[r.Token]
	if !seen {
		first = entry.Version
	}
	if p.namesakes[r.Token] = first; entry.Version == first {
		p.stranded++
	}
}

func (p *pool) isAhead(released record) bool {
	return released.pastMs(p.graceMs) > p.storeMs+strandedFromMs
}

// overShare reports whether the claimant may take only what its name has stranded, so that one node
// which keeps crashing, or whose clock flaps, cannot empty the pool.
func (p *pool) overShare() bool {
	return p.share > 0 && p.stranded > 0 && p.stranded+int64(len(p.held))+p.chosen >= p.share
}

func (p *pool) free() int64 { return p.unused + int64(len(p.candidates)) }

// crowded reports whether three quarters of the pool is held, when the rest is kept for real need.
func (p *pool) crowded() bool { return p.free()*4 <= p.workers }

type choice int

const (
	chooseNothing choice = iota
	chooseCandidate
	chooseNew
)

// choose picks where the next worker comes from, and takes it out of the view: a record last held
// under the claimant's name, then any free record, then a new number. Numbers come last because
// they are never given back, and a Leaf node that shares the store can use only a new one.
func (p *pool) choose(spare bool) (candidate, choice) {
	if p.overShare() {
		i := slices.IndexFunc(p.candidates, func(c candidate) bool { return c.Holder == p.name && c.Role == roleReleased && p.isAhead(c.record) })
		if i < 0 {
			return candidate{}, chooseNothing
		}
		return p.remove(i), chooseCandidate
	}
	i := p.ownRecord(spare)
	if i < 0 {
		i = p.freeRecord(spare)
	}
	switch {
	case i >= 0:
		p.chosen++
		return p.remove(i), chooseCandidate
	case p.unused > 0:
		p.chosen++
		p.unused--
		p.records++
		return candidate{}, chooseNew
	}
	return candidate{}, chooseNothing
}

// ownRecord returns the index of a candidate last held under the claimant's name, or -1. To be
// active it is the one used last, so that a restart keeps its worker ID; to be a spare, the first.
func (p *pool) ownRecord(spare bool) int {
	own := -1
	for i, c := range p.candidates {
		if p.name != "" && c.Holder == p.name && (!spare || own < 0 && p.suitsSpare(c)) {
			if own < 0 || c.floorMs() > p.candidates[own].floorMs() {
				own = i
			}
		}
	}
	return own
}

// freeRecord returns the index of a candidate to take in place of a new number, or -1. An active
// worker takes the one used last, which leaves the old floors to spares, so that they need no new
// numbers either. Once the pool has stopped growing, both take the one that has been free longest.
func (p *pool) freeRecord(spare bool) int {
	if len(p.candidates) == 0 || p.candidates[0].floorMs() > p.nowMs {
		return -1
	}
	switch {
	case p.unused <= 0 || p.records >= recycleFrom || spare && p.suitsSpare(p.candidates[0]):
		return 0
	case spare:
		return -1
	}
	last := 0
	for i, c := range p.candidates {
		if c.floorMs() > p.candidates[last].floorMs() && c.floorMs() <= p.nowMs {
			last = i
		}
	}
	return last
}

// suitsSpare reports whether a record covers a deep rollback, or as much as a new one would.
func (p *pool) suitsSpare(c candidate) bool {
	return c.floorMs() <= max(p.nowMs-spareDepthMs, p.leastFloorMs)
}

func (p *pool) remove(i int) candidate {
	removed := p.candidates[i]
	p.candidates = slices.Delete(p.candidates, i, i+1)
	return removed
}
