package segment

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// faultySource is a Source in memory that can be slow, down or frozen. The real ones are tested
// against the contract suite.
type faultySource struct {
	mu                sync.Mutex
	tags              map[string]Tag
	latency           time.Duration
	down              bool
	updates, listings int
}

func (s *faultySource) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *faultySource) reach(ctx context.Context, count *int) error {
	var latency time.Duration
	var down bool
	if s.set(func() { *count++; latency, down = s.latency, s.down }); down {
		return errors.New("connection refused")
	}
	select {
	case <-time.After(latency):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *faultySource) CreateTag(_ context.Context, tag Tag) error {
	s.set(func() { s.tags[tag.Name] = tag })
	return nil
}

func (s *faultySource) TagNames(ctx context.Context) (names []string, err error) {
	err = s.reach(ctx, &s.listings)
	s.set(func() { names = slices.Collect(maps.Keys(s.tags)) })
	return names, err
}

func (s *faultySource) UpdateTag(ctx context.Context, name string, update func(Tag) (int64, error)) error {
	err := s.reach(ctx, &s.updates)
	s.set(func() {
		tag, found := s.tags[name]
		if err == nil && !found {
			err = ErrUnknownTag
		} else if err == nil {
			if tag.Next, err = update(tag); err == nil {
				s.tags[name] = tag
			}
		}
	})
	return err
}

func plain(step int64) Tag { return Tag{Name: "t", Next: 1, Step: step, Delta: 1} }

func sourceOf(tag Tag) *faultySource {
	return &faultySource{tags: map[string]Tag{tag.Name: tag}, latency: time.Millisecond}
}

func counterOn(t *testing.T, source Source, config Config) *Counter {
	t.Helper()
	a := NewAllocator(source, config)
	t.Cleanup(a.Close)
	c, err := a.Counter(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func values(t *testing.T, c *Counter, count int) (all []int64) {
	t.Helper()
	if count == 1 {
		value, err := c.Next(t.Context())
		if err != nil {
			t.Error(err)
		}
		return []int64{value}
	}
	ranges, err := c.AppendRanges(t.Context(), nil, count)
	for _, r := range ranges {
		for i := range r.Count {
			all = append(all, r.At(i))
		}
	}
	if err != nil || len(all) != count {
		t.Errorf("%d of %d values: %v", len(all), count, err)
	}
	return all
}

func wantFailure(t *testing.T, c *Counter, want error, within time.Duration) error {
	t.Helper()
	began := time.Now()
	_, err := c.Next(t.Context())
	if !errors.Is(err, want) || time.Since(began) > within {
		t.Fatalf("got %v after %s of virtual time; want %v", err, time.Since(began), want)
	}
	return err
}

func TestOneCounterLeavesNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := counterOn(t, sourceOf(Tag{Name: "t", Next: 10, Step: 7, Delta: 3, Remainder: 2}), Config{})
		want := int64(11)
		for i := range 500 {
			for _, value := range values(t, c, 1+i%3*i%40) {
				if value != want {
					t.Fatalf("got %d, want %d", value, want)
				}
				want += 3
			}
		}
		if status := c.allocator.Status()[0]; status.Served != (want-11)/3 {
			t.Errorf("%+v after %d values", status, (want-11)/3)
		}
	})
}

func TestABurstSharesFetchesAndRepeatsNothing(t *testing.T) {
	for _, strict := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			tag := plain(10)
			tag.Strict = strict
			source := sourceOf(tag)
			counters := []*Counter{counterOn(t, source, Config{}), counterOn(t, source, Config{}), counterOn(t, source, Config{})}
			got := make([][]int64, 200)
			var callers sync.WaitGroup
			for i := range got {
				callers.Go(func() {
					for n := range 100 {
						node := i
						if strict {
							node += n // values must rise whichever node is asked
						}
						got[i] = append(got[i], values(t, counters[node%3], 1+i%2*n%25)...)
					}
					if !slices.IsSorted(got[i]) {
						t.Errorf("strict %v: a caller's values fall", strict)
					}
				})
			}
			callers.Wait()
			synctest.Wait()
			all := slices.Sorted(slices.Values(slices.Concat(got...)))
			if total := len(all); len(slices.Compact(all)) != total || source.updates > 1000 || strict && all[total-1] != int64(total) {
				t.Errorf("strict %v: %d values up to %d in %d fetches", strict, total, all[total-1], source.updates)
			}
		})
	}
}

func TestTheStepFollowsTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := counterOn(t, sourceOf(plain(10)), Config{MaxStep: 1000})
		for range 5000 {
			values(t, c, 1)
			time.Sleep(10 * time.Millisecond)
			if status := c.allocator.Status()[0]; status.Buffered >= 2000 || status.Buffered == 0 {
				t.Fatalf("%+v", status)
			}
		}
		busy := c.allocator.Status()[0].FetchSize
		for range 5000 {
			values(t, c, 1)
			time.Sleep(time.Hour)
		}
		if quiet := c.allocator.Status()[0].FetchSize; busy != 1000 || quiet != 10 {
			t.Errorf("fetches of %d when busy and %d when quiet", busy, quiet)
		}
	})
}

func TestAnOutageServesTheBufferThenRefusesThenRecovers(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			source, changes := sourceOf(plain(100)), make(chan error, 10)
			c := counterOn(t, source, Config{OnChange: func(_ string, err error) { changes <- err }})
			values(t, c, 1)
			source.set(func() { source.down, source.latency = !frozen, time.Hour })
			if _, err := c.AppendRanges(t.Context(), nil, 500); !errors.Is(err, ErrUnavailable) {
				t.Fatal(err)
			}
			if got := values(t, c, 99); got[98] != 100 {
				t.Fatalf("the failed batch used values up: %v", got)
			}
			for range 1000 {
				_ = wantFailure(t, c, ErrUnavailable, patienceAfterFailure)
				time.Sleep(10 * time.Millisecond)
			}
			source.set(func() { source.down, source.latency = false, 0 })
			time.Sleep(fetchTimeout + retryPause)
			values(t, c, 1)
			synctest.Wait()
			if source.updates > 120 || len(changes) != 2 {
				t.Errorf("%d calls to the store, %d reports", source.updates, len(changes))
			}
		})
	}
}

func TestACounterThatMovedBackStopsUntilItIsAdvanced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := sourceOf(plain(100))
		c := counterOn(t, source, Config{})
		values(t, c, 1)
		source.set(func() { source.tags["t"] = plain(100) })
		values(t, c, 20)
		time.Sleep(time.Second)
		if err := wantFailure(t, c, ErrMovedBack, time.Second); !strings.Contains(err.Error(), "advance tag t above it") {
			t.Error(err)
		}
		if err := Advance(t.Context(), source, "t", 0); !errors.Is(err, ErrInvalid) {
			t.Errorf("downwards: %v", err)
		}
		if err := Advance(t.Context(), source, "t", 1000); err != nil {
			t.Fatal(err)
		}
		time.Sleep(retryPause)
		if got := values(t, c, 1); got[0] != 1000 {
			t.Errorf("resumed at %d", got[0])
		}
	})
}

func TestTheLastValuesAreServedAndThenItIsAnError(t *testing.T) {
	for _, end := range []int64{50, math.MaxInt64} {
		synctest.Test(t, func(t *testing.T) {
			tag := plain(1000)
			tag.Next = end - 5
			source := sourceOf(tag)
			c := counterOn(t, source, Config{End: end})
			_, err := c.AppendRanges(t.Context(), nil, 6)
			time.Sleep(time.Second)
			if stored, _ := Read(t.Context(), source, "t"); !errors.Is(err, ErrExhausted) || stored != tag {
				t.Fatalf("a batch that is too large gave %v, and left %+v", err, stored)
			}
			if got := values(t, c, 5); got[4] != end-1 {
				t.Fatal(got)
			}
			_ = wantFailure(t, c, ErrExhausted, time.Second)
		})
	}
}

func TestAQuietCounterHoldsUnderTwoSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := counterOn(t, sourceOf(plain(10)), Config{})
		for range 50 {
			values(t, c, 1)
			time.Sleep(time.Hour)
			if status := c.allocator.Status()[0]; status.Buffered >= 20 {
				t.Fatalf("%+v", status)
			}
		}
	})
}

func TestNextRangeGivesAStepAndAStrictTagOneValue(t *testing.T) {
	for strict, want := range map[bool]int64{false: 50, true: 1} {
		synctest.Test(t, func(t *testing.T) {
			tag := plain(50)
			tag.Strict = strict
			c := counterOn(t, sourceOf(tag), Config{})
			for i := range int64(3) {
				if r, err := c.NextRange(t.Context()); err != nil || r != (Range{1 + i*want, want, 1}) {
					t.Errorf("strict %v: %+v, %v", strict, r, err)
				}
			}
		})
	}
}

func TestAReservationHoldsOnlyItsOwnNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tag := Tag{Next: rapid.Int64Min(0).Draw(t, "next"), Delta: rapid.Int64Range(1, maxDelta).Draw(t, "delta")}
		tag.Remainder = rapid.Int64Range(0, tag.Delta-1).Draw(t, "remainder")
		r, next := tag.reserve(rapid.Int64Min(1).Draw(t, "count"), math.MaxInt64)
		if next < tag.Next || r.Count > 0 && (r.First < tag.Next || r.Last() >= next || r.First%tag.Delta != tag.Remainder) {
			t.Fatalf("%+v gives %+v, then %d", tag, r, next)
		}
	})
}

func TestDiscardDropsTheBufferAndTheFetchUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := sourceOf(plain(100))
		c := counterOn(t, source, Config{MaxStep: 100})
		values(t, c, 20) // enough to fetch ahead
		synctest.Wait()
		c.allocator.Discard()
		if got := values(t, c, 1)[0]; got != 201 {
			t.Errorf("got %d, and 1 to 200 were reserved or on their way", got)
		}
	})
}
