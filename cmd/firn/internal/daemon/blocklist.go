package daemon

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/firn-id/firn/cmd/firn/internal/textfile"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	maxBlocklistBytes     = 16 << 20
	maxBlocklistLines     = 100_000
	maxBlocklistLineBytes = 1024
)

// Blocklist is the built-in words and those of a file. Its zero value stands for no file.
type Blocklist struct {
	all       *shortcode.Blocklist
	wordCount int // of the file
}

// All returns the words, or nil for only the built-in ones.
func (b Blocklist) All() *shortcode.Blocklist { return b.all }

// LoadBlocklist reads a file with a word a line.
func LoadBlocklist(path string) (Blocklist, error) {
	file, err := os.Open(path)
	if err != nil {
		return Blocklist{}, err
	}
	defer file.Close()
	list, err := readBlocklist(file)
	if err != nil {
		return Blocklist{}, fmt.Errorf("%s, %w", path, err)
	}
	return list, nil
}

func readBlocklist(input io.Reader) (Blocklist, error) {
	text, err := textfile.ReadAll(input, maxBlocklistBytes)
	if err != nil {
		return Blocklist{}, err
	}
	var words []string
	var numbers []int // the line of each word
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch word := wordOf(line); {
		case number > maxBlocklistLines:
			return Blocklist{}, fmt.Errorf("line %d: want %d lines at most", number, maxBlocklistLines)
		case len(line) > maxBlocklistLineBytes:
			return Blocklist{}, fmt.Errorf("line %d: longer than 1 KiB: want one word a line", number)
		case strings.ContainsAny(word, ",;\t"):
			return Blocklist{}, fmt.Errorf("line %d: %.40q has several cells: want one word a line", number, word)
		case word != "":
			words, numbers = append(words, word), append(numbers, number)
		}
	}
	all, err := shortcode.NewBlocklist(words...)
	for i := 0; err != nil && i < len(words); i++ { // finds the word that was refused
		if _, err := shortcode.NewBlocklist(words[i]); err != nil {
			return Blocklist{}, fmt.Errorf("line %d: %w", numbers[i], err)
		}
	}
	return Blocklist{all, len(words)}, err
}

// wordOf drops a line's comment, and the quotes, empty cells and unseen marks around its word.
func wordOf(line string) string {
	line, _, _ = strings.Cut(line, "#")
	return strings.TrimFunc(line, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune(",;\x1a", r)
	})
}
