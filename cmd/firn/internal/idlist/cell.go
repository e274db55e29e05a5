package idlist

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/firn-id/firn/pkg/snowflake"
)

var (
	scientific = regexp.MustCompile(`^\d+([.,]\d+)?[eE][+-]?\d+$`)
	fractional = regexp.MustCompile(`^\d{16,}[.,]0+$`)
	// idLike matches a long ID, whole or rounded. A row that has one is no header, whatever else it has.
	idLike = regexp.MustCompile(`\pN{9}|\d[eE]\+\d`)
	// dataLike matches what may be an ID, a damaged one or a missing one, and so is never a heading.
	dataLike = regexp.MustCompile(`(?i)^[-+.#]?\pN|\pN{9}|^(null|nil|none|nan|n/?a|undefined|\\N|#+|#[a-z/0]+[!?]|#n/a)$`)
)

// isPadding includes the BOM, which cat leaves in the middle of joined files.
func isPadding(char rune) bool { return unicode.IsSpace(char) || char == '\ufeff' || char == '\u200b' }

func isFiller(char rune) bool { return isPadding(char) || char == ',' || char == ';' }

// unwrap removes padding and quotes, and the ' or ="" that keeps a number as text in a spreadsheet.
func unwrap(cell string) string {
	cell = strings.TrimFunc(cell, isPadding)
	for _, quotes := range [][2]string{{`"`, `"`}, {`="`, `"`}, {`'`, `'`}, {`'`, ``}, {`“`, `”`}} {
		if rest, opened := strings.CutPrefix(cell, quotes[0]); opened {
			if inner, closed := strings.CutSuffix(rest, quotes[1]); closed {
				return strings.TrimFunc(inner, isPadding)
			}
		}
	}
	return cell
}

func parseCell(cell string) (snowflake.ID, error) {
	if id, err := snowflake.ParseID(cell); err == nil {
		return id, nil
	}
	cell = unwrap(cell)
	if err := refuseRounded(cell); err != nil {
		return 0, err
	}
	return snowflake.ParseID(cell)
}

func refuseRounded(cell string) error {
	var cause string
	switch {
	case scientific.MatchString(cell):
		cause = "a spreadsheet has rounded it, and its last digits are lost"
	case fractional.MatchString(cell):
		cause = "it was saved as a floating-point number, which may have changed its last digits"
	default:
		return nil
	}
	return fmt.Errorf("%.40q is %w: %s; export it again from the source, with the column as text", cell, snowflake.ErrInvalidID, cause)
}
