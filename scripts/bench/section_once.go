package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// measureWindow takes its figures from the Go benchmarks of pkg/once, which can move the window's clock.
func measureWindow(ctx context.Context, r *rig, out *report) error {
	text, err := output(r.goTool(ctx, "test", "-run=^$", "-bench=^BenchmarkDay$/./window|^BenchmarkDay$/snowflake|^BenchmarkRotation$/snowflake",
		"-benchtime=200ms", "./pkg/once"))
	if err != nil {
		return err
	}
	var missing error
	metric := func(name, unit string) float64 {
		value, err := benchmarkMetric(text, name, unit)
		missing = errors.Join(missing, err)
		return value
	}
	var rows report
	for _, day := range []struct{ name, what string }{
		{"dense", "10 M dense IDs"}, {"gapped", "10 M IDs with every tenth missing"}, {"snowflake", "200,000 snowflake IDs"},
	} {
		window := "Day/" + day.name + "/window/"
		rows.figure("Window of "+day.what+", ns a look-up", max(metric(window+"hit", "ns/op"), metric(window+"miss", "ns/op")), under(100))
		rows.figure("Window of "+day.what+", MB", metric(window+"hit", "MB"), atMost(5))
	}
	for _, peer := range []string{"map", "roaring64"} {
		rows.ratio("Window of 200,000 snowflake IDs, MB", series{metric("Day/snowflake/window/hit", "MB")},
			peer, series{metric("Day/snowflake/"+peer+"/hit", "MB")}, target{})
	}
	rows.ratio("Window after 240 rotations in 30 days, MB", series{metric("Rotation/snowflake", "MB-day30")},
		"on day 2", series{metric("Rotation/snowflake", "MB-day2")}, atMost(1.05))
	if missing == nil {
		out.rows = append(out.rows, rows.rows...)
	}
	return missing
}

// benchmarkMetric finds one figure in the output of go test -bench.
func benchmarkMetric(text, name, unit string) (float64, error) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || !strings.HasPrefix(fields[0]+"-", "Benchmark"+name+"-") { // -N is GOMAXPROCS, unless that is 1
			continue
		}
		for i := 3; i < len(fields); i += 2 {
			if fields[i] == unit {
				return strconv.ParseFloat(fields[i-1], 64)
			}
		}
	}
	return 0, fmt.Errorf("go test reported no %s for Benchmark%s", unit, name)
}
