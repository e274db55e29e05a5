// Package backfill gives old rows IDs that carry their own times.
package backfill

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	// maxRows bounds memory, at about 25 bytes a row.
	maxRows = 100_000_000
	// progressRows is how many rows pass between two looks at the progress bar.
	progressRows = 1 << 12
)

var content = column.Content{Noun: "time", Heading: "created_at", Similar: regexp.MustCompile(`(?i)time|date|_at$`), EveryRow: true}

// Job is one backfill. It reads all its input first, so that a bad line uses no worker up and prints no ID.
type Job struct {
	Past     coordinator.Past
	Progress *cli.ProgressBar

	// rows has each row's tick, as its start in Unix ms, and later its ID.
	rows []int64
	// order has the rows' numbers by tick, and within a tick as they came.
	order []int32
}

// Read takes the times in one column of an input.
func (j *Job) Read(name string, input io.Reader, selector column.Selector, reading Reading) error {
	defer j.Progress.Erase()
	note := func(message string) {
		j.Progress.Erase()
		cli.Note(message)
	}
	return column.Read(name, input, content, column.Options{Column: selector, Note: note}, func(cell column.Cell) error {
		if len(j.rows) == maxRows {
			return fmt.Errorf("more than %d times: split the input, and run once for each part", maxRows)
		}
		if len(j.rows)%progressRows == 0 {
			j.Progress.Show("read "+cli.Counted(int64(len(j.rows)), "time"), -1)
		}
		unixMs, err := reading.parse(cell.Text)
		if err == nil {
			err = j.add(unixMs)
		}
		if err != nil {
			return fmt.Errorf("%.60q: %w", cell.Text, err)
		}
		return nil
	})
}

func (j *Job) add(unixMs int64) error {
	layout := j.Past.Layout
	epochMs, unitMs := layout.Epoch().UnixMilli(), layout.Unit().Milliseconds()
	tickMs := unixMs - (unixMs-epochMs)%unitMs
	switch {
	case unixMs < epochMs:
		return fmt.Errorf("it is before the cluster's epoch, %s, so no ID can carry it; give such rows that time", cli.FormatTime(layout.Epoch()))
	case tickMs+unitMs > j.Past.UntilMs:
		return fmt.Errorf("%s is in the future; check the time and its zone", cli.FormatTime(time.UnixMilli(unixMs)))
	}
	j.rows = append(j.rows, tickMs)
	return nil
}

// WorkersNeeded returns how many workers the fullest tick takes. It refuses to use up over a quarter of all.
func (j *Job) WorkersNeeded() (int, error) {
	defer j.Progress.Erase()
	j.Progress.Show("sorting "+cli.Counted(int64(len(j.rows)), "time"), -1)
	j.order = make([]int32, len(j.rows))
	for i := range j.order {
		j.order[i] = int32(i)
	}
	slices.SortFunc(j.order, func(a, b int32) int { return cmp.Or(cmp.Compare(j.rows[a], j.rows[b]), cmp.Compare(a, b)) })
	var fullest []int32
	for rest := j.order; len(rest) > 0; {
		var tick []int32
		if tick, rest = j.cutTick(rest); len(tick) > len(fullest) {
			fullest = tick
		}
	}
	layout := j.Past.Layout
	needed, most := (int64(len(fullest))-1)/layout.Sequences()+1, min(max(layout.Workers()/4, 1), 256)
	if needed > most {
		return 0, fmt.Errorf("%d rows have the time %s, and one run gives a tick %d IDs at most; spread those rows over more times",
			len(fullest), cli.FormatTime(time.UnixMilli(j.rows[fullest[0]])), most*layout.Sequences())
	}
	return int(needed), nil
}

// cutTick splits a part of j.order after the rows of its first tick.
func (j *Job) cutTick(order []int32) (tick, rest []int32) {
	end := 1
	for end < len(order) && j.rows[order[end]] == j.rows[order[0]] {
		end++
	}
	return order[:end], order[end:]
}

// rowClock stands at the time of the rows that are getting their IDs.
type rowClock struct{ unixMs int64 }

func (c *rowClock) UnixMilli() int64     { return c.unixMs }
func (*rowClock) Elapsed() time.Duration { return 0 }
func (*rowClock) Sleep(time.Duration)    { panic("a worker was asked for more IDs than a tick has") }

// Write prints an ID for each row, in the rows' order. The workers' pasts must be the caller's.
func (j *Job) Write(workers []int64, output io.Writer) error {
	defer j.Progress.Erase()
	if err := j.assign(workers); err != nil {
		return err
	}
	out := bufio.NewWriter(output)
	for i, id := range j.rows {
		if i%progressRows == 0 {
			j.Progress.Show("writing IDs", float64(i)/float64(len(j.rows)))
		}
		if _, err := out.Write(append(strconv.AppendInt(out.AvailableBuffer(), id, 10), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// assign replaces each tick with an ID. It uses the generator that nodes use, so that the same code keeps them unique.
func (j *Job) assign(workers []int64) error {
	clock, layout := new(rowClock), j.Past.Layout
	var generators []*snowflake.Generator
	for _, worker := range slices.Sorted(slices.Values(workers)) {
		g, err := snowflake.NewGenerator(snowflake.Config{Layout: layout, Datacenter: j.Past.Datacenter, Clock: clock})
		if err == nil {
			err = g.Grant(worker, layout.Epoch().UnixMilli(), j.Past.UntilMs)
		}
		if err != nil {
			return err
		}
		generators = append(generators, g)
	}
	ids := make([]snowflake.ID, min(layout.Sequences(), int64(len(j.rows))))
	for rest := j.order; len(rest) > 0; {
		var tick []int32
		tick, rest = j.cutTick(rest)
		clock.unixMs = j.rows[tick[0]]
		for g := 0; len(tick) > 0; g++ {
			count := min(len(tick), len(ids))
			if err := generators[g].Fill(ids[:count]); err != nil {
				return err
			}
			for i, row := range tick[:count] {
				j.rows[row] = int64(ids[i])
			}
			tick = tick[count:]
		}
	}
	return nil
}
