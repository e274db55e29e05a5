package numbering

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

const (
	// drawsPerTrip keeps a trip's rows, two for each draw, within a page.
	drawsPerTrip = 256
	// drawPatience covers the trip under way, and then the caller's own.
	drawPatience = 2*callTimeout + 500*time.Millisecond

	refsPerSweep = 500
	sweepPause   = 20 * time.Millisecond
)

func (t *tag) issueKeyed(ctx context.Context, r serial.Request) ([]string, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	bounded, cancel := context.WithTimeout(ctx, drawPatience)
	defer cancel()
	r.Key, r.Ref = strings.Clone(r.Key), strings.Clone(r.Ref) // the trip may outlast this call
	d, err := t.draws.Do(bounded, draw{Request: r})
	if err = cmp.Or(t.report(ctx, err), t.service.explain(d.err)); err != nil {
		return nil, err
	}
	numbers := make([]string, r.Count)
	for i := range numbers {
		numbers[i] = t.printer.Print(r.Key, d.date, d.first+int64(i))
	}
	return numbers, nil
}

// drawTogether is the trip of a keyed tag's queue. That has one lane, as each trip locks the root.
func (t *tag) drawTogether(ctx context.Context, draws []*draw, _ bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	home, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	now, storeMs, err := t.now(home)
	if err != nil {
		return err
	}
	return t.drawAll(ctx, home.Home, now, storeMs, draws)
}

// sweepRefs deletes the refs that have expired.
func (t *tag) sweepRefs(ctx context.Context) error {
	home, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	books, err := home.books()
	if err != nil {
		return err
	}
	nowMs, _ := home.watch.StoreClock()
	isExpired := func(name, value string) bool {
		var ref refRow
		return decodeRow(name, value, &ref) == nil && ref.expiredAt(nowMs)
	}
	var batch []string
	// Each is looked at again, as its ref may have been given new numbers since.
	deleteExpired := base.BookUpdate(func(root segment.Tag, rows map[string]string) (int64, map[string]string, error) {
		deleted := map[string]string{}
		for name, value := range rows {
			if isExpired(name, value) {
				deleted[name] = ""
			}
		}
		return root.Next, deleted, nil
	})
	flush := func() error {
		defer time.Sleep(sweepPause) // which leaves the root to requests
		names := batch
		batch = nil
		return home.Gate.UpdateBook(ctx, books, RootName(t.Name), names, deleteExpired)
	}
	err = books.EachBookRow(ctx, RootName(t.Name), refLetter, func(name, value string) error {
		if isExpired(name, value) {
			batch = append(batch, name)
		}
		if len(batch) < refsPerSweep {
			return nil
		}
		return flush()
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return flush()
}
