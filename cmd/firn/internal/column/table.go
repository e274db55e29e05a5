package column

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// bar divides the cells that a database client prints. Unlike CSV, such a table has no quoting.
const bar = '|'

var (
	barFirst = regexp.MustCompile(`^\d*\s*[|│┃]`)
	boxBars  = strings.NewReplacer("│", "|", "┃", "|")
	digits   = regexp.MustCompile(`^\d+$`)
)

// split tells a table's separator from its first line, which may be only the start of a row. The
// likelier a character is to be part of a cell, the later it is tried.
func split(line string) (row []string, separator rune) {
	for _, separator = range "\t;," {
		rows := newCSV(strings.NewReader(withoutFormulas(line, separator)), separator)
		rows.LazyQuotes = true
		if row, _ = rows.Read(); len(row) > 1 && (separator == ',' || standsUnquoted(line, separator)) {
			break
		}
	}
	if barFirst.MatchString(line) || len(row) == 1 && standsUnquoted(boxBars.Replace(line), bar) {
		row, separator = splitAtBars(line, isBoxed(line)), bar
	}
	for i, cell := range row {
		row[i] = Unwrap(cell)
	}
	return row, separator
}

// standsUnquoted tells 1,5;b from 1,"a;b": in the second, the semicolon stands only inside quotes.
func standsUnquoted(line string, separator rune) bool {
	for i, part := range strings.Split(line, `"`) {
		if i%2 == 0 && strings.ContainsRune(part, separator) {
			return true
		}
	}
	return false
}

// isBoxed tells whether a line has a bar at each end, as mysql prints it.
func isBoxed(line string) bool {
	line = strings.TrimFunc(boxBars.Replace(line), isPadding)
	return strings.HasPrefix(line, "|") && strings.HasSuffix(line, "|")
}

func splitAtBars(line string, isBoxed bool) []string {
	if line = strings.TrimFunc(boxBars.Replace(line), isPadding); isBoxed {
		line = strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|")
	}
	return strings.Split(line, "|")
}

// withoutFormulas turns each cell like ="123" into "123", since CSV allows a quote only at a cell's start.
func withoutFormulas(line string, separator rune) string {
	if !strings.Contains(line, `="`) {
		return line
	}
	start := string(separator)
	return strings.NewReplacer(start+`="`, start+`"`, start+` ="`, start+`"`).Replace(start + line)[1:]
}

func newCSV(in io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(in)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	rows.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	return rows
}

// table picks cells from rows.
type table struct {
	*reader
	separator rune
	index     int  // of the column, or everyColumn
	width     int  // of the first row
	isHeader  bool // the next row is the header
}

// readTable reads a table whose first line has been read already, and split into cells.
func (r *reader) readTable(line string, first []string, separator rune, isHeader bool) error {
	index, err := r.find(first, isHeader)
	switch {
	case err != nil:
		return err
	case isHeader && index == everyColumn:
		r.note("took it for a header; reading every column")
	case isHeader:
		r.note("took it for a header; reading column %d, %.40q", index+1, first[index])
	case index != everyColumn && slices.ContainsFunc(slices.Delete(first, index, index+1), digits.MatchString):
		r.note("warning: reading only column %d; if the other numbers are %ss too, give --column all", index+1, r.Noun)
	}
	t := table{reader: r, separator: separator, index: index, isHeader: isHeader}
	if separator != bar {
		return t.readCSV(line)
	}
	boxed := isBoxed(line)
	return r.eachLine(line, func(line string) error { return t.pick(splitAtBars(line, boxed)) })
}

// readCSV is strict about quotes, since a stray one could otherwise swallow the rows after it.
func (t *table) readCSV(line string) error {
	in := &csvLines{table: t, rest: withoutFormulas(line, t.separator)}
	rows := newCSV(in, t.separator)
	for linesAbove := t.line - 1; ; t.line++ {
		row, err := rows.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			t.line = linesAbove + int64(malformed.StartLine)
			return fmt.Errorf("%w: put the cell in quotes, and double each quote inside it", malformed.Err)
		} else if err != nil {
			return err
		}
		line, _ := rows.FieldPos(max(0, min(t.index, len(row)-1)))
		t.line, in.rowBytes = linesAbove+int64(line), 0
		if err := t.pick(row); err != nil {
			return err
		}
	}
}

func (t *table) pick(row []string) error {
	t.width = cmp.Or(t.width, len(row))
	switch {
	case t.isHeader || !hasText(row):
		t.isHeader = false
		return nil
	case t.index == everyColumn:
		for _, cell := range slices.DeleteFunc(row, isBlank) {
			if err := t.emit(cell); err != nil {
				return err
			}
		}
		return nil
	case len(row) > t.width && hasText(row[t.width:]):
		return fmt.Errorf("%d cells, but the first row has %d: export it as CSV, with quotes around each cell that holds a %q", len(row), t.width, t.separator)
	case t.index >= len(row) || isBlank(row[t.index]):
		return fmt.Errorf("the row has no %s in column %d: remove the row, or pick another --column", t.Noun, t.index+1)
	}
	return t.emit(row[t.index])
}

// csvLines feeds the CSV parser a line at a time. It bounds a row, which the parser does not.
type csvLines struct {
	*table
	rest     string // of the current line
	rowBytes int
}

func (c *csvLines) Read(p []byte) (int, error) {
	if c.rest == "" {
		line, err := c.nextLine()
		if err != nil {
			return 0, err
		}
		c.rest = withoutFormulas(line, c.separator)
	}
	n := copy(p, c.rest)
	if c.rest, c.rowBytes = c.rest[n:], c.rowBytes+n; c.rowBytes > maxRecordBytes {
		return 0, errTooLong
	}
	return n, nil
}
