package snowflake

import (
	"errors"
	"fmt"
	"time"
)

// Errors for a time that a layout cannot hold.
var (
	ErrBeforeEpoch   = errors.New("the time is before the layout's epoch")
	ErrTimeExhausted = errors.New("the layout's time field has run out")
)

// year10000Ms ends every layout, so that its times fit RFC 3339 and no sum of them overflows.
const year10000Ms = 253402300800000

// Layout says which bits of an ID hold what, and how its time is counted. Layouts can be compared
// with ==. The zero Layout is not usable: start from [DefaultLayout] or [ParseLayout].
type Layout struct {
	epochMs, unitMs                    int64
	time, datacenter, worker, sequence field
}

type field struct{ bits, shift uint8 }

func (f field) size() int64           { return 1 << f.bits }
func (f field) get(id ID) int64       { return int64(id) >> f.shift & (f.size() - 1) }
func (f field) put(value int64) ID    { return ID(value << f.shift) }
func (f field) fits(value int64) bool { return value >= 0 && value < f.size() }

// Parts is what an ID holds.
type Parts struct {
	Time       time.Time // in UTC: the start of the ID's tick
	Datacenter int64     // 0 in a layout without that field
	Worker     int64
	Sequence   int64
}

// Epoch returns the time of tick 0, in UTC.
func (l Layout) Epoch() time.Time { return time.UnixMilli(l.epochMs).UTC() }

// End returns the first time that the layout cannot hold, in UTC.
func (l Layout) End() time.Time { return time.UnixMilli(l.startMs(l.ticks())).UTC() }

// Unit returns the length of a tick.
func (l Layout) Unit() time.Duration { return time.Duration(l.unitMs) * time.Millisecond }

// Datacenters returns how many datacenters the layout can tell apart: 1 without that field.
func (l Layout) Datacenters() int64 { return l.datacenter.size() }

// Workers returns how many workers a datacenter can have: 1 without that field.
func (l Layout) Workers() int64 { return l.worker.size() }

// Sequences returns how many IDs one worker can issue in one tick.
func (l Layout) Sequences() int64 { return l.sequence.size() }

// SortsByWorker reports whether the worker lies above the sequence. Only then can one generator
// fill a tick from several workers and still rise.
func (l Layout) SortsByWorker() bool { return l.worker.shift > l.sequence.shift }

// WithEpoch returns the layout with another epoch, a whole millisecond between 1970 and 9999.
func (l Layout) WithEpoch(epoch time.Time) (Layout, error) {
	if year := epoch.UTC().Year(); year < 1970 || year > 9999 || epoch.Nanosecond()%1e6 != 0 {
		return Layout{}, fmt.Errorf("epoch %s: want a whole millisecond between the years 1970 and 9999",
			epoch.UTC().Format(time.RFC3339Nano))
	}
	l.epochMs = epoch.UnixMilli()
	return l, nil
}

// WithUnit returns the layout with another length of tick, in whole milliseconds up to a second.
// A caller may have to wait out a tick, which is why it cannot be longer.
func (l Layout) WithUnit(unit time.Duration) (Layout, error) {
	if unit < time.Millisecond || unit > time.Second || unit%time.Millisecond != 0 {
		return Layout{}, fmt.Errorf("unit %s: want whole milliseconds from 1ms to 1s", unit)
	}
	l.unitMs = unit.Milliseconds()
	return l, nil
}

// Decode splits an ID into its parts. It fails for a number that the layout cannot have made.
func (l Layout) Decode(id ID) (Parts, error) {
	tick := int64(id) >> l.time.shift
	if id < 0 || tick >= l.ticks() {
		return Parts{}, fmt.Errorf("%d is %w of layout %s, whose IDs run from 0 to %d",
			id, ErrInvalidID, l, l.lastID(l.ticks()-1))
	}
	return Parts{
		Time:       time.UnixMilli(l.startMs(tick)).UTC(),
		Datacenter: l.datacenter.get(id),
		Worker:     l.worker.get(id),
		Sequence:   l.sequence.get(id),
	}, nil
}

// Bounds returns the least and the greatest ID that can be issued from one time to another, both
// included. A span that is partly outside the layout's time is cut to it.
func (l Layout) Bounds(from, to time.Time) (least, greatest ID, err error) {
	if from.After(to) {
		return 0, 0, fmt.Errorf("the span ends at %s, before it starts at %s", formatTime(to), formatTime(from))
	}
	if to.Before(l.Epoch()) {
		return 0, 0, l.CheckTime(to)
	}
	if !from.Before(l.End()) {
		return 0, 0, l.CheckTime(from)
	}
	first, last := int64(0), l.ticks()-1
	if from.After(l.Epoch()) {
		first = l.tickAt(from.UnixMilli())
	}
	if to.Before(l.End()) {
		last = l.tickAt(to.UnixMilli())
	}
	return l.time.put(first), l.lastID(last), nil
}

// CheckTime returns [ErrBeforeEpoch] or [ErrTimeExhausted], wrapped, if no ID can hold the time.
func (l Layout) CheckTime(t time.Time) error {
	switch {
	case t.Before(l.Epoch()):
		return fmt.Errorf("%w: %s is before %s", ErrBeforeEpoch, formatTime(t), formatTime(l.Epoch()))
	case !t.Before(l.End()):
		return fmt.Errorf("%w: it ended at %s", ErrTimeExhausted, formatTime(l.End()))
	}
	return nil
}

// ticks returns how many ticks the layout holds. The sign bit is never used.
func (l Layout) ticks() int64 {
	if l.unitMs == 0 {
		return 0
	}
	return min(int64(1)<<min(l.time.bits, 63-l.time.shift), (year10000Ms-l.epochMs)/l.unitMs)
}

// tickAt needs a time that is not before the epoch.
func (l *Layout) tickAt(unixMs int64) int64 { return (unixMs - l.epochMs) / l.unitMs }

func (l *Layout) startMs(tick int64) int64 { return l.epochMs + tick*l.unitMs }

func (l Layout) lastID(tick int64) ID { return l.time.put(tick) | (l.time.put(1) - 1) }

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z") }
