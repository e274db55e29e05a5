package numbering

import (
	"context"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// periodCounter is the counter that a tag has used last.
type periodCounter struct {
	period  serial.Date
	counter *segment.Counter
}

func (t *tag) issueCounted(ctx context.Context, r serial.Request) ([]string, error) {
	home, err := t.prepare(ctx)
	if err != nil {
		return nil, t.report(ctx, err)
	}
	now, _, err := t.now(home)
	if err != nil {
		return nil, err
	}
	date := t.printer.Date(now)
	counter, err := t.counterOf(ctx, home, t.printer.Period(date))
	var ranges []segment.Range
	if err == nil {
		ranges, err = take(ctx, counter, make([]segment.Range, 0, 2), r.Count)
	}
	if err = t.report(ctx, t.explainCounter(err)); err != nil {
		return nil, err
	}
	if ranges[len(ranges)-1].Last() >= t.printer.End() {
		return nil, t.exhausted()
	}
	numbers := make([]string, 0, r.Count)
	for _, reserved := range ranges {
		for i := range reserved.Count {
			numbers = append(numbers, t.printer.Print("", date, reserved.At(i)))
		}
	}
	return numbers, nil
}

// take is AppendRanges, but spares a single number the counter's lock.
func take(ctx context.Context, counter *segment.Counter, dst []segment.Range, count int) ([]segment.Range, error) {
	if count > 1 {
		return counter.AppendRanges(ctx, dst, count)
	}
	number, err := counter.Next(ctx)
	return append(dst, segment.Range{First: number, Count: 1, Delta: 1}), err
}

// explainCounter drops the advice to create a counter that was deleted by hand, which would repeat its numbers.
func (t *tag) explainCounter(err error) error {
	if errors.Is(err, segment.ErrUnknownTag) {
		return fmt.Errorf("%w: a counter of tag %s was deleted, so which of its numbers are used is unknown; restore the store from a backup", base.ErrIncompatible, t.Name)
	}
	return err
}

// counterOf creates a period's counter at its first use.
func (t *tag) counterOf(ctx context.Context, home *nodeHome, period serial.Date) (*segment.Counter, error) {
	if last := t.last.Load(); last != nil && last.period == period {
		return last.counter, nil
	}
	name, counters := periodName(t.Name, period), t.service.counters
	counter, err := counters.Counter(ctx, name)
	if errors.Is(err, segment.ErrUnknownTag) {
		// The requests that meet a new period share one creation.
		_, err, _ = t.opening.Do(name, func() (none any, _ error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
			defer cancel()
			return none, t.openPeriod(ctx, home.Home, period)
		})
		if err == nil {
			counter, err = counters.Counter(ctx, name)
		}
	}
	if err == nil {
		t.last.Store(&periodCounter{period, counter})
	}
	return counter, err
}
