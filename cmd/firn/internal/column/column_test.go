package column

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// example wants "text@line" for each cell and then the error, of which … leaves the rest out.
type example struct{ input, column, want string }

// check reads each example, and returns all the notes.
func check(t *testing.T, examples ...example) (notes string) {
	t.Helper()
	return checkContent(t, Content{Noun: "value", Heading: "id", Similar: regexp.MustCompile(`_id$`)}, examples...)
}

func checkContent(t *testing.T, content Content, examples ...example) (notes string) {
	t.Helper()
	for _, e := range examples {
		selector, _ := ParseSelector(e.column) // the zero Selector for ""
		options := Options{Column: selector, Note: func(message string) { notes += message + "\n" }}
		var words []string
		if err := Read("in", strings.NewReader(e.input), content, options, func(cell Cell) error {
			words = append(words, fmt.Sprintf("%s@%d", cell.Text, cell.Line))
			return nil
		}); err != nil {
			words = append(words, err.Error())
		}
		got := strings.Join(words, " ")
		if start, isCut := strings.CutSuffix(e.want, "…"); got != e.want && (!isCut || !strings.HasPrefix(got, start)) {
			t.Errorf("%.80q:\n got %s\nwant %s", e.input, got, e.want)
		}
	}
	return notes
}

func TestCellsNeedNotBeNumbers(t *testing.T) {
	check(t,
		example{"id,created\n1,2026-03-01 10:00:00+02\n", "created", "2026-03-01 10:00:00+02@2"},
		example{" id |  created\n----+------------\n  1 | 2026-03-01\n(1 row)\n", "created", "2026-03-01@3"},
		example{"2026-03-01T10:00:00Z\n", "", "2026-03-01T10:00:00Z@1"},
		example{`{"created":"2026-03-01"}`, "created", "2026-03-01@1"},
	)
}

func TestAMistypedCodeIsNoTitle(t *testing.T) {
	content := Content{Noun: "code", Heading: "code", Similar: regexp.MustCompile(`code`), Check: func(cell string) error {
		if len(cell) != 6 {
			return fmt.Errorf("bad %q", cell)
		}
		return nil
	}}
	checkContent(t, content,
		example{"kmwxqz\nabcdef\n", "", "kmwxqz@1 abcdef@2"},
		example{"\nkmwxq\nabcdef\n", "", `in, line 2: bad "kmwxq"; if the line is a title, remove it…`},
		example{"kmwxq\nabcde\n", "", `in, line 1: bad "kmwxq"…`},
		example{"kmwxqz is on a forum\nabcdef\n", "", "in, line 1: bad…"},
		example{"# kmwxqz\nabcdef,x\n", "1", "in, line 1: bad…"},
		example{"kmwxq,x\nabcdef,y\n", "1", `in, line 1: bad "kmwxq"…`},
		example{"kmwxqz,code\nabcdef,y\n", "1", "kmwxqz@1 abcdef@2"},
		example{"Leaked codes\n\nCode\nabcdef\n", "", "abcdef@4"},
		example{"Leaked codes\nstatus,code\nx,abcdef\n", "2", "abcdef@3"},
		example{"coupon,status\nabcdef,x\n", "coupon", "abcdef@2"},
	)
}

func TestWhatDatabaseClientsPrint(t *testing.T) {
	check(t,
		example{" id \n----\n 11\n 12\n(2 rows)\n\n", "", "11@3 12@4"},
		example{" ref \n-----\n  11\n(1 Zeile)\n", "", "11@3"},
		example{" note  | id \n-------+----\n \"a, b | 11\n       | 12\n(2 rows)\n", "", "11@3 12@4"},
		example{"id|note\n11|a;b\n12|\n(2 rows)\n", "", "11@2 12@3"},
		example{"id,note\n11,a\n(1 row)\n", "", "11@2"},
		example{"11|a, b\n12|c\n", "1", "11@1 12@2"},
		example{"|11\nb|12\n", "2", "11@1 12@2"},
		example{"shop=# select id, note from t;\n id | note\n----+-----\n 11 | a\n(1 行记录)\n", "", "11@4"},
		example{"+-----+\n| ref |\n+-----+\n|  11 |\n+-----+\n1 row in set (0.00 sec)\n", "", "11@4"},
		example{"mysql> select * from t;\n+---+----+\n| a | id |\n+---+----+\n|   | 11 |\n+---+----+\n", "2", "11@5"},
		example{"┌────┬───┐\n│ id │ a │\n├────┼───┤\n│ 11 │ x │\n└────┴───┘\n", "", "11@4"},
		example{"| a | id |\n|:--|---:|\n| x | 11 |\n", "", "11@3"},
		example{"| id |\n|:--:|\n| 11 |\n", "", "11@3"},

		example{"id\n11\n(1 row)\n12\n", "", "11@2 12@4"}, // a count of rows does not end the list
		example{"id\n(731502846190247936 x)\n-\n", "", "(731502846190247936 x)@2 -@3"},
		example{"a|b,11\n", "2", "11@1"},
		example{"note|id\na|7|11\n", "", "in, line 2: 3 cells, but the first row has 2: export it as CSV…"},
		example{" id | a\n----+---\n    | x\n", "", "in, line 3: the row has no value in column 1…"},
		example{" id \n----\n(0 rows)\n", "", "in holds no values"},
	)
}

func TestNumbersGuardedFromASpreadsheet(t *testing.T) {
	check(t,
		example{"id,a\n=\"11\",5\n", "", "11@2"},
		example{"a;b;id\n=\"x;y\";=\"007\";=\"11\"\n", "", "11@2"},
		example{"=\"a;b\", =\"11\"\n", "2", "11@1"},
		example{"a,id\n\"x,=\",\"=\"\"11\"\"\"\n", "", "11@2"},
		example{"id,a\n`11,`5\n`12`,6\n'13,7\n\"\t14\",8\n15\t,9\n", "", "11@2 12@3 13@4 14@5 15@6"},
		example{"id,a\n\"'11\",5\n\"`12\",6\n", "", "11@2 12@3"},
		example{"`11\n`12\n", "", "11@1 12@2"},
	)
}

func TestQuotesNeverSwallowARow(t *testing.T) {
	const stray = "extraneous or missing…"
	check(t,
		example{"a,id,b\n\"x\n\"\"y\"\",\",11,\"z\n\"\nx,12,\n", "", "11@3 12@5"},
		example{"id,\"a\nb\",c\n11,x,y\n", "", "11@3"},
		example{"id,a\n11,5\" disk\n12,7\" disk\n", "", "in, line 2: " + stray},
		example{"id,a\n11,\"x\n12,\"y\n", "", "in, line 2: " + stray},
		example{"id,a\n11,\"x\n12,\"y\"\n13,\"z\n", "", "in, line 2: " + stray},
		example{"id,a\n11,\"x" + strings.Repeat("\n", maxRecordBytes), "", "in, line 2: longer than 1 MiB…"},
	)
}

func TestEveryCellOfARow(t *testing.T) {
	check(t,
		example{"7,8\n9,,7,6,\n5\n", "all", "7@1 8@1 9@2 7@2 6@2 5@3"},
		example{"7\n8, 9\n", "all", "7@1 8@2 9@2"},
		example{"old;new\n7;8\n", "all", "7@2 8@2"},
		example{"id\n7,8\n", "all", "7@2 8@2"},
		example{"some,all\n7,8\n", "all", "8@2"},
		example{`{"a":7,"b":[8]}`, "all", "7@1 8@1"},
		example{"7,8\n", "", `in, line 1: any of the columns ["7" "8"] may hold the values: if every cell is one, give --column all…`},
	)
	if notes := check(t, example{"7,8\n9,8\n", "1", "7@1 9@2"}); !strings.Contains(notes, "reading only column 1") {
		t.Errorf("other numbers were left out with the notes %q", notes)
	}
	if notes := check(t, example{"7,a\n", "1", "7@1"}); notes != "" {
		t.Errorf("got the notes %q", notes)
	}
}

func TestNestedJSON(t *testing.T) {
	check(t,
		example{`{"id":{"$numberLong":"11"},"n":{"$numberLong":"5"}}`, "", "11@1"},
		example{`{"_id":{"$numberInt":"11"}}`, "_id", "11@1"},
		example{`{"id":{"N":"11"}}`, "", `in, line 1: the value is nested, in an object with the keys ["N"]: give one as --column "id.KEY"`},
		example{`{"id":{"N":"11"}}`, "id.N", "11@1"},
		example{`{"data":[{"id":11}]}`, "", `in, line 1: the object has no "id", only ["data"]…`},
		example{`{"id":5,"data":[{"id":11,"by":{"id":6}},{"id":12}]}`, "data.id", "11@1 12@1"},
		example{`{"a.b":11}`, "a.b", "11@1"},
	)
}

func TestAHeaderThatIsNotUTF8(t *testing.T) {
	const gbk, notUTF8 = "\xb1\xe0\xba\xc5,\xc3\xfb\xb3\xc6\n11,\xd5\xc5\n", "the file is not UTF-8…"
	check(t,
		example{gbk, "1", "11@2"},
		example{gbk, "\xb1\xe0\xba\xc5", "11@2"},
		example{gbk, "编号", `in, line 1: --column "编号": ` + notUTF8},
		example{"num\xe9ro\n11\n", "numéro", `in, line 2: --column "numéro": ` + notUTF8},
	)
}
