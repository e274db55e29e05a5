package idlist

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
)

const maxRecordBytes = 1 << 20

var errTooLong = errors.New("longer than 1 MiB: want one ID a line, a table with its quotes closed, or JSON")

// OpenText returns the input as UTF-8 with LF line ends. It waits for two bytes only, so that a slow
// stream is read as it arrives.
func OpenText(input io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReader(input)
	start, err := raw.Peek(2)
	input = raw
	switch {
	case ignoreEOF(err) != nil:
		return nil, err
	case len(start) < 2:
	case string(start) == "\x1f\x8b":
		return nil, errors.New("this is a gzip file: pipe it through zcat")
	case string(start) == "\xff\xfe", start[1] == 0:
		input = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(raw)
	case string(start) == "\xfe\xff", start[0] == 0:
		input = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(raw)
	case string(start) == "PK":
		if magic, _ := raw.Peek(4); string(magic) == "PK\x03\x04" { // a failed read fails again later
			return nil, errors.New("this is a workbook or a zip file: save it as CSV, or unpack it")
		}
	}
	return bufio.NewReaderSize(&lineEnds{in: input}, maxRecordBytes), nil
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

// window holds what a parser has read but not yet used. It bounds the parsers of the standard
// library, which would buffer a record of any size, and counts lines for them.
type window struct {
	in     io.Reader
	unused bytes.Buffer
	offset int64
}

func (w *window) Read(p []byte) (int, error) {
	room := maxRecordBytes - w.unused.Len()
	if room == 0 {
		return 0, errTooLong
	}
	n, err := w.in.Read(p[:min(len(p), room)])
	w.unused.Write(p[:n])
	return n, err
}

// advance drops the input before the offset, and returns how many lines ended there.
func (w *window) advance(offset int64) int64 {
	used := w.unused.Next(int(offset - w.offset))
	w.offset = offset
	return int64(bytes.Count(used, []byte{'\n'}))
}
