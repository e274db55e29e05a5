package register

import (
	"cmp"
	"context"
	"iter"
	"slices"
)

// spans are in order of their numbers.
type spans []span

// readSpans returns all the batches of a space. A million codes have about a hundred spans.
func (s Store) readSpans(ctx context.Context, space string) (all spans, _ error) {
	err := s.books().EachBookRow(ctx, counterOf(space), spanLetter, func(name, value string) error {
		one, err := decode[span](name, value)
		all = append(all, one)
		return err
	})
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	return slices.CompactFunc(all, func(a, b span) bool { return a.First == b.First }), err // Redis may list one twice
}

func (s span) end() int64 { return s.First + int64(s.Length) }

func (s span) skips(number int64) bool {
	_, skipped := slices.BinarySearch(s.Skipped, int32(number-s.First))
	return skipped
}

func (all spans) count() (codes int64) {
	for _, s := range all {
		codes += int64(s.Length) - int64(len(s.Skipped))
	}
	return codes
}

func (all spans) of(batch string) spans {
	return slices.DeleteFunc(slices.Clone(all), func(s span) bool { return s.Batch != batch })
}

func (all spans) batchOf(number int64) (batch string, found bool) {
	i, _ := slices.BinarySearchFunc(all, number, func(s span, number int64) int { return cmp.Compare(s.end()-1, number) })
	if i == len(all) || number < all[i].First || all[i].skips(number) {
		return "", false
	}
	return all[i].Batch, true
}

// pages yields the numbers, a write's worth at a time.
func (all spans) pages() iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for _, s := range all {
			var numbers []int64
			for number := s.First; number < s.end(); number++ {
				if !s.skips(number) {
					numbers = append(numbers, number)
				}
			}
			for page := range slices.Chunk(numbers, recordsPerWrite) {
				if !yield(page) {
					return
				}
			}
		}
	}
}
