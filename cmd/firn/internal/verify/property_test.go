package verify

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/pkg/snowflake"
)

func TestSavedListsGiveBackTheirIDsAndLines(t *testing.T) {
	type form struct{ head, row, tail string }
	forms := rapid.SampledFrom([]form{
		{"", "%d", ""},
		{"Order ID\n", ` "%d" `, ""},
		{"name,id\n", `"a, ""b""",%d`, ""},
		{"Export\nid;price\n", "%d;1,5", ";\n"},
		{"note\tid\n", "\t%d", ""},
		{" name | id\n------+----\n", ` "a, b | %d`, "(10 rows)\n"},
		{"+----+\n| id |\n+----+\n", "| %d |", "+----+\n10 rows in set (0.00 sec)\n"},
		{"id,code\n", `="%d",="007"`, ""},
		{"id,price\n", "`%d,`1.5", ""},
		{"", `{"id":{"$numberLong":"%d"}}`, ""},
		{"", `{"id":"%d","worker":3}`, ""},
		{"{\"ids\": [\n", `  "%d",`, "[]]}"},
	})
	encodings := rapid.SampledFrom([]encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	})
	rapid.Check(t, func(t *rapid.T) {
		form := forms.Draw(t, "form")
		text, want := form.head, []string{}
		for _, id := range rapid.SliceOfN(rapid.Int64Range(0, math.MaxInt64), 1, 10).Draw(t, "ids") {
			text += strings.Repeat("\n", rapid.IntRange(0, 2).Draw(t, "blank lines")) + fmt.Sprintf(form.row, id) + "\n"
			want = append(want, fmt.Sprintf("%d@%d", id, strings.Count(text, "\n")))
		}
		text = strings.ReplaceAll(text+form.tail, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
		saved, err := encodings.Draw(t, "encoding").NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(iotest.OneByteReader(strings.NewReader(saved)), column.Selector{}); got != strings.Join(want, " ") {
			t.Fatalf("%q:\n got %s\nwant %s", saved, got, want)
		}
	})
}

func FuzzReadIDs(f *testing.F) {
	for _, seed := range []string{"1\r\n'2\r3", "T\na;id\n\"x\ny\";1\n", `{"ids":["1",2]}[{"id":3}]`, "\xff\xfe1\x00\n\x00", "9.2E+17", "+---+\n|a|id|\n|x|1|\n(1 row)", `="1",2`} {
		f.Add([]byte(seed), "")
		f.Add([]byte(seed), "2")
		f.Add([]byte(seed), "all")
	}
	f.Fuzz(func(t *testing.T, input []byte, columnText string) {
		selector, _ := column.ParseSelector(columnText)
		lastLine, found := int64(1), false
		err := ReadIDs("in", bytes.NewReader(input), column.Options{Column: selector, Note: func(string) {}}, func(id snowflake.ID, line int64) error {
			if id < 0 || line < lastLine {
				t.Fatalf("got %d on line %d after line %d", id, line, lastLine)
			}
			lastLine, found = line, true
			return nil
		})
		if !found && err == nil {
			t.Fatal("neither an ID nor an error")
		}
		whole, dripped := describe(bytes.NewReader(input), selector), describe(iotest.OneByteReader(bytes.NewReader(input)), selector)
		if whole != dripped {
			t.Fatalf("at once: %s\nby the byte: %s", whole, dripped)
		}
	})
}
