package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// row is a stored code of a space, a row of a tag's book, or else an idempotency key.
type row struct {
	space string
	code  base.Code
	entry entryLine
	key   base.Key
}

func (r row) isCode() bool  { return r.space != "" }
func (r row) isEntry() bool { return r.entry.Book != "" }
func (r row) isKey() bool   { return !r.isCode() && !r.isEntry() }

// owners are the spaces that can have stored codes, and the tags that can have books.
type owners struct {
	spaces []string
	books  []book
}

// book is a tag, with the first letters of its rows in the order in which to read them.
type book struct{ tag, letters string }

// rowSource visits rows, those of one owner together, and stops at the first error.
type rowSource func(ctx context.Context, visit func(row) error) error

// rowsOf returns what the owners have in a database, and then its keys. A nil one has nothing.
func rowsOf(database Store, of owners) rowSource {
	return func(ctx context.Context, visit func(row) error) error {
		if database == nil {
			return nil
		}
		if err := ownedRows(database, of)(ctx, visit); err != nil {
			return err
		}
		return base.Scan(ctx, database.Base().(base.Rows).EachKey, func(key base.Key) error { return visit(row{key: key}) })
	}
}

func keysOf(database Store) rowSource { return rowsOf(database, owners{}) }

func ownedRows(database Store, of owners) rowSource {
	return func(ctx context.Context, visit func(row) error) error {
		for _, space := range of.spaces {
			each := func(ctx context.Context, visit func(base.Code) error) error {
				return database.Base().(base.Rows).EachCode(ctx, space, visit)
			}
			if err := base.Scan(ctx, each, func(code base.Code) error { return visit(row{space: space, code: code}) }); err != nil {
				return err
			}
		}
		for _, b := range of.books {
			for _, letter := range []byte(b.letters) {
				each := func(ctx context.Context, visit func(row) error) error {
					return database.Base().(base.Books).EachBookRow(ctx, b.tag, letter, func(name, value string) error {
						return visit(row{entry: entryLine{b.tag, []byte(name), []byte(value)}})
					})
				}
				if err := base.Scan(ctx, each, visit); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// any stops at the first row.
func (s rowSource) any(ctx context.Context) (bool, error) {
	found := errors.New("found")
	err := s(ctx, func(row) error { return found })
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}

// counted returns the source, which also counts its rows in the report and shows progress. The
// total is 0 if it is not known.
func (s rowSource) counted(report *Report, options Options, step string, total int64) rowSource {
	return func(ctx context.Context, visit func(row) error) error {
		report.Codes, report.Entries, report.Keys = 0, 0, 0
		options.OnProgress(step, 0, total)
		return s(ctx, func(r row) error {
			switch {
			case r.isCode():
				report.Codes++
			case r.isEntry():
				report.Entries++
			default:
				report.Keys++
			}
			if done := report.rows(); done%base.MaxPage == 0 {
				options.OnProgress(step, done, total)
			}
			return visit(r)
		})
	}
}

// These bound the rows that wait in memory to be written. Redis lists codes in no order, and an SQL
// server writes them far faster if many are sorted first.
const (
	maxBatchRows  = 100 * base.MaxPage
	maxBatchBytes = 16 << 20
	// maxEntryBytes is less, as a batch of a book's rows is one write.
	maxEntryBytes = 1 << 20
)

// writer runs one bounded write to a store, under whatever guard that needs.
type writer func(ctx context.Context, write func(context.Context) error) error

// batch is rows of one owner that wait to be written.
type batch struct {
	space, book string
	codes       []base.Code
	entries     map[string]string
	keys        []base.Key
	bytes       int
}

// add reports false, and adds nothing, if the batch is full or another owner's.
func (b *batch) add(r row) bool {
	if r.space != b.space || r.entry.Book != b.book || len(b.codes) == maxBatchRows || len(b.entries)+len(b.keys) == base.MaxPage ||
		b.bytes >= maxBatchBytes || r.isEntry() && b.bytes >= maxEntryBytes {
		return false
	}
	switch b.bytes += len(r.code.Value) + len(r.entry.Value) + len(r.key.Result); {
	case r.isCode():
		b.codes = append(b.codes, r.code)
	case r.isEntry():
		b.entries[string(r.entry.Name)] = string(r.entry.Value)
	default:
		b.keys = append(b.keys, r.key)
	}
	return true
}

func (b *batch) writeTo(ctx context.Context, database base.Store, write writer) error {
	rows := database.(base.Rows)
	slices.SortFunc(b.codes, func(a, b base.Code) int { return cmp.Compare(a.Number, b.Number) })
	for page := range slices.Chunk(b.codes, base.MaxPage) {
		if err := write(ctx, func(ctx context.Context) error { return rows.LoadCodes(ctx, b.space, page) }); err != nil {
			return err
		}
	}
	switch {
	case len(b.entries) > 0:
		return write(ctx, func(ctx context.Context) error { return database.(base.Books).LoadBook(ctx, b.book, b.entries) })
	case len(b.keys) > 0:
		return write(ctx, func(ctx context.Context) error { return rows.LoadKeys(ctx, b.keys) })
	}
	return nil
}

// loadRows writes rows to a database in batches, replacing any that it has.
func loadRows(ctx context.Context, source rowSource, database Store, write writer) error {
	var b batch
	err := source(ctx, func(r row) error {
		if b.add(r) {
			return nil
		}
		err := b.writeTo(ctx, database.Base(), write)
		b = batch{space: r.space, book: r.entry.Book, codes: b.codes[:0], entries: map[string]string{}}
		b.add(r)
		return err
	})
	if err != nil {
		return err
	}
	return b.writeTo(ctx, database.Base(), write)
}
