// Package column reads the cells of one column of an export: a plain list, a CSV table, what a
// database client prints, or JSON. It leaves the meaning of a cell to its caller.
//
// Nothing that may be data is dropped in silence. A line is read or refused, unless it is blank, is
// part of a table's frame, or is reported as a title or header.
package column

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/textfile"
)

// Cell is a value without its padding and quotes, and the line where it stood, counting from 1.
type Cell struct {
	Text string
	Line int64
}

// Content says what the caller is looking for.
type Content struct {
	Noun    string         // for messages: "ID"
	Heading string         // the column or JSON key that is read if none is selected: "id"
	Similar *regexp.Regexp // other headings that may hold the same, and so make that choice unsafe
	// Check, unless nil, says why a cell is no value. It is for values that look like words, and like a
	// title once they are mistyped. So lines are passed over only down to a header that names the column.
	Check func(cell string) error
	// EveryRow refuses a blank row between others, for a caller whose output must line up with the rows.
	EveryRow bool
}

// Options say which cells to read.
type Options struct {
	Column Selector
	Note   func(message string) // is told of what was passed over, such as a header
}

// Read calls use with each cell as it arrives, in bounded memory. It stops at the first error, its
// own or use's, and adds the input's name and the line to it. An input with no cells is an error.
func Read(name string, input io.Reader, content Content, options Options, use func(Cell) error) error {
	r := reader{Content: content, Options: options, name: name, use: use, line: 1}
	switch err := r.read(input); {
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("%s, line %d: %w", name, r.line, err)
	case !r.found:
		return fmt.Errorf("%s holds no %ss", name, content.Noun)
	}
	return nil
}

const (
	maxTitleLines  = 10
	maxRecordBytes = 1 << 20
)

var errTooLong = errors.New("longer than 1 MiB: want one value a line, a table with its quotes closed, or JSON")

var (
	// dataLike matches what may be a value, a damaged one or a missing one, and so is never a heading.
	dataLike = regexp.MustCompile(`(?i)^[-+.#]?\pN|\pN{9}|^(null|nil|none|nan|n/?a|undefined|\\N|#+|#[a-z/0]+[!?]|#n/a)$`)
	// longNumber matches one, whole or rounded. A row that has one is no header, whatever else it has.
	longNumber = regexp.MustCompile(`\pN{9}|\d[eE]\+\d`)
	// decimalComma matches a number such as 9,24E+17, which must not be taken for two cells.
	decimalComma = regexp.MustCompile(`^(\d+,\d+[eE][+-]?\d+|\d{16,},0+)$`)
	// prompt matches a query that was copied from a database client along with its result.
	prompt = regexp.MustCompile(`^(mysql>|sqlite>|MariaDB \[.*\]>|[\w-]+=[>#]) `)
	// frame matches the rules that a database client draws, and its count of rows in any language.
	frame = regexp.MustCompile(`^\s*([+|:\s─-╿]*[-=─━═]{2}[-=+|:\s─-╿]*|\(\d{1,10} \pL[\pL ]*\)|\d+ rows? in set\b.*)\s*$`)
	// frameStarts has the first bytes of those that lack " in set". Other lines are spared the match, which is slow.
	frameStarts = []byte("-=+|:( \xe2")
)

// reader's methods return io.EOF when the input has ended well.
type reader struct {
	Content
	Options
	name    string
	use     func(Cell) error
	text    *bufio.Reader
	line    int64 // of the row or cell being read
	ended   int64 // how many lines have been read whole
	found   bool
	inFrame bool  // the last line belongs to a table's frame
	blankAt int64 // the first blank row's line, or 0
	// doubtful has the first cell of each line that may be a title or a mistyped value.
	doubtful []Cell
}

// read passes over titles, and tells from the first row whether a list, a table or JSON follows.
func (r *reader) read(input io.Reader) error {
	text, err := textfile.NewReader(input)
	if err != nil {
		return err
	}
	r.text = bufio.NewReaderSize(text, maxRecordBytes)
	for titles := []string(nil); ; {
		if first, err := r.peek(); errors.Is(err, io.EOF) {
			return cmp.Or(r.settleDoubt(false), err)
		} else if err != nil {
			return err
		} else if first == '{' || first == '[' {
			if err := r.settleDoubt(false); err != nil {
				return err
			}
			return r.readJSON()
		}
		line, err := r.nextLine()
		if err != nil {
			return err
		}
		whole := Unwrap(strings.TrimFunc(line, isFiller))
		dialect := dialectOf(line)
		row := dialect.split(line)
		for i, cell := range row {
			row[i] = Unwrap(cell)
		}
		filled := slices.DeleteFunc(slices.Clone(row), isBlank)
		isNamed := slices.ContainsFunc(filled, r.isWanted) && !slices.ContainsFunc(filled, longNumber.MatchString)
		isData := !isNamed && (slices.ContainsFunc(filled, dataLike.MatchString) || slices.ContainsFunc(filled, r.isValue))
		isComment := strings.HasPrefix(whole, "# ") && !isNamed && !isData
		isTable := len(filled) > 1 && !isComment || (isData || isNamed) && r.Column.isByPosition() || isNamed && len(row) > 1
		if r.Check != nil && len(filled) > 0 && !isNamed && !isData && !prompt.MatchString(whole) {
			r.doubtful = append(r.doubtful, Cell{filled[0], r.line})
			if !isTable && dialect.separator != bar && len(r.doubtful) <= maxTitleLines {
				continue
			}
		}
		if len(filled) > 0 {
			if err := r.settleDoubt(isNamed); err != nil {
				return err
			}
		}
		switch {
		case len(filled) == 0:
		case decimalComma.MatchString(whole):
			return r.readList(line)
		case prompt.MatchString(whole):
			r.note("took %.40q for a query", whole)
		case isTable, dialect.separator == bar:
			return r.readTable(line, row, dialect, !isData)
		case isNamed:
			r.note("took %.40q for a header", whole)
			return r.readList("")
		case isData && len(titles) > 0 && r.Column.name != "":
			return r.missing("no header above this line has that name", titles)
		case isData, len(titles) == maxTitleLines:
			return r.readList(line)
		default:
			titles = append(titles, whole)
			r.note("took %.40q for a header or title", whole)
		}
	}
}

func (r *reader) isValue(cell string) bool { return r.Check != nil && r.Check(cell) == nil }

// settleDoubt takes the doubtful lines for titles if a header has come, and otherwise refuses the first.
func (r *reader) settleDoubt(hasHeader bool) error {
	for _, cell := range r.doubtful {
		if !hasHeader {
			r.line = cell.Line
			return fmt.Errorf("%w; if the line is a title, remove it, and if it is a header, give the name of the %ss' column as --column", r.Check(cell.Text), r.Noun)
		}
		r.Note(fmt.Sprintf("%s, line %d: took %.40q for a title", r.name, cell.Line, cell.Text))
	}
	return nil
}

// peek passes over blank lines and padding, and returns the next character without using it up.
func (r *reader) peek() (rune, error) {
	for {
		char, _, err := r.text.ReadRune()
		switch r.line = r.ended + 1; {
		case err != nil:
			return 0, err
		case char == '\n':
			r.ended++
		case char == '\t' || !isPadding(char): // a tab may end an empty cell
			return char, r.text.UnreadRune()
		}
	}
}

// nextLine returns a line with its line end. One that belongs to a table's frame comes back blank.
func (r *reader) nextLine() (string, error) {
	line, err := r.text.ReadSlice('\n')
	r.inFrame = false
	switch r.ended++; {
	case errors.Is(err, bufio.ErrBufferFull):
		return "", errTooLong
	case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
		return "", err
	case (bytes.IndexByte(frameStarts, line[0]) >= 0 || bytes.Contains(line, []byte(" in set"))) && frame.Match(line):
		r.inFrame = true
		return "\n", nil
	}
	return string(line), nil
}

// eachLine calls use with a line that has been read already, and with all that follow it.
func (r *reader) eachLine(line string, use func(string) error) (err error) {
	for ; err == nil; line, err = r.nextLine() {
		if r.EveryRow && r.blankAt == 0 && line != "" && !r.inFrame && strings.Trim(Unwrap(line), "|,;\t ") == "" {
			r.blankAt = r.line
		}
		if err := use(line); err != nil {
			return err
		}
		r.line = r.ended + 1
	}
	return err
}

// readList reads a cell a line.
func (r *reader) readList(first string) error {
	return r.eachLine(first, func(line string) error {
		if cell := strings.TrimFunc(line, isFiller); cell != "" {
			return r.emit(cell)
		}
		return nil
	})
}

func (r *reader) emit(cells ...string) error {
	if r.blankAt != 0 {
		r.line = r.blankAt
		return fmt.Errorf("the row has no %s: give it one, or leave it out of the export", r.Noun)
	}
	for _, cell := range cells {
		r.found = true
		if err := r.use(Cell{Unwrap(cell), r.line}); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) note(format string, args ...any) {
	r.Note(fmt.Sprintf("%s, line %d: %s", r.name, r.line, fmt.Sprintf(format, args...)))
}
