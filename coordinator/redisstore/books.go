package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

var _ base.Books = baseStore{}

func bookHash(tag string) string { return "firn:book:" + tag }

// swapBookScript takes a tag's field, its value as it was read and its new value, the number of rows
// to read, their names, and then the name and value of each row to write. It answers with nothing if it
// wrote, and otherwise with the tag and the rows as they are. Any new row comes with a new value of the tag.
var swapBookScript = newLua(`
refusal = checkFormat(KEYS[2])
if refusal then return refusal end
local tag, lastName = redis.call('HGET', KEYS[2], ARGV[1]), 4 + ARGV[4]
if tag ~= ARGV[2] then
	local reply = {tag or ''}
	for i = 5, lastName do reply[i - 3] = get(ARGV[i]) or '' end
	return reply
end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
for i = lastName + 1, #ARGV, 2 do
	if ARGV[i + 1] == '' then redis.call('HDEL', hash, ARGV[i]) else set(ARGV[i], ARGV[i + 1]) end
end
return {}`)

func (b baseStore) UpdateBook(ctx context.Context, name string, names []string, update base.BookUpdate) error {
	s, field := b.store, strings.ToLower(name)
	swap := func(read, next string, changed map[string]string) ([]string, error) {
		args := slices.Concat([]string{field, read, next, strconv.Itoa(len(names))}, names, pairsOf(changed))
		return s.writeOn(ctx, swapBookScript, []string{bookHash(name), tagsHash}, args...)
	}
	reply, err := swap("", "", nil) // no tag has that value, so this only reads
	for races := 0; err == nil && len(reply) > 0; races++ {
		if races == maxRaces {
			return fmt.Errorf("%s: lost %d races in a row for tag %s: too many nodes write it at once", s.address, maxRaces, name)
		}
		var tag segment.Tag
		if tag, err = s.tagNamed(name, reply[0]); err != nil {
			return err
		}
		next, changed, updateErr := update(tag, rowsOf(names, reply[1:]))
		if updateErr != nil || next == tag.Next && len(changed) == 0 {
			return updateErr
		}
		tag.Next = next
		reply, err = swap(reply[0], encodeTag(tag), changed)
	}
	return err
}

var readBookScript = newLua(`
local reply = {}
for i = 1, #ARGV do reply[i] = get(ARGV[i]) or '' end
return reply`)

func (b baseStore) ReadBook(ctx context.Context, tag string, names []string) (map[string]string, error) {
	values, err := b.store.runOn(ctx, readBookScript, []string{bookHash(tag)}, names...)
	return rowsOf(names, values), err
}

// rowsOf leaves out the names whose values are empty.
func rowsOf(names, values []string) map[string]string {
	rows := map[string]string{}
	for i, value := range values {
		if value != "" {
			rows[names[i]] = value
		}
	}
	return rows
}

func pairsOf(rows map[string]string) (pairs []string) {
	for name, value := range rows {
		pairs = append(pairs, name, value)
	}
	return pairs
}

// scanBookScript answers with names and values, and last with the next cursor.
var scanBookScript = newLua(`
local page = redis.call('HSCAN', hash, ARGV[1], 'MATCH', ARGV[2], 'COUNT', ARGV[3])
table.insert(page[2], page[1])
return page[2]`)

func (b baseStore) EachBookRow(ctx context.Context, tag string, letter byte, visit func(name, value string) error) error {
	for cursor := "0"; ; {
		reply, err := b.store.runOn(ctx, scanBookScript, []string{bookHash(tag)}, cursor, string(letter)+"*", strconv.Itoa(base.MaxPage))
		for ; err == nil && len(reply) > 1; reply = reply[2:] {
			err = visit(reply[0], reply[1])
		}
		if err != nil || reply[0] == "0" {
			return err
		}
		cursor = reply[0]
	}
}

var loadBookScript = newLua(`
for i = 1, #ARGV, 2 do set(ARGV[i], ARGV[i + 1]) end
return {}`)

func (b baseStore) LoadBook(ctx context.Context, tag string, rows map[string]string) error {
	_, err := b.store.writeOn(ctx, loadBookScript, []string{bookHash(tag)}, pairsOf(rows)...)
	return err
}
