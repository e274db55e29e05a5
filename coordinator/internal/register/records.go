package register

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	// unusedFor is how long a node may go on taking a space for one without records. So the first
	// record is written only after firstWait, which allows for clocks that run at different rates.
	unusedFor = 250 * time.Millisecond
	firstWait = unusedFor + 20*time.Millisecond

	// recordsPerWrite leaves room for the totals in a page.
	recordsPerWrite = 500

	// FactPrefix is followed by a space's name. The fact is lines of a row's name, a space and its value.
	FactPrefix = "records/"
)

// Store is one of a cluster's stores. It is not behind the fence, so each write goes through Gate.
type Store struct {
	fence.Store
	Gate fence.Gate
}

func (s Store) books() base.Books { return s.Base().(base.Books) }

// page is some rows of a book of records, during one transaction.
type page struct {
	rows, changed map[string]string
	totals        totalsRow
}

func (p *page) get(name string) (recordRow, error) {
	return decode[recordRow](name, cmp.Or(p.changed[name], p.rows[name]))
}

func (p *page) put(name string, old, row recordRow) {
	if old.RedeemedMs == 0 && row.RedeemedMs != 0 {
		p.totals.Redeemed++
	}
	if !old.Chosen && row.Chosen {
		p.totals.Chosen++
	}
	p.changed[name] = encode(row)
}

var errJustBegun = errors.New("the space has had no records until now")

// editPage lets edit change the named rows in one transaction, and returns those that it changed.
// It creates the book's tag if need be, and then returns errJustBegun unless the caller has waited.
func editPage(ctx context.Context, store fence.Store, space string, names []string, waited bool, edit func(*page) error) (changed map[string]string, _ error) {
	update := func() error {
		return store.Base().(base.Books).UpdateBook(ctx, RecordsTag(space), append(slices.Clip(names), totalsName),
			func(tag segment.Tag, rows map[string]string) (_ int64, _ map[string]string, err error) {
				if tag.Next == 0 && !waited {
					return 0, nil, errJustBegun
				}
				p := page{rows: rows, changed: map[string]string{}}
				if p.totals, err = decode[totalsRow](totalsName, rows[totalsName]); err == nil {
					err = edit(&p)
				}
				if changed = p.changed; err != nil || len(changed) == 0 {
					return max(tag.Next, 1), nil, err
				}
				p.totals.Format = format
				written := maps.Clone(changed)
				written[totalsName] = encode(p.totals)
				return tag.Next + 1, written, nil
			})
	}
	err := update()
	if errors.Is(err, segment.ErrUnknownTag) {
		if err = store.CreateTag(ctx, segment.Tag{Name: RecordsTag(space), Step: 1, Delta: 1}); err == nil || errors.Is(err, segment.ErrTagExists) {
			err = update()
		}
	}
	return changed, err
}

// afterNotice calls write, and if the space has just begun to have records, again once all nodes will see that.
func afterNotice(write func(waited bool) error) error {
	if err := write(false); !errors.Is(err, errJustBegun) {
		return err
	}
	time.Sleep(firstWait)
	return write(true)
}

// readRecords returns the records of up to a page of codes, in their order.
func (s Store) readRecords(ctx context.Context, space string, codes []shortcode.Code) ([]shortcode.Record, error) {
	if err := s.Gate.Readable(ctx); err != nil {
		return nil, err
	}
	names, records := rowNames(codes), make([]shortcode.Record, len(codes))
	rows, err := s.books().ReadBook(ctx, RecordsTag(space), names)
	for i := 0; i < len(names) && err == nil; i++ {
		var row recordRow
		row, err = decode[recordRow](names[i], rows[names[i]])
		records[i] = row.record()
	}
	return records, err
}

func rowNames(codes []shortcode.Code) []string {
	names := make([]string, len(codes))
	for i, code := range codes {
		names[i] = rowName(code)
	}
	return names
}

// Tally adds up the totals of a space's two books in a database.
func (s Store) Tally(ctx context.Context, space string) (tally shortcode.Tally, _ error) {
	if err := s.Gate.Readable(ctx); err != nil {
		return tally, err
	}
	for _, tag := range []string{RecordsTag(space), counterOf(space)} {
		rows, readErr := s.books().ReadBook(ctx, tag, []string{totalsName})
		totals, err := decode[totalsRow](totalsName, rows[totalsName])
		if err = cmp.Or(readErr, err); err != nil {
			return tally, err
		}
		tally = shortcode.Tally{Batched: tally.Batched + totals.Batched, Redeemed: tally.Redeemed + totals.Redeemed, Chosen: tally.Chosen + totals.Chosen}
	}
	return tally, nil
}

// endForGood revokes stored codes so that they are never reused.
func (s Store) endForGood(ctx context.Context, space string, numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	codes := make([]base.Code, len(numbers))
	for i, number := range numbers {
		codes[i] = base.Code{Number: number, EndsMs: base.Never, Revoked: true}
	}
	return s.Gate.Do(ctx, fence.NeedWrite, func(ctx context.Context) error { return s.Base().(base.Rows).LoadCodes(ctx, space, codes) })
}

func encodeFact(rows map[string]string) (fact []byte) {
	for name, value := range rows {
		fact = append(append(append(append(fact, name...), ' '), value...), '\n')
	}
	return fact
}

// Restore puts back the records that a node has noted, unless the store has those or later ones.
func Restore(ctx context.Context, store fence.Store, space string, fact []byte) error {
	noted := map[string]string{}
	for line := range strings.Lines(string(fact)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		noted[name] = value
	}
	_, err := editPage(ctx, store, space, slices.Collect(maps.Keys(noted)), true, func(p *page) error {
		for name, value := range noted {
			stored, storedErr := p.get(name)
			row, err := decode[recordRow](name, value)
			if err = cmp.Or(storedErr, err); err != nil {
				return err
			}
			if row.replaces(stored) {
				p.put(name, stored, row)
			}
		}
		return nil
	})
	return err
}
