package daemon

import (
	"fmt"
	"strings"
	"testing"
)

func TestBlocklistAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"plain":       "acme\nzap",
		"comments":    "# rivals, old and new\n\n  ACME  # since May\nzap\n",
		"BOM, CRLF":   "\ufeffacme\r\nzap\r\n",
		"CR":          "acme\rzap\r",
		"UTF-16":      "\xff\xfea\x00c\x00m\x00e\x00\r\x00\n\x00z\x00a\x00p\x00",
		"spreadsheet": "\"acme\";;\n;;\nzap,\t\n",
		"phrase":      "a c-me\nｚａｐ\n",
	} {
		list, err := readBlocklist(strings.NewReader(text))
		if err != nil || list.wordCount != 2 {
			t.Errorf("%s: got %d words, %v", name, list.wordCount, err)
		} else if !list.all.Blocks([]byte("x4cmex")) || !list.all.Blocks([]byte("zap")) || list.all.Blocks([]byte("may")) {
			t.Errorf("%s: it blocks other words than acme and zap", name)
		}
	}
}

func TestBlocklistErrorsNameTheLine(t *testing.T) {
	for _, test := range []struct {
		text, want string
		line       int
	}{
		{"acme\r\n\r\n# short\r\nno\r\n", `"no"`, 4},
		{"acme\ncafé\n", "letters a to z", 2},
		{"acme\nzap\tzip\n", "one word a line", 2},
		{"acme\n" + strings.Repeat("a", 2000), "1 KiB", 2},
		{strings.Repeat("\n", maxBlocklistLines+5), "lines at most", maxBlocklistLines + 1},
	} {
		if _, err := readBlocklist(strings.NewReader(test.text)); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("line %d: ", test.line)) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.30q: got %v; want line %d, %s", test.text, err, test.line, test.want)
		}
	}
}
