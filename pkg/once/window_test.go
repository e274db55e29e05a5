package once

import (
	"context"
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type fataler interface{ Fatal(args ...any) }

// manualWindow returns a window whose clock stands at *elapsed.
func manualWindow(t fataler, config WindowConfig) (window *Window, elapsed *time.Duration) {
	window, err := NewWindow(config)
	if err != nil {
		t.Fatal(err)
	}
	start, elapsed := window.rotatedAt, new(time.Duration)
	window.now = func() time.Time { return start.Add(*elapsed) }
	return window, elapsed
}

func warm(t fataler, window *Window, above int64, ids ...int64) {
	err := window.Warm(context.Background(), above, func(_ context.Context, visit func(int64) error) (err error) {
		for _, id := range ids {
			err = errors.Join(err, visit(id))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestWindowAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		maxBytes := rapid.SampledFrom([]int{minWindowBytes, defaultWindowBytes}).Draw(t, "maxBytes")
		window, elapsed := manualWindow(t, WindowConfig{Span: time.Hour, MaxBytes: maxBytes, SoleWriter: true})
		warm(t, window, math.MinInt64)
		addedAt := map[int64]time.Duration{}
		starts := rapid.OneOf(rapid.Int64(), rapid.Int64Range(-200_000, 200_000), rapid.Just[int64](math.MaxInt64-50))
		for range rapid.IntRange(1, 12).Draw(t, "bursts") {
			*elapsed += time.Duration(rapid.IntRange(0, 80).Draw(t, "minutes")) * time.Minute
			start := starts.Draw(t, "start")
			stride := rapid.SampledFrom([]int64{1, 3, 1000, 1100, 1 << 22, -1 << 32}).Draw(t, "stride")
			for n := range rapid.SampledFrom([]int64{1, 70, 300, 5000}).Draw(t, "count") {
				window.Add(start + n*stride)
				addedAt[start+n*stride] = *elapsed
				if bytes := window.Stats().Bytes; bytes > maxBytes {
					t.Fatalf("it holds %d bytes", bytes)
				}
			}
			stats, seen := window.Stats(), 0
			for id, at := range addedAt {
				verdict := window.Lookup(id)
				if verdict == Seen {
					seen++
				} else if verdict != UnknownForgotten || stats.Evicted == 0 && *elapsed-at <= time.Hour {
					t.Fatalf("%d, added %v ago, is %v", id, *elapsed-at, verdict)
				}
				for _, near := range []int64{id + 1, id ^ 1<<16, id ^ 1<<32} {
					if _, added := addedAt[near]; !added && window.Lookup(near) == Seen {
						t.Fatalf("%d is seen and was never added", near)
					}
				}
			}
			if seen != stats.IDs {
				t.Fatalf("%d IDs are seen, and it counts %d", seen, stats.IDs)
			}
		}
	})
}

func expect(t *testing.T, window *Window, verdicts map[int64]Verdict) {
	t.Helper()
	for id, want := range verdicts {
		if got := window.Lookup(id); got != want {
			t.Errorf("ID %d: got %q, want %q", id, got, want)
		}
	}
}

func TestWindowSaysWhenItCannotKnow(t *testing.T) {
	window, elapsed := manualWindow(t, WindowConfig{Span: time.Hour, SoleWriter: true})
	broken := errors.New("broken")
	err := window.Warm(t.Context(), 0, func(_ context.Context, visit func(int64) error) error {
		return errors.Join(visit(20), broken)
	})
	if !errors.Is(err, broken) {
		t.Fatalf("a failed warming gave %v", err)
	}
	expect(t, window, map[int64]Verdict{20: Seen, 21: UnknownCold})

	warm(t, window, 10, 30)
	expect(t, window, map[int64]Verdict{10: UnknownForgotten, 11: Unseen, 30: Seen})

	*elapsed = time.Hour + time.Hour/generations
	window.Add(50)
	expect(t, window, map[int64]Verdict{11: UnknownForgotten, 30: UnknownForgotten, 31: Unseen, 50: Seen})

	window.Doubt(60)
	expect(t, window, map[int64]Verdict{50: Seen, 60: UnknownForgotten, 61: Unseen})
	if _, err := window.IsFinished(t.Context(), 60); !errors.Is(err, ErrUnknown) {
		t.Errorf("with no fallback: %v", err)
	}
}

func TestSharedWindowAsksItsFallback(t *testing.T) {
	down := errors.New("down")
	window, _ := manualWindow(t, WindowConfig{Fallback: func(_ context.Context, id int64) (bool, error) {
		if id == 3 {
			return true, down
		}
		return id == 1, nil
	}})
	warm(t, window, math.MinInt64)
	for id, wantErr := range map[int64]error{1: nil, 2: nil, 3: down} {
		if finished, err := window.IsFinished(t.Context(), id); finished != (id == 1) || !errors.Is(err, wantErr) {
			t.Errorf("ID %d: %v, %v", id, finished, err)
		}
	}
	expect(t, window, map[int64]Verdict{1: Seen, 2: UnknownShared, 3: UnknownShared})
}

func TestWindowPromotesDenseRegionsAndDropsThem(t *testing.T) {
	window, elapsed := manualWindow(t, WindowConfig{MaxBytes: minWindowBytes})
	for id := range int64(100_000) {
		window.Add(id)
	}
	if stats := window.Stats(); stats.IDs != 100_000 {
		t.Errorf("dense IDs do not fit: %+v", stats)
	}
	*elapsed = 256 * day
	window.Add(-1)
	if stats := window.Stats(); stats.IDs != 1 || stats.Evicted != 0 {
		t.Errorf("after the span: %+v", stats)
	}
}

func TestWindowUnderConcurrentUse(t *testing.T) {
	window, _ := manualWindow(t, WindowConfig{MaxBytes: minWindowBytes, SoleWriter: true})
	warm(t, window, math.MinInt64)
	var writers sync.WaitGroup
	for _, stride := range []int64{2, 6, 1 << 10, 1 << 22} {
		writers.Go(func() {
			for n := range int64(5000) {
				window.Add(n * stride)
				if window.Lookup(n/2*stride) == Unseen || window.Lookup(n*stride+1) == Seen {
					t.Errorf("a wrong verdict at %d × %d", n, stride)
					return
				}
			}
		})
	}
	writers.Wait()
	if window.Stats().Evicted == 0 {
		t.Error("the bound was never reached")
	}
}

func TestWindowRefusesBadConfig(t *testing.T) {
	for _, config := range []WindowConfig{{Span: -1}, {Span: MaxRetention + 1}, {MaxBytes: minWindowBytes - 1}} {
		if _, err := NewWindow(config); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
