// Package idlist reads lists of IDs as people save them: plain, as a column of a table, or as JSON.
// Whatever is neither an ID nor blank is refused, or reported as a title or header.
package idlist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/firn-id/firn/pkg/snowflake"
)

// Entry is an ID and where it stood.
type Entry struct {
	ID   snowflake.ID
	Line int64 // from 1; 0 for an argument
}

// Options say how to read a list. The zero value reads any list that is not ambiguous.
type Options struct {
	Column Column
	// Note, if set, is told of each line that is passed over as a title or header.
	Note func(message string)
}

// Args yields the ID in each argument. It stops after the first error.
func Args(args []string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, arg := range args {
			id, err := parseCell(arg)
			if !yield(Entry{ID: id}, err) || err != nil {
				return
			}
		}
	}
}

// ReadSaved yields the input's IDs as they arrive, in bounded memory. It stops after the first error,
// which gives the input's name and the line. An input with no IDs is an error.
func ReadSaved(name string, input io.Reader, options Options) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		r := reader{Options: options, name: name, yield: yield, line: 1}
		switch err := r.read(input); {
		case errors.Is(err, errStopped):
		case err != nil:
			yield(Entry{}, fmt.Errorf("%s, line %d: %w", name, r.line, err))
		case !r.found:
			yield(Entry{}, fmt.Errorf("%s holds no IDs", name))
		}
	}
}

const maxTitleLines = 10

var errStopped = errors.New("the caller wants no more IDs")

type reader struct {
	Options
	name  string
	yield func(Entry, error) bool
	text  *bufio.Reader
	line  int64 // the one being read
	found bool
}

// read passes over titles, and tells from the first row whether a list, a table or JSON follows.
func (r *reader) read(input io.Reader) (err error) {
	if r.text, err = OpenText(input); err != nil {
		return err
	}
	for titles := 0; ; r.line++ {
		if first, err := r.peek(); err != nil {
			return ignoreEOF(err)
		} else if first == '{' || first == '[' {
			return r.readJSON()
		}
		line, err := r.nextLine()
		if err != nil {
			return ignoreEOF(err)
		}
		whole := unwrap(strings.TrimFunc(line, isFiller))
		if err := refuseRounded(whole); err != nil { // before 9,24E+17 is taken for two cells
			return err
		}
		row, separator := split(line)
		filled := slices.DeleteFunc(slices.Clone(row), isBlank)
		isNamed := slices.ContainsFunc(filled, r.Column.isNamedBy) && !slices.ContainsFunc(filled, idLike.MatchString)
		isData := !isNamed && slices.ContainsFunc(filled, dataLike.MatchString)
		isComment := strings.HasPrefix(whole, "# ") && !isNamed && !isData
		switch {
		case len(filled) == 0:
		case len(filled) > 1 && !isComment, r.Column.number > 0 && (isData || isNamed), isNamed && len(row) > 1:
			return r.readTable(line, row, separator, !isData)
		case isNamed:
			r.note(fmt.Sprintf("took %.40q for a header", whole))
			return r.readList("")
		case isData && titles > 0 && r.Column.name != "":
			return fmt.Errorf("--column %.40q: no header above this line has that name", r.Column.name)
		case isData, titles == maxTitleLines:
			return r.readList(line)
		default:
			titles++
			r.note(fmt.Sprintf("took %.40q for a header or title", whole))
		}
	}
}

// peek passes over blank lines and padding, and returns the next character without using it up.
func (r *reader) peek() (rune, error) {
	for {
		char, _, err := r.text.ReadRune()
		switch {
		case err != nil:
			return 0, err
		case char == '\n':
			r.line++
		case char == '\t' || !isPadding(char): // a tab may end an empty cell
			return char, r.text.UnreadRune()
		}
	}
}

// readList reads an ID a line, starting with one that has been read already.
func (r *reader) readList(line string) (err error) {
	for ; err == nil; line, err = r.nextLine() {
		// Spreadsheets pad a lone column with empty cells.
		if cell := strings.TrimFunc(line, isFiller); cell != "" {
			if err := r.emit(cell); err != nil {
				return err
			}
		}
		r.line++
	}
	return ignoreEOF(err)
}

func (r *reader) nextLine() (string, error) {
	line, err := r.text.ReadSlice('\n')
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return "", errTooLong
	case len(line) > 0:
		return string(line), ignoreEOF(err)
	}
	return "", err
}

func (r *reader) emit(cell string) error {
	id, err := parseCell(cell)
	if err != nil {
		return err
	}
	r.found = true
	if !r.yield(Entry{id, r.line}, nil) {
		return errStopped
	}
	return nil
}

func (r *reader) note(message string) {
	if r.Note != nil {
		r.Note(fmt.Sprintf("%s, line %d: %s", r.name, r.line, message))
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
