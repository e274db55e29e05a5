// Package textfile turns the files that firn reads into text: UTF-8, with LF line ends.
package textfile

import (
	"bufio"
	"bytes"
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

// NewReader decodes the input as it arrives. A byte order mark selects UTF-8 or UTF-16. A file
// without one is UTF-8, unless one of its first two bytes is NUL, as in UTF-16 and never in UTF-8 text.
// Bytes that are not valid UTF-8 pass unchanged.
func NewReader(input io.Reader) (io.Reader, error) {
	raw := bufio.NewReader(input)
	var unmarked transform.Transformer = transform.Nop
	switch start, err := raw.Peek(4); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, withoutPath(err)
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return nil, errors.New("this is a gzip file: pipe it through zcat")
	case string(start) == "PK\x03\x04":
		return nil, errors.New("this is a workbook or a zip file: save it as CSV, or unpack it")
	case len(start) < 2 || start[0] == start[1]:
	case start[0] == 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case start[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return &lineEnds{in: transform.NewReader(raw, unicode.BOMOverride(unmarked))}, nil
}

// lineEnds turns CRLF and CR into LF, without waiting for the byte after a CR.
type lineEnds struct {
	in      io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.in.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, char := range p[:n] {
		if char == '\r' {
			kept = append(kept, '\n')
		} else if char != '\n' || !l.afterCR {
			kept = append(kept, char)
		}
		l.afterCR = char == '\r'
	}
	return len(kept), err
}

// ReadAll returns the whole input as text. maxBytes is a whole number of MiB.
func ReadAll(input io.Reader, maxBytes int) (string, error) {
	decoded, err := NewReader(input)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(decoded, int64(maxBytes)+1))
	switch {
	case err != nil:
		return "", withoutPath(err)
	case len(text) > maxBytes:
		return "", fmt.Errorf("the file is larger than %d MiB: check that it is the right one", maxBytes>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return "", errors.New("the file has NUL bytes, so it is not text, or is UTF-16 without a byte order mark: save it as plain text in UTF-8")
	}
	return string(text), nil
}

// ReadSmall is ReadAll for a regular file of up to 1 MiB. Its errors leave out the path, where a
// secret may have been given by mistake.
func ReadSmall(path string) (string, error) {
	switch info, err := os.Stat(path); {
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
