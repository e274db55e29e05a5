// Package textfile turns the files that firn reads into text. A byte order mark selects UTF-8 or
// UTF-16; a file without one is UTF-8.
package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSmallBytes leaves room for a bundle of all the public certificate authorities.
const maxSmallBytes = 1 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// NewReader returns the input as UTF-8, without its byte order mark. Line ends stay as they are.
func NewReader(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

// ReadAll returns the whole input as UTF-8 with LF line ends. maxBytes is a whole number of MiB.
func ReadAll(input io.Reader, maxBytes int) (string, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(input), int64(maxBytes)+1))
	switch {
	case err != nil:
		return "", withoutPath(err)
	case len(text) > maxBytes:
		return "", fmt.Errorf("the file is larger than %d MiB: check that it is the right one", maxBytes>>20)
	case strings.Contains(string(text), "\x00"):
		return "", errors.New("the file has NUL bytes, as a workbook has, or UTF-16 without a byte order mark: save it as plain text in UTF-8")
	}
	return lineEnds.Replace(string(text)), nil
}

// ReadSmall is ReadAll for a regular file of up to 1 MiB. Its errors leave out the path, where a
// secret may have been given by mistake.
func ReadSmall(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case path == "":
		return "", errors.New("the value is empty: give one, or leave the flag out")
	case err != nil && strings.Contains(path, "://"):
		return "", errors.New("want the path of a local file, not a URL")
	case err == nil && !info.Mode().IsRegular():
		return "", errors.New("want a file, not a folder, pipe or device")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	return ReadAll(file, maxSmallBytes)
}

func withoutPath(err error) error {
	return fmt.Errorf("cannot read the file: %w", cmp.Or(errors.Unwrap(err), err))
}
