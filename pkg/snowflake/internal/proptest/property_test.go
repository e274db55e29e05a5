package proptest

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/firn-id/firn/pkg/snowflake"
)

// must panics on an error, which rapid reports and shrinks like any failure.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// manualClock moves only when it is set, or slept on.
type manualClock struct {
	ms      int64
	elapsed time.Duration
}

func (c *manualClock) UnixMilli() int64       { return c.ms }
func (c *manualClock) Elapsed() time.Duration { return c.elapsed + 1 }
func (c *manualClock) Sleep(d time.Duration)  { c.ms, c.elapsed = c.ms+d.Milliseconds(), c.elapsed+d }

func TestIDRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := snowflake.ID(rapid.Int64Min(0).Draw(t, "id"))
		encoded := must(json.Marshal(id))
		if string(encoded) != `"`+id.String()+`"` {
			t.Fatalf("JSON is %s", encoded)
		}
		for _, text := range []string{string(encoded), id.String()} {
			if got := snowflake.ID(-1); json.Unmarshal([]byte(text), &got) != nil || got != id {
				t.Fatalf("JSON %s gives %d", text, got)
			}
		}
		stored, _ := id.Value()
		for _, column := range []any{stored, uint64(id), id.String(), []byte(id.String())} {
			if got := snowflake.ID(-1); got.Scan(column) != nil || got != id {
				t.Fatalf("column %#v gives %d", column, got)
			}
		}
	})
}

func anyLayout(t *rapid.T) snowflake.Layout {
	var fields []string
	for _, name := range rapid.Permutation([]string{"datacenter", "worker", "seq"}).Draw(t, "order") {
		fields = append(fields, fmt.Sprintf("%s:%d", name, rapid.IntRange(1, 8).Draw(t, name)))
	}
	l := must(snowflake.ParseLayout(fmt.Sprintf("time:%d,%s", rapid.IntRange(20, 40).Draw(t, "time"), strings.Join(fields, ","))))
	l = must(l.WithUnit(time.Duration(rapid.IntRange(1, 1000).Draw(t, "unit")) * time.Millisecond))
	return must(l.WithEpoch(time.UnixMilli(rapid.Int64Range(0, 2e12).Draw(t, "epoch"))))
}

func TestIssuedIDsDecodeToTheirPartsWithinTheirBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLayout(t)
		clock := &manualClock{ms: rapid.Int64Range(l.Epoch().UnixMilli(), l.End().UnixMilli()-1).Draw(t, "now")}
		datacenter := rapid.Int64Range(0, l.Datacenters()-1).Draw(t, "dc")
		worker := rapid.Int64Range(0, l.Workers()-1).Draw(t, "worker")
		g := must(snowflake.NewGenerator(snowflake.Config{Layout: l, Datacenter: datacenter, Clock: clock}))
		must(0, g.Grant(worker, 0, math.MaxInt64))

		id, now := must(g.Next()), time.UnixMilli(clock.ms)
		parts := must(l.Decode(id))
		if age := now.Sub(parts.Time); parts.Worker != worker || parts.Datacenter != datacenter || age < 0 || age >= l.Unit() {
			t.Fatalf("%+v at %s", parts, now)
		}
		if least, greatest, err := l.Bounds(now, now); err != nil || id < least || id > greatest {
			t.Fatalf("%d is outside %d to %d: %v", id, least, greatest, err)
		}
	})
}

func TestAnyHistoryStaysInsideItsWindows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := rapid.SampledFrom([]string{"time:41,worker:2,seq:2", "time:41,seq:2,worker:2"}).Draw(t, "layout")
		unitMs := rapid.SampledFrom([]int64{1, 10}).Draw(t, "unit")
		l := must(must(snowflake.ParseLayout(spec)).WithUnit(time.Duration(unitMs) * time.Millisecond))
		clock := &manualClock{ms: l.Epoch().UnixMilli() + 1e9}
		g := must(snowflake.NewGenerator(snowflake.Config{Layout: l, Clock: clock}))
		marks, ceilings, seen, last := map[int64]int64{}, map[int64]int64{}, map[snowflake.ID]bool{}, snowflake.ID(-1)
		worker := rapid.Int64Range(0, 3)
		check := func(id snowflake.ID) {
			parts := must(l.Decode(id))
			startMs := parts.Time.UnixMilli()
			if seen[id] || id <= last || startMs < marks[parts.Worker] || startMs+unitMs > ceilings[parts.Worker] {
				t.Fatalf("%+v: seen %v, last %d, marks %v, ceilings %v", parts, seen[id], last, marks, ceilings)
			}
			seen[id], last = true, id
		}
		t.Repeat(map[string]func(*rapid.T){
			"grant": func(t *rapid.T) {
				w := worker.Draw(t, "worker")
				ceilings[w] = max(ceilings[w], clock.ms+rapid.Int64Range(0, 50).Draw(t, "lease"))
				must(0, g.Grant(w, marks[w], ceilings[w]))
			},
			"revoke": func(t *rapid.T) {
				w := worker.Draw(t, "worker")
				marks[w], ceilings[w] = max(marks[w], g.Revoke(w)), 0
			},
			"step":   func(t *rapid.T) { clock.ms += rapid.Int64Range(-20, 20).Draw(t, "ms") },
			"borrow": func(*rapid.T) { g.Borrow() },
			"rewind": func(*rapid.T) { g.Rewind(); last = -1 },
			"next": func(*rapid.T) {
				if id, err := g.Next(); err == nil {
					check(id)
				}
			},
			"batch": func(t *rapid.T) {
				if ids := make([]snowflake.ID, rapid.IntRange(1, 30).Draw(t, "count")); g.Fill(ids) == nil {
					for _, id := range ids {
						check(id)
					}
				}
			},
		})
	})
}
