package cli

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Export streams rows of text, as CSV for a spreadsheet or as lines of JSON for a program.
type Export struct {
	out     *bufio.Writer
	csv     *csv.Writer // nil for JSON
	columns []Column
	started bool
}

// Column is one column of an [Export].
type Column struct {
	Name string
	// Plain is for firn's own numbers, dates and words, which a spreadsheet may read as it likes.
	Plain bool
}

// NewExport writes nothing before the first row or Close, so that an early failure leaves no header.
func NewExport(to io.Writer, asJSON bool, columns ...Column) *Export {
	e := &Export{out: bufio.NewWriter(to), columns: columns}
	if !asJSON {
		e.csv = csv.NewWriter(e.out)
	}
	return e
}

// Row adds a row with a cell for each column. It may change the cells.
func (e *Export) Row(cells ...string) error {
	if e.csv == nil {
		return e.rowOfJSON(cells)
	}
	e.start()
	for i, cell := range cells {
		if !e.columns[i].Plain {
			cells[i] = asSpreadsheetText(cell)
		}
	}
	return e.csv.Write(cells)
}

func (e *Export) rowOfJSON(cells []string) error {
	record := map[string]string{}
	for i, cell := range cells {
		record[e.columns[i].Name] = cell
	}
	return writeJSON(e.out, record)
}

// start writes the header. A failed write shows at Close.
func (e *Export) start() {
	if e.started {
		return
	}
	e.started = true
	_, _ = e.out.WriteString("\ufeff") // without it, Excel does not read the file as UTF-8
	var names []string
	for _, column := range e.columns {
		names = append(names, column.Name)
	}
	_ = e.csv.Write(names)
}

// Close writes what is left.
func (e *Export) Close() error {
	if e.csv == nil {
		return e.out.Flush()
	}
	e.start()
	e.csv.Flush()
	return cmp.Or(e.csv.Error(), e.out.Flush())
}

// misread matches text that a spreadsheet could take for a formula, a number, a date or a truth value,
// could trim, or could split at another separator.
var misread = regexp.MustCompile(`(?i)^\PL|^(true|false)$|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]*[0-9]|[;\t]|\s$`)

// asSpreadsheetText returns text as it is, or as the formula ="text" if it could be misread.
func asSpreadsheetText(text string) string {
	const longestLiteral = 127 // Excel takes 255 UTF-16 units
	if !misread.MatchString(text) {
		return text
	}
	var literals []string
	for part := range slices.Chunk([]rune(text), longestLiteral) {
		literals = append(literals, `"`+strings.ReplaceAll(string(part), `"`, `""`)+`"`)
	}
	return "=" + strings.Join(literals, "&")
}
