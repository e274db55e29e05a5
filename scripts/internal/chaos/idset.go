//go:build unix

package main

import (
	"cmp"
	"slices"
	"sort"

	"github.com/firn-id/firn/pkg/snowflake"
)

const maxExamples = 10

// span is the IDs from first to last, both included.
type span struct{ first, last snowflake.ID }

// idSet counts duplicates exactly. A batch is a few runs of consecutive IDs, so it keeps 16 bytes
// for each run instead of 8 for each ID.
type idSet struct {
	settled []span // sorted and disjoint
	pending []span
	// duplicates counts each receipt of an ID after its first, among those settled.
	duplicates int64
	examples   []snowflake.ID
}

func (s *idSet) add(ids []snowflake.ID) {
	for _, id := range ids {
		if last := len(s.pending) - 1; last >= 0 && s.pending[last].last == id-1 {
			s.pending[last].last = id
		} else {
			s.pending = append(s.pending, span{id, id})
		}
	}
}

// settle checks the IDs added since its last call against each other and all earlier ones.
func (s *idSet) settle() {
	if len(s.pending) == 0 {
		return
	}
	byFirst := func(a, b span) int { return cmp.Compare(a.first, b.first) }
	lowest := slices.MinFunc(s.pending, byFirst).first
	untouched := sort.Search(len(s.settled), func(i int) bool { return s.settled[i].last >= lowest })
	spans := slices.Concat(s.settled[untouched:], s.pending)
	slices.SortFunc(spans, byFirst)
	s.settled, s.pending = append(s.settled[:untouched], spans[0]), s.pending[:0]
	for _, next := range spans[1:] {
		top := &s.settled[len(s.settled)-1]
		if next.first > top.last {
			s.settled = append(s.settled, next)
			continue
		}
		s.duplicates += int64(min(top.last, next.last)-next.first) + 1
		top.last = max(top.last, next.last)
		if len(s.examples) < maxExamples {
			s.examples = append(s.examples, next.first)
		}
	}
}
