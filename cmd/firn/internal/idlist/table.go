package idlist

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The likelier a character is to be part of a cell, the later it is tried as the separator.
const separators = "\t;,"

func isBlank(cell string) bool { return unwrap(cell) == "" }

// split guesses a line's separator. It is lenient, as the line may be only the start of a row.
func split(line string) (row []string, separator rune) {
	for _, separator = range separators {
		rows := newCSV(strings.NewReader(line), separator)
		rows.LazyQuotes = true
		if row, _ = rows.Read(); len(row) > 1 && (separator == ',' || !isAlwaysQuoted(line, separator)) {
			break
		}
	}
	for i, cell := range row {
		row[i] = unwrap(cell)
	}
	return row, separator
}

// isAlwaysQuoted tells 1,"a;b" from 1,5;b: in the first, the separator stands only inside quotes.
func isAlwaysQuoted(line string, separator rune) bool {
	for i, part := range strings.Split(line, `"`) {
		if i%2 == 0 && strings.ContainsRune(part, separator) {
			return false
		}
	}
	return true
}

func newCSV(in io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(in)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	rows.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	return rows
}

// readTable reads one column, starting with a line that has been read already. Quotes are strict
// here: a stray one could otherwise swallow the rows after it.
func (r *reader) readTable(line string, first []string, separator rune, isHeader bool) error {
	column, err := r.Column.find(first, isHeader)
	if err != nil {
		return err
	}
	if isHeader {
		r.note(fmt.Sprintf("took it for a header; reading column %d, %.40q", column+1, first[column]))
	}
	in := &window{in: io.MultiReader(strings.NewReader(line), r.text)}
	rows := newCSV(in, separator)
	for linesAbove, width := r.line-1, 0; ; isHeader = false {
		row, err := rows.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			r.line = linesAbove + int64(malformed.StartLine)
			return fmt.Errorf("%w: put the cell in quotes, and double each quote inside it", malformed.Err)
		} else if err != nil {
			return ignoreEOF(err)
		}
		in.advance(rows.InputOffset())
		rowLine, _ := rows.FieldPos(min(column, len(row)-1))
		r.line = linesAbove + int64(rowLine)
		width = cmp.Or(width, len(row))
		if !isHeader && hasText(row) {
			if err := r.emitColumn(row, column, width); err != nil {
				return err
			}
		}
		r.line++
	}
}

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}

func (r *reader) emitColumn(row []string, column, width int) error {
	switch {
	case len(row) > width && hasText(row[width:]):
		return fmt.Errorf("%d cells, but the first row has %d: put cells that hold the separator in quotes", len(row), width)
	case column >= len(row) || isBlank(row[column]):
		return fmt.Errorf("the row has no ID in column %d: remove the row, or pick another --column", column+1)
	}
	return r.emit(row[column])
}
