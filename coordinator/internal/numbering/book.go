package numbering

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// draw is one call on a key.
type draw struct {
	serial.Request
	// advanceTo, unless 0, takes the place of Count: all numbers below it are used up.
	advanceTo int64
	// The results.
	date  serial.Date
	first int64
	err   error
}

// drawAll carries out calls in one transaction, in their order. now dates them, and storeMs ages the refs.
func (s series) drawAll(ctx context.Context, home Home, now time.Time, storeMs int64, draws []*draw) error {
	books, err := home.books()
	if err != nil {
		return err
	}
	date := s.printer.Date(now)
	period := s.printer.Period(date)
	names, listed := []string{totalsName, periodRowName(period)}, map[string]bool{}
	for _, d := range draws {
		if !listed[d.Key] {
			names, listed[d.Key] = append(names, keyRowName(period, d.Key)), true
		}
		if d.Ref != "" {
			names = append(names, refRowName(d.Key, d.Ref))
		}
	}
	return s.explainRoot(home.Gate.UpdateBook(ctx, books, RootName(s.Name), names, func(root segment.Tag, rows map[string]string) (int64, map[string]string, error) {
		b := book{series: s, date: date, storeMs: storeMs, rows: rows, changed: map[string]string{}}
		if err := b.open(root, home.Gate.LastLossMs()); err != nil {
			return 0, nil, err
		}
		for _, d := range draws {
			d.err = b.serve(d)
		}
		return b.close(), b.changed, nil
	}))
}

// book is some rows of a keyed tag, during one transaction.
type book struct {
	series
	date          serial.Date
	storeMs       int64
	rows, changed map[string]string

	totals totalsRow
	period periodRow
}

func (b *book) read(name string, into row) error {
	return decodeRow(name, cmp.Or(b.changed[name], b.rows[name]), into)
}

// open works out the skip, and how much of it concerns the date's period.
func (b *book) open(root segment.Tag, lossMs int64) error {
	if err := b.read(totalsName, &b.totals); err != nil {
		return err
	}
	skip := root.Next - b.totals.issued
	if skip < b.totals.skip {
		return fmt.Errorf("%w: the counter %s is at %d, and the keys of tag %s need %d; advance it that far",
			segment.ErrMovedBack, root.Name, root.Next, b.Name, b.totals.issued+b.totals.skip)
	} else if skip > b.totals.skip {
		if lossMs <= b.totals.lossMs || b.totals.issued == 0 {
			lossMs = max(lossMs, b.storeMs) // no fence need have seen this loss, as when rows are deleted by hand
		}
		b.totals.skip, b.totals.lossMs = skip, max(b.totals.lossMs, lossMs)
	}
	period := b.printer.Period(b.date)
	if !b.mayHaveBegun(period, b.totals.lossMs) {
		b.period.skipped = skip
	}
	return b.read(periodRowName(period), &b.period)
}

// close returns the root's new Next.
func (b *book) close() int64 {
	if len(b.changed) > 0 {
		b.changed[totalsName] = encodeRow(&b.totals)
		if name := periodRowName(b.printer.Period(b.date)); b.rows[name] == "" {
			b.changed[name] = encodeRow(&b.period)
		}
	}
	return b.totals.issued + b.totals.skip
}

// serve changes nothing if it fails.
func (b *book) serve(d *draw) error {
	var ref refRow
	if d.Ref != "" {
		if err := b.read(refRowName(d.Key, d.Ref), &ref); err != nil {
			return err
		}
	}
	if ref.count != 0 && !ref.expiredAt(b.storeMs) {
		if d.date, d.first = serial.Date(ref.date), ref.first; ref.count != int64(d.Count) {
			return fmt.Errorf("%w: it has %d numbers; ask for as many, or use another ref", serial.ErrRefReused, ref.count)
		}
		return nil
	}

	name, key := keyRowName(b.printer.Period(b.date), d.Key), keyRow{next: b.Start, skipped: b.period.skipped}
	if err := b.read(name, &key); err != nil {
		return err
	}
	first, count := key.nextAfter(b.totals.skip), int64(d.Count)
	if d.advanceTo != 0 {
		count = d.advanceTo - first
	}
	d.date, d.first = b.date, first
	switch {
	case count < 0:
		return fmt.Errorf("%w target %d: that key is at %d, and going down would repeat values", segment.ErrInvalid, d.advanceTo, first)
	case count == 0:
		return nil
	case count > b.printer.End()-first || count > math.MaxInt64-b.totals.issued-b.totals.skip:
		return b.exhausted()
	}
	b.totals.issued += count
	b.changed[name] = encodeRow(&keyRow{first + count, max(key.skipped, b.totals.skip)})
	if d.Ref != "" {
		if ref = (refRow{date: int64(b.date), first: first, count: count}); b.Keep != 0 {
			ref.expiresMs = b.storeMs + b.Keep.Milliseconds()
		}
		b.changed[refRowName(d.Key, d.Ref)] = encodeRow(&ref)
	}
	return nil
}

// nextAfter returns the key's next number, given the tag's whole skip.
func (r *keyRow) nextAfter(skip int64) int64 { return addCapped(r.next, max(skip-r.skipped, 0)) }
