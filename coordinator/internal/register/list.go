package register

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Listed is a code with its state.
type Listed struct {
	shortcode.Code
	// Ended is nil, [shortcode.ErrExpired] or [shortcode.ErrRevoked]. It is nil for a code that is redeemed.
	Ended error
	Batch string
}

// listing gathers codes, and gives them to visit with their records, a page at a time.
type listing struct {
	Command
	batches     spans
	now         time.Time
	visit       func(Listed) error
	page        []Listed
	done, total int64
}

// Each visits the codes of a batch, or for "" of the whole space, in bounded memory. In an issued space
// those are all that resolve, also the ones that nobody was given. On Redis, a stored space that is
// in use may give one twice.
func (c Command) Each(ctx context.Context, batch string, visit func(Listed) error) (err error) {
	l := listing{Command: c, visit: visit}
	if l.batches, err = c.witnessedSpans(ctx, batch); err != nil {
		return err
	}
	if l.now, err = c.now(ctx); err != nil {
		return err
	}
	if batch != "" {
		l.total = l.batches.count()
	}
	switch {
	case c.isStored() && c.Database == nil:
		return errNeedsDatabase
	case c.isStored():
		err = l.addStored(ctx, batch == "")
	case batch == "":
		err = l.addReserved(ctx)
	default:
		err = l.addBatch(ctx)
	}
	if err != nil {
		return err
	}
	return l.flush(ctx)
}

// witnessedSpans is spans for handing their codes out. In an issued space those are live as soon as
// they are reserved, so an issue that was interrupted may have left them without a witness.
func (c Command) witnessedSpans(ctx context.Context, batch string) (spans, error) {
	before, err := c.inspect(ctx)
	if err != nil {
		return nil, err
	}
	found, err := c.spans(ctx, batch)
	if err != nil || len(found) == 0 || c.isStored() || before.Fence.Phase != fence.Open {
		return found, err
	}
	return found, c.awaitWitness(ctx, before, found[len(found)-1].end())
}

func (l *listing) addBatch(ctx context.Context) error {
	for numbers := range l.batches.pages() {
		for _, number := range numbers {
			if err := l.add(ctx, shortcode.Code{Number: number}, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *listing) addReserved(ctx context.Context) (err error) {
	l.total, err = l.reserved(ctx)
	for number := int64(0); number < l.total && err == nil; number++ {
		if _, blocked := l.Space.Spell(number); !blocked {
			err = l.add(ctx, shortcode.Code{Number: number}, nil)
		}
	}
	return err
}

func (l *listing) addStored(ctx context.Context, all bool) error {
	each := func(ctx context.Context, visit func(base.Code) error) error {
		return l.Database.Base().(base.Rows).EachCode(ctx, l.name(), visit)
	}
	err := base.Scan(ctx, each, func(code base.Code) error {
		var ended error
		switch _, batched := l.batches.batchOf(code.Number); {
		case !batched && !all:
			return nil
		case code.Revoked:
			ended = shortcode.ErrRevoked
		case code.EndsMs <= l.now.UnixMilli():
			ended = shortcode.ErrExpired
		}
		return l.add(ctx, shortcode.Code{Number: code.Number, Value: code.Value}, ended)
	})
	if err != nil || !all {
		return err
	}
	return l.Database.eachRecord(ctx, l.name(), nameLetter, func(name string, _ recordRow) error {
		return l.add(ctx, shortcode.Code{Text: name, Number: shortcode.NoNumber}, nil)
	})
}

// eachRecord visits a space's records of one kind, by their numbers or names.
func (s Store) eachRecord(ctx context.Context, space string, letter byte, visit func(name string, row recordRow) error) error {
	type entry struct{ name, value string }
	each := func(ctx context.Context, visit func(entry) error) error {
		return s.books().EachBookRow(ctx, RecordsTag(space), letter, func(name, value string) error { return visit(entry{name, value}) })
	}
	return base.Scan(ctx, each, func(e entry) error {
		row, err := decode[recordRow](e.name, e.value)
		if err != nil {
			return err
		}
		return visit(e.name[1:], row)
	})
}

func (l *listing) add(ctx context.Context, code shortcode.Code, ended error) error {
	batch, _ := l.batches.batchOf(code.Number)
	if code.Number != shortcode.NoNumber {
		code.Text, _ = l.Space.Spell(code.Number)
	}
	if l.page = append(l.page, Listed{code, ended, batch}); len(l.page) < base.MaxPage {
		return nil
	}
	return l.flush(ctx)
}

func (l *listing) flush(ctx context.Context) error {
	codes := make([]shortcode.Code, len(l.page))
	for i, listed := range l.page {
		codes[i] = listed.Code
	}
	records, err := l.records(ctx, codes)
	for i := 0; i < len(l.page) && err == nil; i++ {
		listed, r := l.page[i], records[i]
		if listed.Ended = cmp.Or(listed.Ended, r.Ended(l.now)); r.Chosen {
			listed.Value = r.Value
		}
		if !r.RedeemedAt.IsZero() {
			listed.RedeemedAt, listed.By, listed.Ended = r.RedeemedAt, r.By, nil
		}
		err = l.visit(listed)
	}
	l.page, l.done = l.page[:0], l.done+int64(len(l.page))
	l.OnProgress("exporting", l.done, l.total)
	return err
}

// Batch counts the codes of one.
type Batch struct {
	Name             string
	Issued, Redeemed int64
}

// Batches returns them in order of name. It reads every record of the space.
func (c Command) Batches(ctx context.Context) ([]Batch, error) {
	all, err := c.spans(ctx, "")
	if err != nil || len(all) == 0 {
		return nil, err
	}
	issued, redeemed := map[string]int64{}, map[string]int64{}
	for _, s := range all {
		issued[s.Batch] += spans{s}.count()
	}
	err = c.Database.eachRecord(ctx, c.name(), numberLetter, func(name string, row recordRow) error {
		number, _ := strconv.ParseInt(name, 10, 64)
		if batch, found := all.batchOf(number); found && row.RedeemedMs != 0 {
			redeemed[batch]++
		}
		return nil
	})
	var batches []Batch
	for _, name := range slices.Sorted(maps.Keys(issued)) {
		batches = append(batches, Batch{name, issued[name], redeemed[name]})
	}
	return batches, err
}
