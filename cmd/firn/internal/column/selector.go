package column

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Selector picks a table's column or a JSON object's key. The zero value picks the obvious one.
type Selector struct {
	name   string
	number int // from 1
	all    bool
}

const (
	everyColumn = -1 // in place of a column's index
	maxShown    = 12 // cells or keys in a message
)

// ParseSelector reads a column's name, its number counting from 1, or "all".
func ParseSelector(text string) (Selector, error) {
	text = Unwrap(text)
	number, err := strconv.Atoi(text)
	switch {
	case text != "" && errors.Is(err, strconv.ErrSyntax):
		return Selector{name: text, all: text == "all"}, nil
	case err != nil || number < 1:
		return Selector{}, fmt.Errorf("%.40q is not a column: want its name, its number counting from 1, or all", text)
	}
	return Selector{number: number}, nil
}

func (s Selector) isByPosition() bool { return s.number > 0 || s.all }

func (r *reader) wanted() string { return cmp.Or(r.Column.name, r.Heading) }

// isWanted ignores case only in UTF-8, since EqualFold takes all invalid bytes for the same.
func (r *reader) isWanted(heading string) bool {
	return heading == r.wanted() || utf8.ValidString(heading) && strings.EqualFold(heading, r.wanted())
}

// find returns the column's index in a table's first row, or everyColumn.
func (r *reader) find(row []string, isHeader bool) (int, error) {
	var named []int
	similar := 0
	for i, cell := range row {
		if isHeader && r.isWanted(cell) {
			named = append(named, i)
		} else if r.Similar.MatchString(cell) {
			similar++
		}
	}
	switch c := r.Column; {
	case c.number > len(row):
		return 0, fmt.Errorf("--column %d: the row has only %d: %s", c.number, len(row), show(row))
	case c.number > 0:
		return c.number - 1, nil
	case len(named) > 1:
		return 0, fmt.Errorf("%d columns are named %.40q: pick one by number with --column", len(named), row[named[0]])
	case len(named) == 1 && (c.name != "" || similar == 0):
		return named[0], nil
	case c.all:
		return everyColumn, nil
	case c.name != "":
		return 0, r.missing("no such name in "+show(row)+"; give one of the header's, or a number", row)
	case len(row) == 1:
		return 0, nil
	}
	return 0, fmt.Errorf("any of the columns %s may hold the %ss: if every cell is one, give --column all; if not, pick one with --column, by name or number",
		show(row), r.Noun)
}

// missing explains why none of the headings is the selected one.
func (r *reader) missing(cause string, headings []string) error {
	if !utf8.ValidString(strings.Join(headings, " ")) {
		cause = "the file is not UTF-8, so its header cannot be read; give the column's number, or save the file as UTF-8"
	}
	return fmt.Errorf("--column %.40q: %s", r.Column.name, cause)
}

// show quotes the start of a row for a message.
func show(row []string) string { return fmt.Sprintf("%.24q", row[:min(len(row), maxShown)]) }
