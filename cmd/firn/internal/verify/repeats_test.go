package verify

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/firn-id/firn/pkg/snowflake"
)

func TestSearchAgreesWithAPlainMap(t *testing.T) {
	anyID := rapid.OneOf(rapid.Int64Range(0, 20), rapid.Int64Range(math.MaxInt64-3, math.MaxInt64), rapid.Int64Min(0))
	rapid.Check(t, func(t *rapid.T) {
		var log idLog
		var want Result
		places := map[snowflake.ID][]Place{}
		for _, file := range []string{"a", "b", "c"} {
			log.startFile(file)
			place := Place{File: file, Line: 1}
			for _, id := range rapid.SliceOf(anyID).Draw(t, file) {
				if step := rapid.SampledFrom([]int64{0, 1, 200, 1 << 33}).Draw(t, "step"); step > 0 {
					place.Line, place.Item = place.Line+step, 0
				}
				place.Item++
				log.add(snowflake.ID(id), place.Line)
				places[snowflake.ID(id)] = append(places[snowflake.ID(id)], place)
				want.IDs++
			}
		}
		limits := Limits{rapid.SampledFrom([]int{0, 1, 3, math.MaxInt}).Draw(t, "limit"), rapid.IntRange(2, 5).Draw(t, "places")}
		for _, id := range slices.Sorted(maps.Keys(places)) {
			if count := len(places[id]); count > 1 {
				want.Duplicates++
				want.Repeats += int64(count - 1)
				if len(want.Listed) < limits.Duplicates {
					want.Listed = append(want.Listed, Duplicate{id, int64(count), places[id][:min(count, limits.Places)]})
				}
			}
		}
		if got := log.search(limits, func(float64) {}); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
	})
}

func TestPlacesCarryAcrossChunks(t *testing.T) {
	const count = 2*chunkIDs + 1
	var log idLog
	log.startFile("a")
	for i := range int64(count) {
		log.add(snowflake.ID(i%(count-1)), 2*i+1)
	}
	want := Result{count, 1, 1, []Duplicate{{0, 2, []Place{{"a", 1, 1}, {"a", 2*count - 1, 1}}}}}
	if got := log.search(Limits{9, 9}, func(float64) {}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
