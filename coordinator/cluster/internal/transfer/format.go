package transfer

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	exportVersion = 1
	// maxLineBytes is ten times the line of the largest idempotency key.
	maxLineBytes = 1 << 20
)

// line is one line of an export, and has exactly one field set. The first line has the version and
// the last the checksum of all before it. Between them come the rows, and then each store with its
// workers, spaces, tags and records.
type line struct {
	Version int         `json:"firnExport,omitempty"`
	Code    *codeLine   `json:"code,omitempty"`
	Entry   *entryLine  `json:"entry,omitempty"`
	Key     *keyLine    `json:"key,omitempty"`
	Store   *head       `json:"store,omitempty"`
	Worker  *workerLine `json:"worker,omitempty"`
	Space   *spaceLine  `json:"space,omitempty"`
	Tag     *tagLine    `json:"tag,omitempty"`
	Record  *recordLine `json:"record,omitempty"`
	SHA256  string      `json:"sha256,omitempty"`
}

type codeLine struct {
	Space   string `json:"space"`
	Number  int64  `json:"number"`
	EndsMs  int64  `json:"ends"`
	Revoked bool   `json:"revoked,omitempty"`
	Value   []byte `json:"value,omitempty"`
}

// entryLine is a row of a tag's book.
type entryLine struct {
	Book  string `json:"book"`
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

// recordLine is an item of the key-value table.
type recordLine struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

type keyLine struct {
	Scope       string `json:"scope"`
	Name        []byte `json:"name"`
	Token       string `json:"token"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Finished    bool   `json:"finished,omitempty"`
	HoldEndsMs  int64  `json:"holdEnds"`
	ExpiresMs   int64  `json:"expires"`
	Result      []byte `json:"result,omitempty"`
}

type workerLine struct {
	Number int64  `json:"number"`
	Record []byte `json:"record"`
}

type spaceLine struct {
	Name       string `json:"name"`
	Definition []byte `json:"definition"`
}

type tagLine struct {
	Name      string `json:"name"`
	Next      int64  `json:"next"`
	Step      int64  `json:"step"`
	Delta     int64  `json:"delta"`
	Remainder int64  `json:"remainder"`
	Strict    bool   `json:"strict"`
}

// encoder keeps its first error, and writes nothing after it.
type encoder struct {
	out *bufio.Writer
	sum hash.Hash
	err error
}

func newEncoder(out io.Writer) *encoder {
	e := &encoder{out: bufio.NewWriter(out), sum: sha256.New()}
	e.write(line{Version: exportVersion})
	return e
}

func (e *encoder) write(l line) {
	data, _ := json.Marshal(l) // strings and numbers cannot fail
	if data = append(data, '\n'); e.err == nil && len(data) > maxLineBytes {
		e.err = fmt.Errorf("the store has an entry of over %d bytes, which firn did not write: %.40s", maxLineBytes, data)
	}
	if e.err == nil {
		e.sum.Write(data)
		_, e.err = e.out.Write(data)
	}
}

func (e *encoder) writeRow(r row) error {
	if c, k := r.code, r.key; r.isCode() {
		e.write(line{Code: &codeLine{r.space, c.Number, c.EndsMs, c.Revoked, c.Value}})
	} else if r.isEntry() {
		e.write(line{Entry: &r.entry})
	} else {
		e.write(line{Key: &keyLine{k.Scope, []byte(k.Name), k.Token, k.Fingerprint, k.Finished, k.HoldEndsMs, k.ExpiresMs, k.Result}})
	}
	return e.err
}

// finish writes the parts and the checksum.
func (e *encoder) finish(parts []part) error {
	for _, p := range parts {
		e.write(line{Store: &p.head})
		for _, number := range slices.Sorted(maps.Keys(p.workers)) {
			e.write(line{Worker: &workerLine{number, p.workers[number]}})
		}
		for _, name := range slices.Sorted(maps.Keys(p.spaces)) {
			e.write(line{Space: &spaceLine{name, p.spaces[name]}})
		}
		for _, name := range slices.Sorted(maps.Keys(p.tags)) {
			e.write(line{Tag: new(tagLine(p.tags[name]))})
		}
		for _, key := range slices.Sorted(maps.Keys(p.records)) {
			e.write(line{Record: &recordLine{key, p.records[key]}})
		}
	}
	if e.write(line{SHA256: hex.EncodeToString(e.sum.Sum(nil))}); e.err != nil {
		return e.err
	}
	return e.out.Flush()
}

var (
	errNotAnExport = remedy.Attach(errors.New("it does not start as an export does; give one, uncompressed and in its original encoding"), remedy.GiveExport)
	errTruncated   = errors.New("the export is cut short: its checksum is missing; use a complete copy")
	errAltered     = errors.New("the export has been altered or damaged (its checksum also covers line ends and spaces); use a copy that is byte for byte as it was written")
)

// decode visits the rows as it meets them, before the checksum vouches for them. Its errors quote
// nothing of the input, which holds secrets.
func decode(in io.Reader, visit func(row) error) (parts []part, checksum string, _ error) {
	lines, sum := bufio.NewReaderSize(in, maxLineBytes), sha256.New()
	for number := 1; ; number++ {
		l, data, err := readLine(lines, number)
		switch last := len(parts) - 1; {
		case err != nil:
		case number == 1:
		case l.SHA256 != "":
			checksum = hex.EncodeToString(sum.Sum(nil))
			return parts, checksum, checkEnd(lines, data, checksum)
		case l.Code != nil && l.Code.Space != "":
			err = visit(row{space: l.Code.Space, code: base.Code{Number: l.Code.Number, EndsMs: l.Code.EndsMs, Revoked: l.Code.Revoked, Value: l.Code.Value}})
		case l.Entry != nil && l.Entry.Book != "":
			err = visit(row{entry: *l.Entry})
		case l.Key != nil:
			k := l.Key
			err = visit(row{key: base.Key{
				Scope: k.Scope, Name: string(k.Name), Token: k.Token, Fingerprint: k.Fingerprint,
				Finished: k.Finished, HoldEndsMs: k.HoldEndsMs, ExpiresMs: k.ExpiresMs, Result: k.Result,
			}})
		case l.Store != nil && len(parts) < 2:
			parts = append(parts, newPart(*l.Store))
		case l.Worker != nil && last >= 0:
			parts[last].workers[l.Worker.Number] = l.Worker.Record
		case l.Space != nil && last >= 0:
			parts[last].spaces[l.Space.Name] = l.Space.Definition
		case l.Tag != nil && last >= 0:
			parts[last].tags[l.Tag.Name] = segment.Tag(*l.Tag)
		case l.Record != nil && last >= 0:
			parts[last].records[l.Record.Key] = l.Record.Value
		default:
			err = fmt.Errorf("line %d: %w", number, errAltered)
		}
		if err != nil {
			return nil, "", err
		}
		sum.Write(data)
	}
}

func readLine(lines *bufio.Reader, number int) (l line, data []byte, _ error) {
	data, err := lines.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return l, nil, err
	}
	parsed := json.Unmarshal(data, &l) == nil
	switch {
	case number == 1 && len(data) == 0:
		return l, nil, errors.New("the export is empty")
	case number == 1 && l.Version == 0:
		return l, nil, errNotAnExport
	case number == 1 && l.Version != exportVersion:
		return l, nil, fmt.Errorf("%w: the export has version %d and this firn knows %d; upgrade firn", base.ErrIncompatible, l.Version, exportVersion)
	case errors.Is(err, io.EOF) && l.SHA256 == "":
		return l, nil, errTruncated
	case !parsed:
		return l, nil, fmt.Errorf("line %d: %w", number, errAltered)
	}
	return l, data, nil
}

// checkEnd demands that the last line is the right one, and that nothing follows it.
func checkEnd(lines *bufio.Reader, last []byte, checksum string) error {
	if !bytes.Equal(last, fmt.Appendf(nil, "{\"sha256\":%q}\n", checksum)) {
		return errAltered
	}
	if _, err := lines.ReadByte(); err == nil {
		return errAltered
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
