package segment

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// findingSource is a faultySource that is a Finder.
type findingSource struct {
	*faultySource
	finds int
}

func (s *findingSource) FindTags(ctx context.Context, names []string, anyCase bool) (tags []Tag, _ error) {
	s.set(func() {
		for _, name := range names {
			if tag, found := s.tags[name]; found {
				tags = append(tags, tag)
			}
			if tag, found := s.tags[strings.ToUpper(name)]; found && anyCase {
				tags = append(tags, tag)
			}
		}
	})
	return tags, s.reach(ctx, &s.finds)
}

func named(name string) Tag { return Tag{Name: name, Next: 1, Step: 10, Delta: 1} }

// onBothSources runs a test on a Finder and on a source that can only list.
func onBothSources(t *testing.T, test func(t *testing.T, a *Allocator, source *findingSource)) {
	for _, isFinder := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			source := &findingSource{faultySource: sourceOf(plain(10))}
			var given Source = source.faultySource
			if isFinder {
				given = source
			}
			a := NewAllocator(given, Config{})
			defer a.Close()
			if test(t, a, source); isFinder && source.listings > 0 {
				t.Errorf("a Finder was asked for all names %d times", source.listings)
			}
		})
	}
}

func wantLookUp(t *testing.T, a *Allocator, name string, want error) {
	t.Helper()
	if _, err := a.Counter(t.Context(), name); !errors.Is(err, want) {
		t.Errorf("%q: got %v, want %v", name, err, want)
	}
}

func TestAFloodOfUnknownNamesCostsFewCallsAndHidesNoTag(t *testing.T) {
	onBothSources(t, func(t *testing.T, a *Allocator, source *findingSource) {
		began := time.Now() // virtual time
		var flood sync.WaitGroup
		for caller := range 10 {
			flood.Go(func() {
				for i := range 300 {
					wantLookUp(t, a, fmt.Sprint("x", caller, "-", i), ErrUnknownTag)
				}
			})
		}
		time.Sleep(time.Second)
		wantLookUp(t, a, "new", ErrUnknownTag)
		_ = source.CreateTag(t.Context(), named("new"))
		asked := time.Now()
		if wantLookUp(t, a, "new", nil); time.Since(asked) > 3*missInterval {
			t.Errorf("a new tag took %s", time.Since(asked))
		}
		flood.Wait()
		calls, most := source.finds+source.listings, missBurst+2+int(time.Since(began)/missInterval)
		if kept := len(a.counters) + len(a.exact.queued); kept != 1 || calls > most {
			t.Errorf("%d names kept, and %d calls where %d are allowed", kept, calls, most)
		}
	})
}

func TestRealTagsAreNeverHeldBack(t *testing.T) {
	onBothSources(t, func(t *testing.T, a *Allocator, source *findingSource) {
		for i := range 3 * missBurst {
			_ = source.CreateTag(t.Context(), named(fmt.Sprint("x", i)))
		}
		began := time.Now()
		for i := range 3 * missBurst {
			wantLookUp(t, a, fmt.Sprint("x", i), nil)
		}
		if calls := source.finds + source.listings; time.Since(began) != time.Duration(calls)*source.latency || source.listings > 1 {
			t.Errorf("%d calls took %s", calls, time.Since(began))
		}
	})
}

func TestALookUpUnderWayIsNotShared(t *testing.T) {
	onBothSources(t, func(t *testing.T, a *Allocator, source *findingSource) {
		go func() { _, _ = a.Counter(t.Context(), "new") }()
		synctest.Wait()
		_ = source.CreateTag(t.Context(), named("new"))
		wantLookUp(t, a, "new", nil)
	})
}

func TestLookUpsAreBoundedAndRecoverAfterAnOutage(t *testing.T) {
	onBothSources(t, func(t *testing.T, a *Allocator, source *findingSource) {
		source.latency = time.Hour
		go func() { _, _ = a.Counter(t.Context(), "first") }()
		synctest.Wait()
		a.exact.mu.Lock()
		for i := range maxWaiters {
			_, _ = a.exact.enqueue(t.Context(), fmt.Sprint("x", i))
		}
		a.exact.mu.Unlock()
		wantLookUp(t, a, "t", ErrOverloaded)
		wantLookUp(t, a, "x7", ErrUnavailable)
		began := time.Now()
		if wantLookUp(t, a, "t", ErrUnavailable); time.Since(began) > patienceAfterFailure {
			t.Errorf("the second refusal took %s", time.Since(began))
		}
		source.set(func() { source.latency = 0 })
		time.Sleep(fetchTimeout)
		wantLookUp(t, a, "t", nil)
		a.Close()
		wantLookUp(t, a, "late", ErrUnavailable)
	})
}

func TestNamesInAnotherCaseAndInvalidNames(t *testing.T) {
	onBothSources(t, func(t *testing.T, a *Allocator, source *findingSource) {
		_ = source.CreateTag(t.Context(), named("ORDERS"))
		for name, want := range map[string]string{"orders": "ORDERS", "Orders": "ORDERS", "ORDERS": "", "order": "", "a/b": ""} {
			if got, err := a.OtherCase(t.Context(), name); got != want || (want == "") != errors.Is(err, ErrUnknownTag) {
				t.Errorf("%s: got %q and error %v", name, got, err)
			}
		}
		wantLookUp(t, a, "orders", ErrUnknownTag)
		for _, name := range []string{"", "a/b", "it's", "订单", "..", "a ", "a\n", strings.Repeat("a", 129)} {
			wantLookUp(t, a, name, ErrInvalid)
		}
	})
}
