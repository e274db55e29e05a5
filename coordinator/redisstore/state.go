package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
)

// The key-value table needs no command that the other features do not, so that an ACL written for
// those still serves. Hence an item is a key of its own, which DEL can remove, and the index is read by score.
const (
	// stateHash holds only the format of the index.
	stateHash = "firn:state"
	// stateIndex is a sorted set of the items' keys, with scores that keep them in the order of their bytes.
	stateIndex = "firn:state:index"
	// itemPrefix starts the name of an item's hash, which has the fields version, written and value.
	itemPrefix = "firn:state:item:"
)

// baseStore is a Store as package base sees it.
type baseStore struct{ store *Store }

// Base is for firn's own packages. It is no stable API.
func (s *Store) Base() base.Store { return baseStore{s} }

func (b baseStore) Local() bool { return false }

// scoreOf makes a number of a key's first six bytes, as many as a score holds exactly. Redis sorts
// members of equal score by their bytes.
func scoreOf(key string) string {
	var head [6]byte
	copy(head[:], key)
	var score int64
	for _, b := range head {
		score = score<<8 | int64(b)
	}
	return strconv.FormatInt(score, 10)
}

// getScript answers with the incarnation, and then the version, time and value of each item.
// READONLY makes go-redis drop the connection, so that the next can reach a new primary.
var getScript = newLua(`
if info('replication', 'role') == 'slave' then return redis.error_reply('READONLY this server is a replica; point firn at the primary') end
local reply = {info('server', 'run_id')}
for i = 2, #KEYS do
	refusal = checkFormat(KEYS[i])
	if refusal then return refusal end
	reply[#reply + 1] = redis.call('HGET', KEYS[i], 'version') or '0'
	reply[#reply + 1] = redis.call('HGET', KEYS[i], 'written') or '0'
	reply[#reply + 1] = redis.call('HGET', KEYS[i], 'value') or ''
end
return reply`)

func (b baseStore) Get(ctx context.Context, keys ...string) (base.Reading, error) {
	if err := base.CheckKeys(keys...); err != nil {
		return base.Reading{}, err
	}
	hashes := []string{stateHash}
	for _, key := range keys {
		hashes = append(hashes, itemPrefix+key)
	}
	reply, err := b.store.runOn(ctx, getScript, hashes)
	if err != nil {
		return base.Reading{}, err
	}
	items := make([]base.Item, len(keys))
	for i, key := range keys {
		fields := reply[1+3*i:]
		items[i].Key = key
		if err := b.parseNumbers(itemPrefix+key, fields, &items[i].Version, &items[i].WrittenMs); err != nil {
			return base.Reading{}, err
		}
		if items[i].Version != 0 {
			items[i].Value = []byte(fields[2])
		}
	}
	return base.Reading{Items: items, Incarnation: reply[0]}, nil
}

// parseNumbers parses the first texts of a reply about a Redis key.
func (b baseStore) parseNumbers(key string, texts []string, numbers ...*int64) (err error) {
	for i, number := range numbers {
		if *number, err = strconv.ParseInt(texts[i], 10, 64); err != nil {
			return fmt.Errorf("%w: %s: key %.300q is damaged; restore it from a backup", coordinator.ErrIncompatible, b.store.address, key)
		}
	}
	return nil
}

// indexScript takes a key, its score, a count and a guess of the key's offset among those of equal
// score. It answers with that many keys, from that one on, and then with the true offset. Redis walks
// to an offset key by key, so a good guess saves most of the work of the search, which doubles and then halves.
var indexScript = newLua(`
local first = ARGV[1]
local function page(offset, count) return redis.call('ZRANGEBYSCORE', KEYS[2], ARGV[2], '+inf', 'LIMIT', offset, count) end
local function comesBefore(key)
	if not key then return false end
	for i = 1, #first do -- Lua's own comparison goes by the server's locale
		local a, b = string.byte(key, i) or 0, string.byte(first, i)
		if a ~= b then return a < b end
	end
	return false
end
local function answer(keys, offset)
	keys[#keys + 1] = tostring(offset)
	return keys
end
local count, guess = tonumber(ARGV[3]), tonumber(ARGV[4])
if guess > 0 then
	local keys = page(guess - 1, count + 1)
	if comesBefore(table.remove(keys, 1)) and not comesBefore(keys[1]) then return answer(keys, guess) end
end
local low, high = 0, 0
while comesBefore(page(high, 1)[1]) do low, high = high + 1, 2 * high + 1 end
while low < high do
	local middle = math.floor((low + high) / 2)
	if comesBefore(page(middle, 1)[1]) then low = middle + 1 else high = middle end
end
return answer(page(low, count), low)`)

// pageEnd is where the latest full page of the index ended, as a guess for the page that follows it.
type pageEnd struct {
	key    string
	offset int
}

// keysAfter returns up to count keys from the index, starting at the prefix or past after.
func (b baseStore) keysAfter(ctx context.Context, prefix, after string, count int) ([]string, error) {
	first, guess := max(prefix, after+"\x01"), 0
	if end := b.store.pageEnd.Load(); end != nil && end.key == after {
		guess = end.offset
	}
	reply, err := b.store.runOn(ctx, indexScript, []string{stateHash, stateIndex}, first, scoreOf(first), strconv.Itoa(count), strconv.Itoa(guess))
	if err != nil {
		return nil, err
	}
	offset, err := strconv.Atoi(reply[len(reply)-1])
	keys := slices.DeleteFunc(reply[:len(reply)-1], func(key string) bool { return !strings.HasPrefix(key, prefix) })
	if len(keys) == count {
		b.store.pageEnd.Store(&pageEnd{keys[count-1], offset + count})
	}
	return keys, err
}

func (b baseStore) Scan(ctx context.Context, prefix, after string, limit int) (items []base.Item, err error) {
	if err := base.CheckScan(prefix, after, limit); err != nil {
		return nil, err
	}
	// A round falls short only by items that were deleted during it, and the next starts past those.
	for len(items) < limit {
		wanted := limit - len(items)
		keys, err := b.keysAfter(ctx, prefix, after, wanted)
		if err != nil {
			return nil, err
		}
		if len(keys) == 0 {
			break
		}
		reading, err := b.Get(ctx, keys...)
		if err != nil {
			return nil, err
		}
		items = append(items, slices.DeleteFunc(reading.Items, func(item base.Item) bool { return item.Version == 0 })...)
		if after = keys[len(keys)-1]; len(keys) < wanted {
			break
		}
	}
	return items, nil
}

// itemPrelude takes a key and a version, and answers with nothing unless the item has that version.
const itemPrelude = `
local index, item = KEYS[2], KEYS[3]
refusal = checkFormat(item)
if refusal then return refusal end
if (redis.call('HGET', item, 'version') or '0') ~= ARGV[2] then return {} end
`

var swapItemScript = newLua(itemPrelude + `
local now = nowMs()
if ARGV[2] == '0' then
	set()
	redis.call('ZADD', index, ARGV[3], ARGV[1])
end
redis.call('HSET', item, '` + formatField + `', format, 'version', ARGV[4], 'written', now, 'value', ARGV[5])
return {now}`)

func (b baseStore) Swap(ctx context.Context, key string, version int64, value []byte) (base.Item, error) {
	if err := base.CheckWrite(key, value); err != nil {
		return base.Item{}, err
	}
	item := base.Item{Key: key, Value: append([]byte{}, value...), Version: version + 1}
	reply, err := b.store.writeOn(ctx, swapItemScript, itemKeys(key),
		key, strconv.FormatInt(version, 10), scoreOf(key), strconv.FormatInt(item.Version, 10), string(value))
	if err != nil {
		return base.Item{}, err
	}
	if len(reply) == 0 {
		return base.Item{}, base.ErrChanged
	}
	item.WrittenMs, err = strconv.ParseInt(reply[0], 10, 64)
	return item, err
}

var deleteItemScript = newLua(itemPrelude + `
if ARGV[2] == '0' then return {} end
redis.call('ZREM', index, ARGV[1])
redis.call('DEL', item)
return {'deleted'}`)

func (b baseStore) Delete(ctx context.Context, key string, version int64) error {
	if err := base.CheckKeys(key); err != nil {
		return err
	}
	reply, err := b.store.writeOn(ctx, deleteItemScript, itemKeys(key), key, strconv.FormatInt(version, 10))
	if err == nil && len(reply) == 0 {
		return base.ErrChanged
	}
	return err
}

func itemKeys(key string) []string { return []string{stateHash, stateIndex, itemPrefix + key} }
