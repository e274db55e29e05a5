package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// TimeFormat is RFC 3339 in milliseconds, the precision of an ID.
const TimeFormat = "2006-01-02T15:04:05.000Z07:00"

// FormatTime returns the time in UTC, or "" for the zero time.
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(TimeFormat)
}

// Printable keeps text from a store, a node or the user on one line, and free of terminal escape codes.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Counted returns a number with its noun, as in "1,000 IDs".
func Counted(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(count) + " " + noun
}

// Note prints a line for the user to stderr, apart from the command's result.
func Note(message string) { fmt.Fprintln(os.Stderr, "firn:", Printable(message)) }

// Notef is Note with a format.
func Notef(format string, args ...any) { Note(fmt.Sprintf(format, args...)) }

// PrintJSON prints a value as one line. It also escapes the control characters that JSON allows.
func PrintJSON(value any) error { return writeJSON(os.Stdout, value) }

func writeJSON(out io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var line []byte
	for _, r := range string(encoded) {
		if unicode.IsControl(r) {
			line = fmt.Appendf(line, `\u%04x`, r)
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	_, err = out.Write(append(line, '\n'))
	return err
}

// PrintJSONLines prints a line for each item, with the record that is made of it.
func PrintJSONLines[T any](items []T, record func(T) any) error {
	for _, item := range items {
		if err := PrintJSON(record(item)); err != nil {
			return err
		}
	}
	return nil
}

// Table aligns rows for people. Nothing is printed before Flush, which also reports a failed write.
type Table struct {
	*tabwriter.Writer
	out *bufio.Writer // a tabwriter makes a write for each cell
}

// NewTable returns a table on stdout.
func NewTable() Table {
	out := bufio.NewWriter(os.Stdout)
	return Table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), out}
}

// Flush prints the rows.
func (t Table) Flush() error { return cmp.Or(t.Writer.Flush(), t.out.Flush()) }

// Row adds a row. An empty cell is shown as a dash.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(Printable(fmt.Sprint(cell)), "-")
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}
