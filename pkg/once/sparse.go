package once

import (
	"hash/maphash"
	"math/bits"
)

const (
	slotBytes  = 9 // an ID and its life
	slotsPerID = 2 // after a rebuild
	spareSlots = 256
)

// sparseSet holds whole IDs by open addressing, in 12 to 18 bytes each. A Go map with a life per
// ID takes twice that, and a sorted array is too slow to search. The hash only picks where to start
// comparing, so the set is exact.
type sparseSet struct {
	seed  maphash.Seed
	ids   []int64
	lives []uint8 // rotations until the slot's ID expires; 0 marks an empty slot
	count int
}

func newSparseSet(count int) sparseSet {
	slots := spareSlots + count*slotsPerID
	return sparseSet{seed: maphash.MakeSeed(), ids: make([]int64, slots), lives: make([]uint8, slots)}
}

// find returns the ID's slot, or the empty one where it belongs. There always is one: the set is
// replaced as soon as it is full.
func (s *sparseSet) find(id int64) (slot uint64, found bool) {
	slots := uint64(len(s.ids))
	slot, _ = bits.Mul64(maphash.Comparable(s.seed, id), slots)
	for s.lives[slot] != 0 {
		if s.ids[slot] == id {
			return slot, true
		}
		if slot++; slot == slots {
			slot = 0
		}
	}
	return slot, false
}

func (s *sparseSet) put(id int64, life uint8) {
	slot, found := s.find(id)
	if !found {
		s.count++
	}
	s.ids[slot], s.lives[slot] = id, life
}

// isFull is true at three quarters, beyond which a miss gets slow.
func (s *sparseSet) isFull() bool {
	return s.count >= len(s.ids)/4*3
}
