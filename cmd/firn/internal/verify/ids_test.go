package verify

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/pkg/snowflake"
)

// describe reads a list, and returns "ID@line" for each entry and then the error.
func describe(input io.Reader, selector column.Selector) string {
	var words []string
	err := ReadIDs("in", input, column.Options{Column: selector, Note: func(string) {}}, func(id snowflake.ID, line int64) error {
		words = append(words, fmt.Sprintf("%d@%d", id, line))
		return nil
	})
	if err != nil {
		words = append(words, err.Error())
	}
	return strings.Join(words, " ")
}

func TestReadIDs(t *testing.T) {
	const rounded = " is not an ID: a spreadsheet has rounded it…"
	for _, c := range []struct{ input, column, want string }{
		{"\ufeff1\r\n\r\n 010\t\r\ufeff3", "", "1@1 10@3 3@4"},
		{"ID\n\"1\"\n'2\n=\"3\"\n4,,\n", "", "1@2 2@3 3@4 4@5"},
		{"Orders\n\nname;id\n\"a\nb\";1\n;\nc;2;\n", "", "1@5 2@7"},
		{"sep=;\n# by name, then ID\nid;price\n1;2,5\n", "", "1@4"},
		{"a\tOrder\n\t1\n", "order", "1@2"},
		{"\t1\n\t2\n", "2", "1@1 2@2"},
		{"\"a;b\",1\nc,2\n", "2", "1@1 2@2"},
		{"1\n2\n", "order", "1@1 2@2"},
		{`{"id":"1"}{"ids":["2",` + "\n3]}\n" + `[{"worker":9,"x":{"id":8},"id":4}]`, "", "1@1 2@1 3@2 4@3"},
		{"// saved today\n" + `{"ids":[1,2]}`, "", "1@2 2@2"},
		{`{"id":1,"order":"2"}`, "order", "2@1"},

		{"", "", "in holds no IDs"},
		{"id\n\n", "", "in holds no IDs"},
		{`{"ids":[]}`, "", "in holds no IDs"},
		{"9.24365E+17\n1\n", "", `in, line 1: "9.24365E+17"` + rounded},
		{"9,24365E+17\n1\n", "1", `in, line 1: "9,24365E+17"` + rounded},
		{"a;9,24365E+17\nb;1\n", "2", `in, line 1: "9,24365E+17"` + rounded},
		{`{"id":9.24365e17}`, "", `in, line 1: "9.24365e17"` + rounded},
		{"x924365445136396295\n1\n", "", `in, line 1: "x924365445136396295" is not an ID…`},
		{"id;9.24365E+17\nb;1\n", "2", `in, line 1: "9.24365E+17"` + rounded},
		{"924365445136396288.0", "", `in, line 1: "924365445136396288.0" is not an ID: it was saved as a floating-point…`},
		{"NULL\n1\n", "", `in, line 1: "NULL" is not an ID…`},
		{"1\n2,3\n", "", `1@1 in, line 2: "2,3" is not an ID…`},
		{"1,2\n", "", "in, line 1: any of the columns…"},
		{"id,order_id\n1,2\n", "", "in, line 1: any of the columns…"},
		{"id,ID\n1,2\n", "id", "in, line 1: 2 columns are named…"},
		{"a,b\n1,2\n", "c", `in, line 1: --column "c": no such name…`},
		{"a\n1\n", "c", `in, line 2: --column "c": no header…`},
		{"1\n", "2", "in, line 1: --column 2: the row has only 1…"},
		{"a,id\nx,\n", "", "in, line 2: the row has no ID…"},
		{"a,id\n1,5,2\n", "", "in, line 2: 3 cells…"},
		{"id,a\n1,\"x\n2,y\n", "", "in, line 2: extraneous or missing…"},
		{`{"ids":["1"`, "", "1@1 in, line 1: the JSON is cut short"},
		{`{"ids":[null]}`, "", `in, line 1: "null" is not an ID: want decimal digits only`},
		{"{\"id\":1}\n{\"error\":{}}", "", "1@1 in, line 2: an error answer…"},
		{`{"data":[1]}`, "", `in, line 1: the object has no "id"…`},
		{"[1]\n010", "", "1@1 in, line 2: a bare value…"},
		{strings.Repeat("[", 100), "", "in, line 1: the JSON is nested…"},
		{"1\n" + strings.Repeat("0", 1<<20+1), "", "1@1 in, line 2: longer than 1 MiB…"},
		{"id,a\n1,\"" + strings.Repeat("x", 1<<20), "", "in, line 2: longer than 1 MiB…"},
		{`["` + strings.Repeat("x", 1<<20), "", "in, line 1: longer than 1 MiB…"},
		{"PK\x03\x04", "", "in, line 1: this is a workbook…"},
	} {
		selector, _ := column.ParseSelector(c.column) // the zero Selector for ""
		got := describe(strings.NewReader(c.input), selector)
		if start, isCut := strings.CutSuffix(c.want, "…"); got != c.want && (!isCut || !strings.HasPrefix(got, start)) {
			t.Errorf("%.60q:\n got %s\nwant %s", c.input, got, c.want)
		}
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	for _, start := range []string{"", "12\n", "id,a\n1,b\n", `{"id":1}`} {
		input := io.MultiReader(strings.NewReader(start), iotest.ErrReader(errors.New("disk failed")))
		if got := describe(input, column.Selector{}); !strings.HasSuffix(got, "disk failed") {
			t.Errorf("%q: got %s", start, got)
		}
	}
}

func TestRoundedListsGetAWarning(t *testing.T) {
	for list, want := range map[string]bool{
		`[731502846190248200, 731502846190248000, 7]`: true, // as JavaScript prints them
		"731502846190247000\n731502846190248000\n":    true, // as a spreadsheet does
		"731502846190248200\n731502846190247937\n":    false,
		"731502846190247936\n731502846194442240\n":    false, // a sequence of 0 makes an ID an exact float
		"731502846190248200\n":                        false,
		"1000\n2000\n":                                false,
	} {
		warned := false
		options := column.Options{Note: func(message string) { warned = strings.Contains(message, "look rounded") }}
		if err := ReadIDs("in", strings.NewReader(list), options, func(snowflake.ID, int64) error { return nil }); err != nil || warned != want {
			t.Errorf("%q: warned: %t, %v", list, warned, err)
		}
	}
}
