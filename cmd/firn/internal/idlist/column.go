package idlist

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Column picks a table's column or a JSON object's key. The zero value picks the obvious one.
type Column struct {
	name   string
	number int // from 1
}

// ParseColumn reads a column's name, or its number counting from 1.
func ParseColumn(text string) (Column, error) {
	text = unwrap(text)
	number, err := strconv.Atoi(text)
	switch {
	case text != "" && errors.Is(err, strconv.ErrSyntax):
		return Column{name: text}, nil
	case err != nil || number < 1:
		return Column{}, fmt.Errorf("%.40q is not a column: want its name, or its number counting from 1", text)
	}
	return Column{number: number}, nil
}

func (c Column) isNamedBy(heading string) bool {
	return strings.EqualFold(heading, cmp.Or(c.name, "id"))
}

// idHeading matches the names of columns that may hold IDs: id, order_id, orderId.
var idHeading = regexp.MustCompile(`(?i:(^|[^\pL])ids?$|snowflake)|\p{Ll}I[dD]s?$`)

// find returns the column's index in a table's first row.
func (c Column) find(row []string, isHeader bool) (int, error) {
	var named []int
	rivals := 0
	for i, cell := range row {
		if isHeader && c.isNamedBy(cell) {
			named = append(named, i)
		} else if idHeading.MatchString(cell) {
			rivals++
		}
	}
	shown := fmt.Sprintf("%.24q", row[:min(len(row), 12)])
	switch {
	case c.number > len(row):
		return 0, fmt.Errorf("--column %d: the row has only %d: %s", c.number, len(row), shown)
	case c.number > 0:
		return c.number - 1, nil
	case len(named) > 1:
		return 0, fmt.Errorf("%d columns are named %.40q: pick one by number with --column", len(named), row[named[0]])
	case len(named) == 1 && (c.name != "" || rivals == 0):
		return named[0], nil
	case c.name != "":
		return 0, fmt.Errorf("--column %.40q: no such name in %s; give one of the header's, or a number", c.name, shown)
	}
	return 0, fmt.Errorf("any of the columns %s may hold the IDs: pick one with --column, by name or number", shown)
}
