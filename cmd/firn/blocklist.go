package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/firn-id/firn/cmd/firn/internal/idlist"
	"github.com/firn-id/firn/pkg/shortcode"
)

const maxBlocklistLines = 100_000

// blocklist is the built-in words and those of a file. Its zero value stands for no file.
type blocklist struct {
	*shortcode.Blocklist
	wordCount int // of the file
}

func loadBlocklist(path string) (blocklist, error) {
	if _, err := parseText(path); err != nil {
		return blocklist{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return blocklist{}, err
	}
	defer file.Close()
	list, line, err := readBlocklist(file)
	if err != nil {
		return blocklist{}, fmt.Errorf("%s, line %d: %w", path, line, err)
	}
	return list, nil
}

// readBlocklist reads a word a line, and returns with an error the line that it is about.
func readBlocklist(input io.Reader) (list blocklist, line int, err error) {
	const maxLineBytes = 1024
	text, err := idlist.OpenText(input)
	if err != nil {
		return blocklist{}, 1, err
	}
	var words []string
	var lines []int
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxLineBytes)
	for line = 1; scanner.Scan(); line++ {
		switch word := wordOf(scanner.Text()); {
		case line > maxBlocklistLines:
			return blocklist{}, line, fmt.Errorf("want %d lines at most", maxBlocklistLines)
		case strings.ContainsAny(word, ",;\t"):
			return blocklist{}, line, fmt.Errorf("%.40q has several cells: want one word a line", word)
		case word != "":
			words, lines = append(words, word), append(lines, line)
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return blocklist{}, line, errors.New("longer than 1 KiB: want one word a line")
	} else if err != nil {
		return blocklist{}, line, err
	}
	all, err := shortcode.NewBlocklist(words...)
	for i := 0; err != nil && i < len(words); i++ {
		if _, err := shortcode.NewBlocklist(words[i]); err != nil {
			return blocklist{}, lines[i], err
		}
	}
	return blocklist{all, len(words)}, line, err
}

// wordOf drops a line's comment, and the quotes, empty cells and unseen marks around its word.
func wordOf(line string) string {
	line, _, _ = strings.Cut(line, "#")
	return strings.TrimFunc(line, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune(",;\x1a", r)
	})
}
