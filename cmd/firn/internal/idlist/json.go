package idlist

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/firn-id/firn/pkg/snowflake"
)

const maxJSONDepth = 64

// jsonReader walks tokens, so that a document of any size needs little memory.
type jsonReader struct {
	*reader
	in     *window
	tokens *json.Decoder
	depth  int
}

// readJSON reads any number of objects with an "id" or "ids", and of arrays of those or of IDs.
func (r *reader) readJSON() error {
	if r.Column.number > 0 {
		return errors.New("JSON has no numbered columns: give --column the key's name, or leave it out")
	}
	j := jsonReader{reader: r, in: &window{in: r.text}}
	j.tokens = json.NewDecoder(j.in)
	j.tokens.UseNumber()
	for {
		token, err := j.next()
		if err != nil {
			return ignoreEOF(err)
		}
		if j.depth == 0 {
			return errors.New("a bare value follows JSON: keep plain lists in files of their own")
		}
		if err := j.readIDs(token); err != nil {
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

// readIDs reads the value that starts with the token.
func (j *jsonReader) readIDs(token json.Token) error {
	switch value := token.(type) {
	case string:
		return j.emit(value)
	case json.Number:
		return j.emit(value.String())
	case json.Delim:
		if value == '{' {
			return j.readObject()
		}
		return j.readMembers(j.readIDs)
	case nil:
		token = "null"
	}
	return fmt.Errorf("%v is %w", token, snowflake.ErrInvalidID)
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

func (j *jsonReader) readObject() error {
	hasIDs, isError := false, false
	err := j.readMembers(func(token json.Token) error {
		key, _ := token.(string)
		value, err := j.next()
		if err != nil {
			return err
		}
		if j.Column.isNamedBy(key) || j.Column.name == "" && strings.EqualFold(key, "ids") {
			hasIDs = true
			return j.readIDs(value)
		}
		isError = isError || key == "error"
		return j.skip(value)
	})
	switch {
	case err != nil || hasIDs:
		return err
	case isError:
		return errors.New("an error answer stands in place of IDs: fetch them again, or remove it")
	}
	return fmt.Errorf("the object has no %.40q: name the key of the IDs with --column", cmp.Or(j.Column.name, "id"))
}

func (j *jsonReader) skip(token json.Token) error {
	if _, opens := token.(json.Delim); opens {
		return j.readMembers(j.skip)
	}
	return nil
}
