package server

import (
	"bufio"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	"pgregory.net/rapid"

	"github.com/firn-id/firn/pkg/snowflake"
)

// handling returns a function that takes one request through the whole handler, with no socket.
func handling(tb testing.TB, text string) func() {
	tb.Helper()
	return handlingWith(tb, Options{}, plentiful(tb), text)
}

func handlingWith(tb testing.TB, options Options, backend Backend, text string) func() {
	tb.Helper()
	limits := defaultLimits()
	conns := newConnections(limits, zerolog.Nop())
	s := newService(options, limits, backend, conns)
	var ctx fasthttp.RequestCtx
	ctx.Init2(&conn{sweeps: &conns.sweeps}, nil, false)
	must(tb, ctx.Request.Read(bufio.NewReader(strings.NewReader(text))))
	return func() {
		ctx.Response.Reset()
		s.handle(&ctx)
		if ctx.Response.StatusCode() != fasthttp.StatusOK || len(ctx.Response.Body()) == 0 {
			tb.Fatalf("got %s", &ctx.Response)
		}
	}
}

func TestIDAllocatesNothing(t *testing.T) {
	for _, text := range []string{request("GET /id"), request("GET /id?format=json"), request("GET /id", "Accept: text/html, application/json;q=0.9")} {
		if allocations := testing.AllocsPerRun(1000, handling(t, text)); allocations != 0 {
			t.Errorf("%q: %v allocations", text, allocations)
		}
	}
}

func TestRunsFormatAsTheirIDsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var runs []snowflake.Run
		var want []string
		for range rapid.IntRange(1, 4).Draw(t, "runs") {
			run := snowflake.Run{
				Count: rapid.IntRange(1, 1500).Draw(t, "count"),
				Step:  rapid.SampledFrom([]int64{1, 2, 64, 1 << 16}).Draw(t, "step"),
			}
			// Near a power of ten the width changes; 10^19 stands for the greatest ID.
			edge := int64(math.MaxInt64) - int64(run.Count-1)*run.Step
			if power := rapid.IntRange(0, 19).Draw(t, "power"); power < 19 {
				edge = int64(math.Pow10(power))
			}
			run.First = snowflake.ID(max(edge-rapid.Int64Range(0, 2000).Draw(t, "below"), 0))
			runs = append(runs, run)
			for i := range run.Count {
				want = append(want, run.At(i).String())
			}
		}
		shape := rapid.SampledFrom([]*shape{&plainText, &jsonIDs}).Draw(t, "shape")
		values := valuesOf(runs...)
		textBytes, err := values.reserve(len(want))
		if err != nil || textBytes != len(strings.Join(want, "")) {
			t.Fatalf("reserved %d bytes (%v), want %d", textBytes, err, len(strings.Join(want, "")))
		}
		var got strings.Builder
		_, err = (&batch{shape: shape, values: values, count: len(want)}).WriteTo(&got)
		if err != nil || got.String() != shape.head+strings.Join(want, shape.separator)+shape.tail {
			t.Fatalf("got %.300q (%v)", got.String(), err)
		}
	})
}

func valuesOf(runs ...snowflake.Run) *runValues {
	return &runValues{issue: func(dst []snowflake.Run, _ int) ([]snowflake.Run, error) { return append(dst, runs...), nil }}
}

func BenchmarkID(b *testing.B) {
	k := newKeyring(b, "web ids")
	for name, tokens := range map[string]*Tokens{"open": nil, "tokens": k.Tokens} {
		b.Run(name, func(b *testing.B) {
			handle := handlingWith(b, Options{Tokens: tokens}, plentiful(b), request("GET /id", k.bearer("web")))
			b.ReportAllocs()
			for b.Loop() {
				handle()
			}
		})
	}
}

func BenchmarkAppendRun(b *testing.B) {
	for _, step := range []int64{1, 1 << 16} {
		b.Run(fmt.Sprint("step=", step), func(b *testing.B) {
			var buffer chunk
			for b.Loop() {
				appendRun(buffer[:0], snowflake.Run{First: 924365445136396295, Count: chunkCount, Step: step}, "\n")
			}
			b.ReportMetric(float64(b.N)*chunkCount/b.Elapsed().Seconds(), "IDs/s")
		})
	}
}
