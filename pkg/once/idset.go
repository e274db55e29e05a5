package once

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

const (
	// fullLife counts the generation under way too, so that an ID lasts at least the span.
	fullLife = generations + 1

	regionBits = 16 // one Roaring container
	regionMask = 1<<regionBits - 1
	// denseIDs is how many IDs a region needs for a bitmap to be clearly the smaller home.
	denseIDs = 64
	// regionOverheadBytes covers a region, its bitmap's headers and its entry in the map.
	regionOverheadBytes = 320
	// maxArrayIDs is where Roaring turns an array, which may be half empty, into 8 KiB of bits.
	maxArrayIDs = 4096
)

// idSet holds IDs in two ways: a bitmap for each dense region of 65,536 numbers, and one table for
// the rest, since Roaring spends a whole container on an ID with no neighbours. All generations
// share both, so a look-up costs the same however many are live.
//
// A region that has a bitmap has no ID in the table. Every ID that was added is in the set, or no
// higher than forgottenUpTo.
type idSet struct {
	sparse                 sparseSet
	dense                  map[int64]*region // by id >> regionBits
	denseCount, denseBytes int

	forgottenUpTo int64
	evicted       int64
}

// region expires as a whole, with the ID that was added last.
type region struct {
	offsets *roaring.Bitmap
	count   int
	life    uint8
}

func (r *region) add(id int64, life uint8) {
	if r.offsets.CheckedAdd(uint32(id & regionMask)) {
		r.count++
	}
	r.life = max(r.life, life)
}

func (r *region) bytes() int {
	size := int(r.offsets.GetSizeInBytes())
	if r.count <= maxArrayIDs {
		size *= 2
	}
	return regionOverheadBytes + size
}

func (s *idSet) contains(id int64) bool {
	if r := s.dense[id>>regionBits]; r != nil {
		return r.offsets.Contains(uint32(id & regionMask))
	}
	_, found := s.sparse.find(id)
	return found
}

func (s *idSet) add(id int64) {
	r := s.dense[id>>regionBits]
	if r == nil {
		s.sparse.put(id, fullLife)
		return
	}
	count, bytes := r.count, r.bytes()
	r.add(id, fullLife)
	s.denseCount += r.count - count
	s.denseBytes += r.bytes() - bytes
}

func (s *idSet) forget(id int64) {
	s.forgottenUpTo = max(s.forgottenUpTo, id)
}

func (s *idSet) bytes() int {
	return len(s.sparse.ids)*slotBytes + s.denseBytes
}

// piece is what expires or is evicted together: one sparse ID, or a region.
type piece struct {
	highestID int64
	region    *region // nil for a sparse ID
	life      uint8
}

// rebuilt returns the set as it is after some rotations, with the regions that have become dense
// promoted, and within maxBytes. It changes nothing that contains reads.
func (s *idSet) rebuilt(rotations uint8, maxBytes int) *idSet {
	next := &idSet{dense: map[int64]*region{}, forgottenUpTo: s.forgottenUpTo, evicted: s.evicted}
	pieces := make([]piece, 0, s.sparse.count+len(s.dense))
	age := func(p piece) {
		if p.life <= rotations {
			next.forget(p.highestID)
			return
		}
		p.life -= rotations
		pieces = append(pieces, p)
	}
	for slot, life := range s.sparse.lives {
		if life != 0 {
			age(piece{highestID: s.sparse.ids[slot], life: life})
		}
	}
	for number, r := range s.dense {
		age(piece{highestID: number<<regionBits | int64(r.offsets.Maximum()), region: r, life: r.life})
	}
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.highestID, b.highestID) })
	next.fill(next.evict(promote(pieces), maxBytes))
	return next
}

// promote replaces, in place, each dense run of the sorted pieces with a region.
func promote(pieces []piece) []piece {
	kept := pieces[:0]
	for len(pieces) > 0 {
		length := 1
		for length < len(pieces) && pieces[length].highestID>>regionBits == pieces[0].highestID>>regionBits {
			length++
		}
		run := pieces[:length]
		pieces = pieces[length:]
		if length < denseIDs {
			kept = append(kept, run...)
			continue
		}
		r := &region{offsets: roaring.New()}
		for _, p := range run {
			r.add(p.highestID, p.life)
		}
		kept = append(kept, piece{highestID: run[length-1].highestID, region: r, life: r.life})
	}
	return kept
}

// evict returns the highest of the sorted pieces that fit. Dropping the lowest keeps forgottenUpTo
// low, and with it the most misses certain.
func (s *idSet) evict(pieces []piece, maxBytes int) []piece {
	bytes, firstKept := spareSlots*slotBytes, 0
	for i, p := range slices.Backward(pieces) {
		count, size := 1, slotsPerID*slotBytes
		if p.region != nil {
			count, size = p.region.count, p.region.bytes()
		}
		if bytes += size; bytes > maxBytes {
			firstKept = max(firstKept, i+1)
			s.forget(p.highestID)
			s.evicted += int64(count)
		}
	}
	return pieces[firstKept:]
}

func (s *idSet) fill(pieces []piece) {
	for _, p := range pieces {
		if r := p.region; r != nil {
			r.life = p.life
			s.dense[p.highestID>>regionBits] = r
			s.denseCount += r.count
			s.denseBytes += r.bytes()
		}
	}
	s.sparse = newSparseSet(len(pieces) - len(s.dense))
	for _, p := range pieces {
		if p.region == nil {
			s.sparse.put(p.highestID, p.life)
		}
	}
}
