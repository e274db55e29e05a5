package numbering

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// Listed is a definition without its secret.
type Listed struct {
	serial.Definition
	// Next is the least number of the present period that no node has reserved, unless the tag is keyed.
	Next int64
}

// List returns the definitions in order of name. One that it cannot read gives an error beside the others.
func (h Home) List(ctx context.Context) (all []Listed, unreadable error) {
	if err := h.Gate.Readable(ctx); err != nil {
		return nil, err
	}
	items, err := Records(ctx, h.Store.Base(), DefinitionPrefix)
	if err != nil {
		return nil, err
	}
	for page := range slices.Chunk(items, base.MaxPage) {
		var counters []string
		places := map[string]int{} // in all, by counter
		for _, item := range page {
			d, printer, err := DecodeDefinition(item)
			if unreadable = cmp.Or(unreadable, err); err == nil {
				counter := periodName(d.Name, printer.Period(printer.Date(time.Now())))
				d.Secret, counters, places[counter] = nil, append(counters, counter), len(all)
				all = append(all, Listed{d, d.Start})
			}
		}
		found, err := h.Store.FindTags(ctx, counters, false)
		if err != nil {
			return nil, err
		}
		for _, counter := range found {
			all[places[counter.Name]].Next = counter.Next
		}
	}
	return all, unreadable
}

// Retired returns where each plain counter stood when it was retired, by name.
func (h Home) Retired(ctx context.Context) (map[string]int64, error) {
	items, err := Records(ctx, h.Store.Base(), RetiredPrefix)
	nexts := map[string]int64{}
	for i := 0; i < len(items) && err == nil; i++ {
		var stone tombstone
		stone, err = decode[tombstone](items[i])
		nexts[stone.Name] = stone.Next
	}
	return nexts, err
}

func (h Home) findKeyed(ctx context.Context, name string) (series, base.Books, error) {
	s, err := h.find(ctx, name)
	if err != nil {
		return s, nil, err
	} else if !s.Keyed {
		return s, nil, fmt.Errorf("%w tag %s: it is not keyed", segment.ErrInvalid, name)
	}
	books, err := h.books()
	return s, books, err
}

// EachKey visits a keyed tag's keys, in bounded memory.
func (h Home) EachKey(ctx context.Context, name string, visit func(serial.Key) error) error {
	s, books, err := h.findKeyed(ctx, name)
	if err != nil {
		return err
	}
	var skip int64
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = books.UpdateBook(bounded, RootName(name), []string{totalsName}, func(root segment.Tag, rows map[string]string) (int64, map[string]string, error) {
		var totals totalsRow
		err := decodeRow(totalsName, rows[totalsName], &totals)
		skip = root.Next - totals.issued
		return root.Next, nil, err
	})
	if err != nil {
		return s.explainRoot(err)
	}
	return books.EachBookRow(ctx, RootName(name), keyLetter, func(name, value string) error {
		var row keyRow
		periodText, key, _ := strings.Cut(name[1:], "\n")
		period, _ := strconv.ParseInt(periodText, 10, 32)
		if err := decodeRow(name, value, &row); err != nil {
			return err
		}
		return visit(serial.Key{Key: key, Period: serial.Date(period), Next: row.nextAfter(skip)})
	})
}

// EachRef visits each number of each ref that a keyed tag still keeps, in bounded memory.
func (h Home) EachRef(ctx context.Context, name string, visit func(serial.Ref) error) error {
	s, books, err := h.findKeyed(ctx, name)
	if err != nil {
		return err
	}
	nowMs := time.Now().UnixMilli()
	return books.EachBookRow(ctx, RootName(name), refLetter, func(name, value string) error {
		var row refRow
		key, ref, _ := strings.Cut(name[1:], "\n")
		err := decodeRow(name, value, &row)
		for i := int64(0); err == nil && i < row.count && !row.expiredAt(nowMs); i++ {
			err = visit(serial.Ref{Key: key, Ref: ref, Number: s.printer.Print(key, serial.Date(row.date), row.first+i)})
		}
		return err
	})
}
