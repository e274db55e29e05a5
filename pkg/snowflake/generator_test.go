package snowflake

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"
)

// manualClock moves only when it is set or slept on.
type manualClock struct {
	ms      int64
	elapsed time.Duration
	asleep  func() // runs after each Sleep
}

func (c *manualClock) UnixMilli() int64       { return c.ms }
func (c *manualClock) Elapsed() time.Duration { return c.elapsed + 1 }

func (c *manualClock) Sleep(d time.Duration) {
	c.elapsed += d
	c.ms += d.Milliseconds()
	if c.asleep != nil {
		c.asleep()
	}
}

const t0 = defaultEpochMs + 1e9

func grant(t fataler, g *Generator, worker, floorMs, ceilingMs int64) {
	t.Helper()
	if err := g.Grant(worker, floorMs, ceilingMs); err != nil {
		t.Fatal(err)
	}
}

// manual returns a generator at t0 that has the workers for ever.
func manual(t fataler, spec string, workers ...int64) (*Generator, *manualClock) {
	clock := &manualClock{ms: t0}
	g := must[*Generator](t)(NewGenerator(Config{Layout: layoutOf(t, spec), Clock: clock}))
	for _, worker := range workers {
		grant(t, g, worker, 0, math.MaxInt64)
	}
	return g, clock
}

func nextParts(t *testing.T, g *Generator) Parts {
	t.Helper()
	return must[Parts](t)(g.layout.Decode(must[ID](t)(g.Next())))
}

func fill(t *testing.T, g *Generator, count int) []ID {
	t.Helper()
	ids := make([]ID, count)
	if err := g.Fill(ids); err != nil {
		t.Fatal(err)
	}
	if !rising(ids) {
		t.Fatal("the batch does not rise")
	}
	return ids
}

func rising(ids []ID) bool {
	return slices.IsSorted(ids) && len(slices.Compact(slices.Clone(ids))) == len(ids)
}

func wantError(t *testing.T, g *Generator, want error) {
	t.Helper()
	if id, err := g.Next(); !errors.Is(err, want) || id != 0 {
		t.Fatalf("got %d, %v; want %v", id, err, want)
	}
}

func TestOnlyWholeTicksInsideTheWindowAreUsed(t *testing.T) {
	g, clock := manual(t, "js53")
	wantError(t, g, ErrNoWindow)
	grant(t, g, 3, t0+1, t0+2999)
	if got := nextParts(t, g).Time.UnixMilli(); got != t0+1000 {
		t.Errorf("the first tick is at %+d ms", got-t0)
	}
	clock.ms = t0 + 2000
	wantError(t, g, ErrNoWindow)
	if mark := g.Revoke(3); mark != t0+2000 {
		t.Errorf("the mark is at %+d ms", mark-t0)
	}
}

func TestTheEndsOfTimeAreErrors(t *testing.T) {
	for _, spec := range Presets() {
		if spec == "mastodon" {
			continue // has no generator; see TestALayoutWithNoWorkerIsForDecodingOnly
		}
		g, clock := manual(t, spec, 1)
		clock.ms = g.layout.epochMs - 1
		wantError(t, g, ErrBeforeEpoch)
		clock.ms = g.endMs - 1
		if id := must[ID](t)(g.Next()); id <= 0 {
			t.Errorf("%s: the last tick gives %d", spec, id)
		}
		if err := g.Fill(make([]ID, g.layout.Sequences())); !errors.Is(err, ErrTimeExhausted) {
			t.Errorf("%s: a batch past the end: %v", spec, err)
		}
		wantError(t, g, ErrTimeExhausted)
	}
}

func TestShardsAreEvenAtLowRates(t *testing.T) {
	for _, gapMs := range []int64{1, 2, 5, 16} {
		g, clock := manual(t, "default", 5)
		const total = 100 * 1024
		counts := map[int64][]float64{16: make([]float64, 16), 1024: make([]float64, 1024)}
		for range total {
			clock.ms += gapMs
			id := must[ID](t)(g.Next())
			for shards, count := range counts {
				count[int64(id)%shards]++
			}
		}
		for shards, count := range counts {
			mean, chiSquared, freedom := total/float64(shards), 0.0, float64(shards-1)
			for _, n := range count {
				chiSquared += (n - mean) * (n - mean) / mean
			}
			if chiSquared > freedom+5*math.Sqrt(2*freedom) {
				t.Errorf("every %d ms, id %% %d is uneven: chi-squared is %.0f", gapMs, shards, chiSquared)
			}
		}
	}
}

func TestLoadFillsEveryTickFromEveryWorker(t *testing.T) {
	g, clock := manual(t, "default", 9, 2, 4)
	clock.asleep = func() { clock.ms += 2 } // oversleeping must not lose ticks
	ids := fill(t, g, 3*4096*10)
	first, last := must[Parts](t)(g.layout.Decode(ids[0])), must[Parts](t)(g.layout.Decode(ids[len(ids)-1]))
	if first != (Parts{time.UnixMilli(t0).UTC(), 0, 2, 0}) || last != (Parts{time.UnixMilli(t0 + 9).UTC(), 0, 9, 4095}) {
		t.Errorf("from %+v to %+v", first, last)
	}
}

func TestBatchesLeaveRoomForSingles(t *testing.T) {
	g, clock := manual(t, "default", 1)
	must[ID](t)(g.Next())
	for range 5 {
		clock.ms++
		greedy, _, _ := g.take(1_000_000, &call{batch: true, sinceMs: clock.ms})
		must[ID](t)(g.Next())
		if greedy.Count < 4090 || clock.elapsed != 0 {
			t.Fatalf("a batch took %d of a tick, and a single ID then waited %s", greedy.Count, clock.elapsed)
		}
	}
}

func TestImpossibleBatchesFailAtOnce(t *testing.T) {
	g, clock := manual(t, "time:41,worker:10,seq:2", 1)
	if err := g.Fill(make([]ID, 100_000)); !errors.Is(err, ErrOverloaded) || clock.elapsed != 0 {
		t.Errorf("%v after %s", err, clock.elapsed)
	}
	g, clock = manual(t, "default")
	g.onStall = func(error) (time.Duration, error) { return 0, nil }
	wantError(t, g, ErrNoWindow)
	if clock.elapsed > MaxWait {
		t.Errorf("waited %s on an OnStall that mends nothing", clock.elapsed)
	}
}

func TestRollbacks(t *testing.T) {
	g, clock := manual(t, "default", 1)
	last := must[ID](t)(g.Next())
	clock.ms -= 3
	if id := must[ID](t)(g.Next()); id <= last || clock.elapsed != 3*time.Millisecond {
		t.Errorf("3 ms back: %d after %d, having waited %s", id, last, clock.elapsed)
	}
	clock.ms -= 60_000
	wantError(t, g, ErrClockBehind)

	g.Borrow()
	ids := fill(t, g, 4096*20)
	if _, latestMs := g.Times(); ids[0] <= last || latestMs-clock.ms > 60_001 {
		t.Errorf("borrowing gives %d after %d, %d ms ahead", ids[0], last, latestMs-clock.ms)
	}

	grant(t, g, 2, 0, math.MaxInt64)
	g.Rewind()
	if parts := nextParts(t, g); parts.Worker != 2 || parts.Time.UnixMilli() != clock.ms {
		t.Errorf("after Rewind: %+v", parts)
	}
}

func TestABatchThatWaitsOutARollbackStaysAboveThePast(t *testing.T) {
	g, _ := manual(t, "default", 1)
	g.Remind(t0 + 4)
	if parts := must[Parts](t)(g.layout.Decode(fill(t, g, 10)[0])); parts.Time.UnixMilli() < t0+4 {
		t.Errorf("it starts at %+v", parts)
	}
}

func TestABatchRisesAcrossARewind(t *testing.T) {
	g, clock := manual(t, "default", 1)
	clock.asleep = func() {
		clock.asleep, clock.ms = nil, t0-1000
		grant(t, g, 2, 0, math.MaxInt64)
		g.Rewind()
	}
	fill(t, g, 10_000)
}

func TestConcurrentCallersOnTheSystemClock(t *testing.T) {
	g := must[*Generator](t)(NewFixed(Config{}, 7))
	got := make([][]ID, 8)
	var callers sync.WaitGroup
	for i := range got {
		callers.Go(func() {
			batch := make([]ID, 50*(i%2))
			for range 2000 {
				id, err := g.Next()
				if err = errors.Join(err, g.Fill(batch)); err != nil {
					t.Error(err)
					return
				}
				got[i] = append(append(got[i], id), batch...)
			}
		})
	}
	callers.Wait()
	wantUniqueAndRising(t, got)
}

// spin calls Next until the generator has a block out on loan.
func spin(t *testing.T, g *Generator) (last ID) {
	for range 10_000_000 {
		g.lock()
		g.singles = burstRate // under the race detector, no caller is fast enough by itself
		g.mu.Unlock()
		if last = must[ID](t)(g.Next()); g.burst.next.Load()%burstBlock != 0 {
			return last
		}
	}
	t.Fatal("no burst began")
	return 0
}

func TestABurstEndsAtAPauseOrARevoke(t *testing.T) {
	g := must[*Generator](t)(NewFixed(Config{Layout: layoutOf(t, "time:41,worker:1,seq:21")}, 1))
	spin(t, g)
	for deadline := time.Now().Add(time.Minute); g.burst.next.Load() != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the block was never taken back")
		}
	}
	before := time.Now().Truncate(time.Millisecond)
	if parts := nextParts(t, g); parts.Time.Before(before) {
		t.Errorf("after a pause an ID is of %s, at %s", parts.Time, before)
	}

	if last := spin(t, g); fill(t, g, 2)[0] <= last {
		t.Error("a batch in a burst does not rise")
	}
	spin(t, g)
	g.Revoke(1)
	wantError(t, g, ErrNoWindow)
}

func TestABurstRepeatsNothing(t *testing.T) {
	g := must[*Generator](t)(NewFixed(Config{}, 1))
	got := make([][]ID, 4)
	var callers sync.WaitGroup
	for i := range got {
		callers.Go(func() {
			for n := range 100_000 {
				if n%100 == 0 {
					g.lock()
					g.singles = burstRate
					g.mu.Unlock()
				}
				id, _ := g.Next() // an error gives 0, which does not rise
				got[i] = append(got[i], id)
			}
		})
	}
	callers.Wait()
	wantUniqueAndRising(t, got)
}

func wantUniqueAndRising(t *testing.T, byCaller [][]ID) {
	t.Helper()
	all := slices.Concat(byCaller...)
	if slices.Sort(all); !rising(all) || slices.ContainsFunc(byCaller, func(ids []ID) bool { return !rising(ids) }) {
		t.Error("IDs repeat, or fall for one caller")
	}
}

func BenchmarkNext(b *testing.B) {
	g := must[*Generator](b)(NewFixed(Config{Layout: layoutOf(b, "time:41,worker:1,seq:21")}, 1))
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := g.Next(); err != nil {
				b.Error(err)
			}
		}
	})
}

func TestAFixedGeneratorSkipsItsPredecessorsTick(t *testing.T) {
	config := Config{Layout: layoutOf(t, "js53"), Clock: &manualClock{ms: t0}}
	before := nextParts(t, must[*Generator](t)(NewFixed(config, 1)))
	if after := nextParts(t, must[*Generator](t)(NewFixed(config, 1))); !after.Time.After(before.Time) {
		t.Errorf("both used %s", after.Time)
	}
	if _, err := NewFixed(config, 32); err == nil {
		t.Error("worker 32 fits five bits")
	}
}
