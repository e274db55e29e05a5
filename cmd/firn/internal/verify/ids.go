package verify

import (
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/pkg/snowflake"
)

// maxExactFloat is where floating-point numbers, and so JavaScript's, start to lose digits.
const maxExactFloat = 1 << 53

var (
	// idColumn is named id. Names like order_id and orderId may hold the IDs as well.
	idColumn   = column.Content{Noun: "ID", Heading: "id", Similar: regexp.MustCompile(`(?i:(^|[^\pL])ids?$|snowflake)|\p{Ll}I[dD]s?$`)}
	scientific = regexp.MustCompile(`^\d+([.,]\d+)?[eE][+-]?\d+$`)
	fractional = regexp.MustCompile(`^\d{16,}[.,]0+$`)
)

// ReadIDs is [column.Read] for a column of IDs. It warns if there are several long ones and all look rounded.
func ReadIDs(name string, input io.Reader, options column.Options, use func(id snowflake.ID, line int64) error) error {
	rounded, hasExact := 0, false
	err := column.Read(name, input, idColumn, options, func(cell column.Cell) error {
		id, err := ParseID(cell.Text)
		if err != nil {
			return err
		}
		if id > maxExactFloat && !hasExact {
			rounded, hasExact = rounded+1, !LooksRounded(id)
		}
		return use(id, cell.Line)
	})
	if err == nil && rounded > 1 && !hasExact {
		options.Note("warning: the numbers in " + name + " look rounded, as by JavaScript or a spreadsheet, so the result may be wrong; " +
			"export them as text, or if the file has them as text too, as in id_str, give that as --column")
	}
	return err
}

// ParseID reads an unwrapped cell, and says so if the ID was spoiled on its way into the file.
func ParseID(cell string) (snowflake.ID, error) {
	id, err := snowflake.ParseID(cell)
	var cause string
	switch {
	case err != nil && scientific.MatchString(cell):
		cause = "a spreadsheet has rounded it, and its last digits are lost"
	case err != nil && fractional.MatchString(cell):
		cause = "it was saved as a floating-point number, which may have changed its last digits"
	default:
		return id, err
	}
	return 0, fmt.Errorf("%.40q is %w: %s; export it again from the source, with the column as text", cell, snowflake.ErrInvalidID, cause)
}

// LooksRounded tells whether a long ID has only the digits that a floating-point number keeps, and
// then zeros. About one real ID in a hundred does too.
func LooksRounded(id snowflake.ID) bool {
	return id > maxExactFloat && id%10 == 0 && strconv.FormatFloat(float64(id), 'f', -1, 64) == id.String()
}
