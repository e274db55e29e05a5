package column

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// wrappers are quotes, and the marks that make a spreadsheet keep a long number as text, outermost first.
var wrappers = [][2]string{{`"`, `"`}, {`=""`, `""`}, {`“`, `”`}, {`="`, `"`}, {`'`, `'`}, {`'`, ``}, {"`", "`"}, {"`", ``}}

// Unwrap removes a cell's padding and quotes, and a mark that guards it from a spreadsheet.
func Unwrap(cell string) string {
	cell = trim(cell)
	for _, wrapper := range wrappers {
		if cell == "" || cell[0] != wrapper[0][0] {
			continue
		}
		if rest, opened := strings.CutPrefix(cell, wrapper[0]); opened && strings.HasSuffix(rest, wrapper[1]) {
			cell = trim(strings.TrimSuffix(rest, wrapper[1]))
		}
	}
	return cell
}

// trim removes padding. It runs several times a cell, so it avoids TrimFunc where both ends are ASCII.
func trim(text string) string {
	if text = strings.TrimSpace(text); text == "" || text[0]|text[len(text)-1] < utf8.RuneSelf {
		return text
	}
	return strings.TrimFunc(text, isPadding)
}

// isPadding includes the byte order mark, which cat leaves in the middle of joined files.
func isPadding(char rune) bool { return unicode.IsSpace(char) || char == '\ufeff' || char == '\u200b' }

// isFiller includes the separators of the empty cells with which a spreadsheet pads a lone column.
func isFiller(char rune) bool { return isPadding(char) || char == ',' || char == ';' }

func isBlank(cell string) bool { return Unwrap(cell) == "" }

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}
