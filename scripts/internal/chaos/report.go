//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

type report struct {
	layout                   snowflake.Layout
	elapsed                  time.Duration
	ids, answers, duplicates int64
	examples                 []snowflake.ID
	reusedWorkers            int
	faults, failures         map[string]int64
	gaps                     map[string]time.Duration
}

// verdict returns an error that names some of the duplicates, if there are any.
func (r *report) verdict() error {
	if r.duplicates == 0 {
		return nil
	}
	problems := []error{fmt.Errorf("%s duplicates, such as these", grouped(r.duplicates))}
	for _, id := range r.examples {
		parts, err := r.layout.Decode(id)
		problems = append(problems, fmt.Errorf("  %s: worker %d at %s", id, parts.Worker, parts.Time.Format(time.RFC3339Nano)), err)
	}
	return errors.Join(problems...)
}

func (r *report) print(w io.Writer) {
	row := func(name, value, meaning string) {
		fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf("%-28s %13s  %s", name, value, meaning), " "))
	}
	gapOf := func(name string) string { return r.gaps[name].Round(time.Millisecond).String() }

	fmt.Fprintln(w)
	for _, l := range lanes {
		for _, f := range l.faults {
			row(f.name, grouped(r.faults[f.name]), "")
		}
	}
	fmt.Fprintln(w)
	row("faults", grouped(total(r.faults)), "injected and healed in "+r.elapsed.Round(time.Second).String())
	row("IDs", grouped(r.ids), "received, and each compared with all the others")
	row("duplicates", grouped(r.duplicates), "receipts of an ID after its first")
	row("reused worker IDs", strconv.Itoa(r.reusedWorkers), fmt.Sprintf("of %d, issued from by more than one node", r.layout.Workers()))
	row("failed requests", grouped(total(r.failures)),
		"of "+grouped(r.answers+total(r.failures))+"; never retried, and sent to dead nodes too")
	for _, code := range slices.Sorted(maps.Keys(r.failures)) {
		row("  "+code, grouped(r.failures[code]), "")
	}
	row("longest gap, cluster", gapOf(anyNode), fmt.Sprintf("with no ID from any node; the lease is %s", lease))
	var longest time.Duration
	for _, role := range roles {
		longest = max(longest, r.gaps[role.name])
	}
	row("longest gap, one node", longest.Round(time.Millisecond).String(), "with no ID from that node, dead or frozen time included")
	for _, role := range roles {
		row("  "+role.name, gapOf(role.name), "")
	}
}

func total(counts map[string]int64) (sum int64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// grouped writes a count with commas between the thousands.
func grouped(count int64) string {
	if count < 1000 {
		return strconv.FormatInt(count, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(count/1000), count%1000)
}
