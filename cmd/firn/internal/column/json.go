package column

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const maxJSONDepth = 64

// jsonReader walks tokens, so that a document of any size needs little memory.
type jsonReader struct {
	*reader
	in     *lookahead
	tokens *json.Decoder
	depth  int
}

// readJSON reads any number of objects that have the wanted key, and of arrays of those or of values.
func (r *reader) readJSON() error {
	if r.Column.number > 0 {
		return errors.New("JSON has no numbered columns: give --column the key's name, or leave it out")
	}
	j := jsonReader{reader: r, in: &lookahead{in: r.text}}
	j.tokens = json.NewDecoder(j.in)
	j.tokens.UseNumber()
	for {
		token, err := j.next()
		if err != nil {
			return err
		}
		if j.depth == 0 {
			return errors.New("a bare value follows JSON: keep plain lists in files of their own")
		}
		if err := j.readCells(token, ""); err != nil {
			return err
		}
	}
}

// next returns io.EOF only between documents.
func (j *jsonReader) next() (json.Token, error) {
	token, err := j.tokens.Token()
	j.line += j.in.advance(j.tokens.InputOffset())
	switch token {
	case json.Delim('{'), json.Delim('['):
		j.depth++
	case json.Delim('}'), json.Delim(']'):
		j.depth--
	}
	switch {
	case j.depth > maxJSONDepth:
		return nil, fmt.Errorf("the JSON is nested more than %d deep", maxJSONDepth)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF) && j.depth > 0:
		return nil, errors.New("the JSON is cut short")
	case errors.As(err, new(*json.SyntaxError)):
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return token, err
}

// readCells reads the value that starts with the token. path has the keys above it, each with a dot after it.
func (j *jsonReader) readCells(token json.Token, path string) error {
	switch token {
	case json.Delim('{'):
		return j.readObject(path)
	case json.Delim('['):
		return j.readMembers(func(token json.Token) error { return j.readCells(token, path) })
	case nil:
		return j.emit("null")
	}
	return j.emit(fmt.Sprint(token))
}

// readMembers calls read with the first token of each member of the open array or object.
func (j *jsonReader) readMembers(read func(json.Token) error) error {
	for depth := j.depth; ; {
		token, err := j.next()
		if err != nil || j.depth < depth {
			return err
		}
		if err := read(token); err != nil {
			return err
		}
	}
}

func (j *jsonReader) readObject(path string) error {
	var others []string // the first few keys that were passed over
	found := false
	err := j.readMembers(func(token json.Token) error {
		key, _ := token.(string)
		value, err := j.next()
		switch {
		case err != nil:
			return err
		case j.leadsToCells(path, key):
			found = true
			return j.readCells(value, path+key+".")
		case len(others) < maxShown:
			others = append(others, key)
		}
		return j.skip(value)
	})
	switch {
	case err != nil || found:
		return err
	case slices.Contains(others, "error"):
		return fmt.Errorf("an error answer stands in place of %ss: fetch them again, or remove it", j.Noun)
	case path != "":
		return fmt.Errorf("the value is nested, in an object with the keys %s: give one as --column %.80q", show(others), path+"KEY")
	}
	return fmt.Errorf("the object has no %.40q, only %s: name the key of the %ss with --column, a nested one as OUTER.INNER", j.wanted(), show(others), j.Noun)
}

// leadsToCells tells whether a key is wanted, or is on the way to a nested one that is.
func (j *jsonReader) leadsToCells(path, key string) bool {
	switch {
	case j.Column.all, j.isWanted(key), j.isWanted(path + key):
		return true
	case key == "$numberLong" || key == "$numberInt": // how MongoDB exports a number
		return path != ""
	case j.Column.name == "":
		return strings.EqualFold(key, j.Heading+"s")
	}
	return strings.HasPrefix(strings.ToLower(j.Column.name), strings.ToLower(path+key+"."))
}

func (j *jsonReader) skip(token json.Token) error {
	if _, opens := token.(json.Delim); opens {
		return j.readMembers(j.skip)
	}
	return nil
}

// lookahead holds what the JSON decoder has read but not yet used. It bounds the decoder, which would
// buffer a value of any size, and counts lines for it.
type lookahead struct {
	in     io.Reader
	unused bytes.Buffer
	offset int64
}

func (l *lookahead) Read(p []byte) (int, error) {
	room := maxRecordBytes - l.unused.Len()
	if room == 0 {
		return 0, errTooLong
	}
	n, err := l.in.Read(p[:min(len(p), room)])
	l.unused.Write(p[:n])
	return n, err
}

// advance drops the input before the offset, and returns how many lines ended there.
func (l *lookahead) advance(offset int64) int64 {
	used := l.unused.Next(int(offset - l.offset))
	l.offset = offset
	return int64(bytes.Count(used, []byte{'\n'}))
}
