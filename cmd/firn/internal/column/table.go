package column

import (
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

	errStrayQuote = errors.New(`extraneous or missing ": put the cell in quotes, and double each quote inside it`)
)

// dialect says how a table's rows are divided into cells.
type dialect struct {
	separator byte
	isBoxed   bool // there is a bar at each end of a row too, as mysql prints it
}

// dialectOf goes by a table's first line. The likelier a character is to be part of a cell, the later it is tried.
func dialectOf(line string) dialect {
	line = strings.TrimRightFunc(boxBars.Replace(line), func(char rune) bool { return char != '\t' && isPadding(char) })
	if barFirst.MatchString(line) {
		return dialect{bar, strings.HasPrefix(line, "|") && strings.HasSuffix(line, "|")}
	}
	for _, separator := range []byte("\t;,|") {
		if len(splitOutsideQuotes(line, separator)) > 1 {
			return dialect{separator: separator}
		}
	}
	return dialect{separator: ','}
}

// split returns a row's cells, still in their padding and quotes.
func (d dialect) split(row string) []string {
	if d.separator != bar {
		return splitOutsideQuotes(row, d.separator)
	}
	if row = trim(boxBars.Replace(row)); d.isBoxed {
		row = strings.TrimSuffix(strings.TrimPrefix(row, "|"), "|")
	}
	return strings.Split(row, "|")
}

// splitOutsideQuotes stands in for encoding/csv, which refuses ="123" and buffers a row of any size.
func splitOutsideQuotes(row string, separator byte) []string {
	cells := make([]string, 0, strings.Count(row, string(separator))+1)
	start, inQuotes := 0, false
	for i := range len(row) {
		if row[i] == '"' {
			inQuotes = !inQuotes
		} else if row[i] == separator && !inQuotes {
			cells, start = append(cells, row[start:i]), i+1
		}
	}
	return append(cells, row[start:])
}

// hasStrayQuote is strict, since a quote in the wrong place could swallow the rows after it.
func hasStrayQuote(cell string) bool {
	inner, opened := strings.CutPrefix(strings.TrimPrefix(trim(cell), "="), `"`)
	inner, closed := strings.CutSuffix(inner, `"`)
	if opened && closed {
		return strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`)
	}
	return strings.Contains(cell, `"`)
}

// readTable reads a table whose first line has been read already, and split into cells.
func (r *reader) readTable(line string, first []string, d dialect, isHeader bool) error {
	index, err := r.find(first, isHeader)
	if err == nil && index != everyColumn && !r.isWanted(first[index]) && r.isValue(first[index]) {
		isHeader = false // though another of its cells reads like a heading
	}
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
	width := 0 // of the first row
	return r.eachLine(line, func(line string) error {
		row, err := r.readRow(line, d)
		if width == 0 {
			if width = len(row); isHeader {
				return err
			}
		}
		switch {
		case err != nil || !hasText(row):
			return err
		case index == everyColumn:
			return r.emit(slices.DeleteFunc(row, isBlank)...)
		case len(row) > width && hasText(row[width:]):
			return fmt.Errorf("%d cells, but the first row has %d: export it as CSV, with quotes around each cell that holds a %q", len(row), width, d.separator)
		case index >= len(row) || isBlank(row[index]):
			return fmt.Errorf("the row has no %s in column %d: remove the row, or pick another --column", r.Noun, index+1)
		}
		for _, before := range row[:index] {
			r.line += int64(strings.Count(before, "\n"))
		}
		return r.emit(row[index])
	})
}

// readRow returns the cells of the row that starts with the line. A cell in quotes may go on for more lines.
func (r *reader) readRow(line string, d dialect) ([]string, error) {
	if d.separator == bar {
		return d.split(line), nil
	}
	lines, size := []string{line}, len(line)
	for quotes := strings.Count(line, `"`); quotes%2 == 1; {
		next, err := r.nextLine()
		if size += len(next); errors.Is(err, io.EOF) {
			return nil, errStrayQuote
		} else if err != nil {
			return nil, err
		} else if size > maxRecordBytes {
			return nil, errTooLong
		}
		lines, quotes = append(lines, next), quotes+strings.Count(next, `"`)
	}
	row := d.split(strings.Join(lines, ""))
	if slices.ContainsFunc(row, hasStrayQuote) {
		return nil, errStrayQuote
	}
	return row, nil
}
