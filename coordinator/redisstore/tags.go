package redisstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	// tagsHash keeps each tag under its name in lower case, so that no two differ in case alone.
	tagsHash = "firn:tags"
	maxRaces = 200
)

// storedTag is the value of a tag's field. Scripts only ever compare it as text.
type storedTag struct {
	Name      string `json:"name"`
	Next      int64  `json:"next"`
	Step      int64  `json:"step"`
	Delta     int64  `json:"delta"`
	Remainder int64  `json:"remainder"`
	Strict    bool   `json:"strict"`
}

func encodeTag(tag segment.Tag) string {
	data, _ := json.Marshal(storedTag(tag)) // strings and numbers cannot fail
	return string(data)
}

func (s *Store) decodeTag(field, value string) (segment.Tag, error) {
	stored := storedTag{Next: -1} // a missing field must not restart the counter
	if json.Unmarshal([]byte(value), &stored) != nil || segment.Tag(stored).Validate() != nil || strings.ToLower(stored.Name) != field {
		return segment.Tag{}, fmt.Errorf("%w: %s: field %s of %s holds %.240q, which is not a valid tag; mend it",
			coordinator.ErrIncompatible, s.address, field, tagsHash, value)
	}
	return segment.Tag(stored), nil
}

// createField answers with nothing if the field exists.
const createField = `
if get(ARGV[1]) then return {} end
set(ARGV[1], ARGV[2])
return {'created'}`

var createTagScript = newScript(tagsHash, createField)

// CreateTag implements [segment.Source].
func (s *Store) CreateTag(ctx context.Context, tag segment.Tag) error {
	if err := tag.Validate(); err != nil {
		return err
	}
	reply, err := s.write(ctx, createTagScript, strings.ToLower(tag.Name), encodeTag(tag))
	if err == nil && len(reply) == 0 {
		return segment.ErrTagExists
	}
	return err
}

var listTagsScript = newScript(tagsHash, `return redis.call('HGETALL', hash)`)

// TagNames implements [segment.Source]. A damaged tag is listed under its field, so that it hides
// no others and reading it says what is wrong.
func (s *Store) TagNames(ctx context.Context) ([]string, error) {
	reply, err := s.run(ctx, listTagsScript)
	var names []string
	for pair := range slices.Chunk(reply, 2) {
		if tag, err := s.decodeTag(pair[0], pair[1]); err == nil {
			names = append(names, tag.Name)
		} else if segment.CheckName(pair[0]) == nil {
			names = append(names, pair[0])
		}
	}
	return names, err
}

// readTagScript is under the guard, as its answer may be the call's.
var readTagScript = newShared(writes, `return {get(ARGV[1]) or ''}`)

// swapTagScript answers with nothing if it wrote, and otherwise as readTagScript does. A loser thus
// needs one round trip for its next try where the winner needs two, and does not starve.
var swapTagScript = newShared(writes, `
local value = get(ARGV[1])
if value ~= ARGV[2] then return {value or ''} end
set(ARGV[1], ARGV[3])
return {}`)

// tagNamed decodes the value of the name's field, which may be empty, or a tag's in another case.
func (s *Store) tagNamed(name, value string) (segment.Tag, error) {
	if value == "" {
		return segment.Tag{}, segment.ErrUnknownTag
	}
	tag, err := s.decodeTag(strings.ToLower(name), value)
	if err == nil && tag.Name != name {
		return segment.Tag{}, segment.ErrUnknownTag
	}
	return tag, err
}

// UpdateTag implements [segment.Source].
func (s *Store) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	return s.editTag(ctx, name, func(tag segment.Tag) (_ segment.Tag, err error) {
		tag.Next, err = update(tag)
		return tag, err
	})
}

func (b baseStore) SetStep(ctx context.Context, name string, step int64) error {
	return b.store.editTag(ctx, name, func(tag segment.Tag) (segment.Tag, error) {
		tag.Step = step
		return tag, nil
	})
}

func (s *Store) editTag(ctx context.Context, name string, edit func(segment.Tag) (segment.Tag, error)) error {
	if segment.CheckName(name) != nil {
		return segment.ErrUnknownTag
	}
	field := strings.ToLower(name)
	reply, err := s.share(ctx, readTagScript, []string{tagsHash}, field)
	if err != nil {
		return err
	}
	for range maxRaces {
		before, err := s.tagNamed(name, reply[0])
		if err != nil {
			return err
		}
		tag, err := edit(before)
		if err != nil || tag == before {
			return err
		}
		if reply, err = s.share(ctx, swapTagScript, []string{tagsHash}, field, reply[0], encodeTag(tag)); err != nil || len(reply) == 0 {
			return err
		}
	}
	return fmt.Errorf("%s: lost %d races in a row for tag %s: too many nodes write it at once", s.address, maxRaces, name)
}
