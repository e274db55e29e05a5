package once

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const day = 24 * time.Hour

// workload is a day's rising IDs. Its id function goes on into later days.
type workload struct {
	name  string
	count int
	id    func(n int) int64
}

var workloads = []workload{
	{"dense", 10_000_000, func(n int) int64 { return int64(n) }},
	// Gaps keep Roaring from folding a region into one run.
	{"gapped", 10_000_000, func(n int) int64 { return int64(n + n/9) }},
	{"snowflake", 200_000, func(n int) int64 {
		const startMs, gapMs = 220_000_000_000, 432
		noise := int64(uint64(n) * 0x9e3779b97f4a7c15 >> 40)
		return (startMs+int64(n)*gapMs+noise%gapMs)<<22 | noise%8<<12 | noise>>16
	}},
}

// contender is an empty set that is told the time of each ID.
type contender func(testing.TB) (add func(id int64, at time.Duration), has func(id int64) bool)

func windowContender(tb testing.TB) (func(int64, time.Duration), func(int64) bool) {
	window, elapsed := manualWindow(tb, WindowConfig{Span: day, SoleWriter: true})
	return func(id int64, at time.Duration) { *elapsed = at; window.Add(id) },
		func(id int64) bool { return window.Lookup(id) == Seen }
}

// The baselines have no lock and no expiry.
func mapContender(testing.TB) (func(int64, time.Duration), func(int64) bool) {
	set := map[int64]struct{}{}
	return func(id int64, _ time.Duration) { set[id] = struct{}{} },
		func(id int64) bool { _, found := set[id]; return found }
}

func roaringContender(testing.TB) (func(int64, time.Duration), func(int64) bool) {
	set := roaring64.New()
	return func(id int64, _ time.Duration) { set.Add(uint64(id)) },
		func(id int64) bool { return set.Contains(uint64(id)) }
}

func (w workload) addDay(number int, add func(int64, time.Duration)) {
	for n := number * w.count; n < (number+1)*w.count; n++ {
		add(w.id(n), time.Duration(n)*(day/time.Duration(w.count)))
	}
}

// probes returns IDs from all over the first day, in random order. Misses lie between the hits
// where the workload leaves room, and otherwise just past them.
func (w workload) probes(hits bool) []int64 {
	random := rand.New(rand.NewPCG(1, 2))
	probes := make([]int64, 1<<18)
	for i := range probes {
		n := random.IntN(w.count)
		beforeGap := n/9*9 + 8
		switch {
		case hits:
			probes[i] = w.id(n)
		case w.id(beforeGap+1) > w.id(beforeGap)+1:
			probes[i] = w.id(beforeGap) + 1
		default:
			probes[i] = w.id(w.count + n)
		}
	}
	return probes
}

func heapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// BenchmarkDay fills each set over a day, so that all the window's generations are live, and
// reports its live heap beside the time of a look-up.
func BenchmarkDay(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			b.Run("window", func(b *testing.B) { benchmarkDay(b, w, windowContender) })
			b.Run("map", func(b *testing.B) { benchmarkDay(b, w, mapContender) })
			b.Run("roaring64", func(b *testing.B) { benchmarkDay(b, w, roaringContender) })
		})
	}
}

func benchmarkDay(b *testing.B, w workload, start contender) {
	before := heapMB()
	add, has := start(b)
	w.addDay(0, add)
	held := heapMB() - before
	for _, kind := range []string{"hit", "miss"} {
		want := kind == "hit"
		probes := w.probes(want)
		b.Run(kind, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if id := probes[i&(len(probes)-1)]; has(id) != want {
					b.Fatalf("ID %d is no %s", id, kind)
				}
			}
			b.ReportMetric(held, "MB")
			b.ReportMetric(held*1e6/float64(w.count), "B/ID")
		})
	}
}

// BenchmarkRotation reports the live heap at the end of each day but the first, over 240 rotations.
func BenchmarkRotation(b *testing.B) {
	const days = 30
	for _, w := range workloads[1:] {
		w.count = min(w.count, 1_000_000)
		b.Run(w.name, func(b *testing.B) {
			var held []float64
			for b.Loop() {
				held = held[:0]
				before := heapMB()
				add, _ := windowContender(b)
				for number := range days {
					w.addDay(number, add)
					held = append(held, heapMB()-before)
				}
				runtime.KeepAlive(add)
			}
			b.ReportMetric(held[1], "MB-day2")
			b.ReportMetric(held[days-1], "MB-day30")
			b.ReportMetric(slices.Max(held), "MB-most")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*days*w.count), "ns/add")
		})
	}
}

// BenchmarkBound overfills a window of 4 MB, and reports the most live heap that it sampled.
func BenchmarkBound(b *testing.B) {
	for name, stride := range map[string]int64{"sparse": 1 << 22, "barely-dense": 1 << 10, "arrays": 120} {
		b.Run(name, func(b *testing.B) {
			most := 0.0
			for b.Loop() {
				before := heapMB()
				window, _ := manualWindow(b, WindowConfig{MaxBytes: 4e6})
				for n := int64(0); window.Stats().Evicted < 500_000; n++ {
					if window.Add(n * stride); n%50_000 == 0 {
						most = max(most, heapMB()-before)
					}
				}
			}
			b.ReportMetric(most, "MB-most")
		})
	}
}
