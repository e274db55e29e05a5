package reply

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/firn-id/firn/pkg/snowflake"
)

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
		shape := rapid.SampledFrom([]*Shape{Lines, JSONList("ids")}).Draw(t, "shape")
		values := valuesOf(runs...)
		textBytes, err := values.Reserve(len(want))
		if err != nil || textBytes != len(strings.Join(want, "")) {
			t.Fatalf("reserved %d bytes (%v), want %d", textBytes, err, len(strings.Join(want, "")))
		}
		var got strings.Builder
		_, err = (&batch{shape: shape, values: values, count: len(want)}).WriteTo(&got)
		if err != nil || got.String() != shape.Head+strings.Join(want, shape.Separator)+shape.Tail {
			t.Fatalf("got %.300q (%v)", got.String(), err)
		}
	})
}

func valuesOf(runs ...snowflake.Run) *Runs {
	return &Runs{Issue: func(dst []snowflake.Run, _ int) ([]snowflake.Run, error) { return append(dst, runs...), nil }}
}

func BenchmarkAppendRun(b *testing.B) {
	for _, step := range []int64{1, 1 << 16} {
		b.Run(fmt.Sprint("step=", step), func(b *testing.B) {
			var buffer chunk
			for b.Loop() {
				appendRun(buffer[:0], snowflake.Run{First: 924365445136396295, Count: ChunkCount, Step: step}, "\n")
			}
			b.ReportMetric(float64(b.N)*ChunkCount/b.Elapsed().Seconds(), "IDs/s")
		})
	}
}
