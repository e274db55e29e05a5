package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// row is a stored code of a space, or else an idempotency key.
type row struct {
	space string
	code  base.Code
	key   base.Key
}

func (r row) isCode() bool { return r.space != "" }

// rowSource visits rows, the codes of one space together, and stops at the first error.
type rowSource func(ctx context.Context, visit func(row) error) error

// rowsOf returns the codes of the spaces and the keys in a database. A nil one has none.
func rowsOf(database Store, spaces []string) rowSource {
	return func(ctx context.Context, visit func(row) error) error {
		if database == nil {
			return nil
		}
		if err := codesOf(database, spaces)(ctx, visit); err != nil {
			return err
		}
		return scan(ctx, database.Base().(base.Rows).EachKey, func(key base.Key) error { return visit(row{key: key}) })
	}
}

func codesOf(database Store, spaces []string) rowSource {
	return func(ctx context.Context, visit func(row) error) (err error) {
		for i := 0; i < len(spaces) && err == nil; i++ {
			each := func(ctx context.Context, visit func(base.Code) error) error {
				return database.Base().(base.Rows).EachCode(ctx, spaces[i], visit)
			}
			err = scan(ctx, each, func(code base.Code) error { return visit(row{space: spaces[i], code: code}) })
		}
		return err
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
		report.Codes, report.Keys = 0, 0
		options.OnProgress(step, 0, total)
		return s(ctx, func(r row) error {
			if r.isCode() {
				report.Codes++
			} else {
				report.Keys++
			}
			if done := report.Codes + report.Keys; done%base.MaxPage == 0 {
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
)

// writer runs one bounded write to a store, under whatever guard that needs.
type writer func(ctx context.Context, write func(context.Context) error) error

// loadRows writes rows to a database in batches, replacing any that it has.
func loadRows(ctx context.Context, source rowSource, database Store, write writer) error {
	var (
		rows  = database.Base().(base.Rows)
		space string
		codes []base.Code
		keys  []base.Key
		bytes int
	)
	flush := func() error {
		defer func() { codes, keys, bytes = codes[:0], keys[:0], 0 }()
		slices.SortFunc(codes, func(a, b base.Code) int { return cmp.Compare(a.Number, b.Number) })
		for page := range slices.Chunk(codes, base.MaxPage) {
			if err := write(ctx, func(ctx context.Context) error { return rows.LoadCodes(ctx, space, page) }); err != nil {
				return err
			}
		}
		if len(keys) == 0 {
			return nil
		}
		return write(ctx, func(ctx context.Context) error { return rows.LoadKeys(ctx, keys) })
	}
	err := source(ctx, func(r row) error {
		if r.space != space || len(codes) == maxBatchRows || len(keys) == base.MaxPage || bytes >= maxBatchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		if space, bytes = r.space, bytes+len(r.code.Value)+len(r.key.Result); r.isCode() {
			codes = append(codes, r.code)
		} else {
			keys = append(keys, r.key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
