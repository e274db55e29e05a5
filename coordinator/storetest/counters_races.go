package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/firn-id/firn/pkg/segment"
)

// racingTagCreates starts on an empty store, so the racers also race to set it up.
func racingTagCreates(s *counterSuite) {
	spellings := [][racers]string{
		{"abc", "Abc", "aBc", "abC", "ABc", "ABC"},
		{"same", "same", "same", "same", "same", "same"},
		{"XYZ", "xYZ", "XyZ", "XYz", "xyZ", "xyz"},
		{"own0", "own1", "own2", "own3", "own4", "own5"},
	}
	won := make([][]segment.Tag, racers)
	s.race(func(racer int, store CounterStore) error {
		for _, names := range spellings {
			tag := segment.Tag{Name: names[racer], Next: int64(racer), Step: 1, Delta: int64(1 + racer)}
			if err := store.CreateTag(s.Context(), tag); err == nil {
				won[racer] = append(won[racer], tag)
			} else if !errors.Is(err, segment.ErrTagExists) {
				return err
			}
		}
		return nil
	})
	winners := slices.Concat(won...)
	if len(winners) != 3+racers {
		s.Fatalf("want one abc, one same, one xyz and every own, got %+v", winners)
	}
	s.wantTags(winners...)
}

// sharedTagCreates uses one client, so that the calls can share a trip.
func sharedTagCreates(s *counterSuite) {
	winners := []segment.Tag{s.create(plainTag("old"))}
	names := []string{"a", "b", "B", "c", "c", "OLD", "d", "D", "e"}
	errs := make([]error, len(names))
	tagOf := func(i int) segment.Tag {
		return segment.Tag{Name: names[i], Next: int64(i), Step: 1, Delta: int64(1 + i)}
	}
	var creating sync.WaitGroup
	for i := range names {
		creating.Go(func() { errs[i] = s.store.CreateTag(s.Context(), tagOf(i)) })
	}
	creating.Wait()
	for i, err := range errs {
		if err == nil {
			winners = append(winners, tagOf(i))
		} else {
			s.wantErr(err, segment.ErrTagExists)
		}
	}
	if len(winners) != 6 {
		s.Fatalf("want old, and one each of a to e, got %+v", winners)
	}
	s.wantTags(winners...)
}

// racingTagUpdates takes single values past 2^53, and allows no update to fail for the contention.
func racingTagUpdates(s *counterSuite) {
	const start, winsEach = 1 << 60, 25
	tag := s.create(segment.Tag{Name: "orders", Next: start, Step: 1, Delta: 1, Strict: true})
	taken := make([][]int64, racers)
	var acknowledged atomic.Int64
	s.race(func(racer int, store CounterStore) error {
		for range winsEach {
			atLeast := start + acknowledged.Load()
			var value int64
			err := store.UpdateTag(s.Context(), tag.Name, func(stored segment.Tag) (int64, error) {
				if value = stored.Next; value < atLeast {
					return 0, fmt.Errorf("read %d after %d was acknowledged", value, atLeast)
				}
				return addOne(stored)
			})
			if err != nil {
				return err
			}
			acknowledged.Add(1)
			taken[racer] = append(taken[racer], value)
		}
		return nil
	})
	for _, value := range slices.Sorted(slices.Values(slices.Concat(taken...))) {
		if value != tag.Next {
			s.Fatalf("got %d, want %d: a value was repeated or skipped", value, tag.Next)
		}
		tag.Next++
	}
	s.wantTags(tag)
}

func racingPins(s *counterSuite) {
	offered, seen := make([]string, racers), make([]string, racers)
	s.race(func(racer int, store CounterStore) (err error) {
		offered[racer] = fmt.Sprint("racer ", racer)
		seen[racer], err = store.Pin(s.Context(), "leases", offered[racer])
		return err
	})
	if len(slices.Compact(slices.Clone(seen))) != 1 || !slices.Contains(offered, seen[0]) {
		s.Fatalf("the racers saw %q", seen)
	}
	s.wantPin(s.peer, "leases", "", seen[0])
}
