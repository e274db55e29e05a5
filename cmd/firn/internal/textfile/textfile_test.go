package textfile

import (
	"strings"
	"testing"
)

func TestTextReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8":      "é\nb",
		"BOM, CRLF":  "\ufeffé\r\nb",
		"CR":         "é\rb",
		"UTF-16, LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00",
		"LE, no BOM": "\xe9\x00\n\x00b\x00",
		"BE, no BOM": "\x00\xe9\x00\n\x00b",
		"UTF-16, BE": "\xfe\xff\x00\xe9\x00\n\x00b",
	} {
		if got, err := ReadAll(strings.NewReader(saved), 1<<20); got != "é\nb" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWhatIsNotTextIsRefusedWithItsCause(t *testing.T) {
	for saved, want := range map[string]string{
		"\x1f\x8b\x08":               "gzip",
		"\xa2\x8b\n\x00":             "without a byte order mark",
		"PK\x03\x04\x14\x00":         "workbook",
		strings.Repeat("a", 1<<20+1): "larger than 1 MiB",
	} {
		if _, err := ReadAll(strings.NewReader(saved), 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", saved, err, want)
		}
	}
}
