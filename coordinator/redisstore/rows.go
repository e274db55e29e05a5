package redisstore

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/once"
)

// keyPageLen keeps a reply with the largest idempotency keys to 6 MB.
const keyPageLen = 100

var (
	_ base.Lister = baseStore{}
	_ base.Rows   = baseStore{}
)

var listPinsScript = newScript(pinsHash, `return redis.call('HGETALL', hash)`)

func (b baseStore) Pins(ctx context.Context) (map[string]string, error) {
	reply, err := b.store.run(ctx, listPinsScript)
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for pair := range slices.Chunk(reply, 2) {
		pins[pair[0]] = pair[1]
	}
	delete(pins, formatField)
	return pins, nil
}

var listSpacesScript = newScript(spacesHash, `
local fields, names = redis.call('HGETALL', hash), {}
for i = 1, #fields, 2 do
	if fields[i] ~= '`+formatField+`' then names[#names + 1] = fields[i] end
end
return names`)

func (b baseStore) SpaceNames(ctx context.Context) ([]string, error) {
	names, err := b.store.run(ctx, listSpacesScript)
	slices.Sort(names)
	return names, err
}

// scanCodesScript takes a cursor and a count. It answers with the next cursor, and then with each
// code's number, its field, and its score if it is revoked.
var scanCodesScript = newLua(`
local scan = redis.call('HSCAN', hash, ARGV[1], 'COUNT', ARGV[2])
local reply, fields = {scan[1]}, scan[2]
for i = 1, #fields, 2 do
	if fields[i] ~= '` + formatField + `' then
		local score = fields[i + 1] == 'revoked:' and redis.call('ZSCORE', KEYS[2], fields[i])
		reply[#reply + 1] = fields[i]
		reply[#reply + 1] = fields[i + 1]
		reply[#reply + 1] = score and string.format('%.0f', score) or 'never'
	end
end
return reply`)

func (b baseStore) EachCode(ctx context.Context, space string, visit func(base.Code) error) error {
	for cursor := "0"; ; {
		reply, err := b.store.runOn(ctx, scanCodesScript, vaultKeys(space), cursor, strconv.Itoa(scanBatchKeys))
		if err != nil {
			return err
		}
		for fields := range slices.Chunk(reply[1:], 3) {
			ends, value, _ := strings.Cut(fields[1], ":")
			code := base.Code{Revoked: ends == "revoked", Value: []byte(value)}
			if code.Revoked {
				ends = fields[2]
			}
			if b.parseNumbers("", []string{fields[0], withoutNever(ends)}, &code.Number, &code.EndsMs) != nil {
				return b.store.damagedCodes(space)
			}
			if err := visit(code); err != nil {
				return err
			}
		}
		if cursor = reply[0]; cursor == "0" {
			return nil
		}
	}
}

// endText is a time as scripts take it.
func endText(ms int64) string {
	if ms == base.Never {
		return "never"
	}
	return strconv.FormatInt(ms, 10)
}

// withoutNever turns a time from a script into a number's text.
func withoutNever(text string) string {
	if text == "never" {
		return strconv.FormatInt(base.Never, 10)
	}
	return text
}

// loadCodesScript takes a number, an end and a field for each code.
var loadCodesScript = newLua(`
for i = 1, #ARGV, 3 do
	if ARGV[i + 1] == 'never' then redis.call('ZREM', KEYS[2], ARGV[i]) else redis.call('ZADD', KEYS[2], ARGV[i + 1], ARGV[i]) end
	set(ARGV[i], ARGV[i + 2])
end
return {}`)

func (b baseStore) LoadCodes(ctx context.Context, space string, codes []base.Code) error {
	return base.Load(codes, func(codes []base.Code) error {
		var args []string
		for _, code := range codes {
			field := "revoked:"
			if !code.Revoked {
				field = endText(code.EndsMs) + ":" + string(code.Value)
			}
			args = append(args, strconv.FormatInt(code.Number, 10), endText(code.EndsMs), field)
		}
		_, err := b.store.writeOn(ctx, loadCodesScript, vaultKeys(space), args...)
		return err
	})
}

var endedCodesScript = newLua(`return redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])`)

func (b baseStore) EndedCodes(ctx context.Context, space string, untilMs int64, limit int) ([]int64, error) {
	reply, err := b.store.runOn(ctx, endedCodesScript, vaultKeys(space), strconv.FormatInt(untilMs, 10), strconv.Itoa(limit))
	if err != nil {
		return nil, err
	}
	return b.store.parseCodeNumbers(space, reply)
}

// retireCodesScript takes an end, and then numbers. A revoked code's end is only its score, which
// GT keeps from falling. Redis before 6.2 lacks that option.
var retireCodesScript = newLua(vaultPrelude + `
local ends = ARGV[1]
for i = 2, #ARGV do
	local state = look(ARGV[i])[1]
	if state == 'revoked' or state == 'expired' and (ends == 'never' or tonumber(string.match(get(ARGV[i]), '^%d+')) < tonumber(ends)) then
		if ends == 'never' then
			redis.call('ZREM', KEYS[2], ARGV[i])
		elseif type(redis.pcall('ZADD', KEYS[2], 'XX', 'GT', ends, ARGV[i])) == 'table' then
			redis.call('ZADD', KEYS[2], 'XX', ends, ARGV[i])
		end
		set(ARGV[i], 'revoked:')
	end
end
return {}`)

func (b baseStore) RetireCodes(ctx context.Context, space string, numbers []int64, endsMs int64) error {
	args := []string{endText(endsMs)}
	for _, number := range numbers {
		args = append(args, strconv.FormatInt(number, 10))
	}
	_, err := b.store.writeOn(ctx, retireCodesScript, vaultKeys(space), args...)
	return err
}

// readEntriesScript answers with seven texts for each of its keys that exists. Redis before 7 has
// no PEXPIRETIME, and there the expiry can be a few milliseconds late.
var readEntriesScript = newLua(`
local function expiry(key)
	local ms = redis.pcall('PEXPIRETIME', key)
	if type(ms) ~= 'number' then
		ms = redis.call('PTTL', key)
		if ms >= 0 then ms = ms + nowMs() end
	end
	return ms == -1 and 'never' or string.format('%.0f', ms)
end
local reply = {}
for _, key in ipairs(KEYS) do
	refusal = checkFormat(key)
	if refusal then return refusal end
	local function field(name) return redis.call('HGET', key, name) end
	local token, result = field('token'), field('result')
	if token then
		local texts = {field('holdEnds') or '', expiry(key), key, token, field('fingerprint') or '', result and 'finished' or '', result or ''}
		for _, text in ipairs(texts) do reply[#reply + 1] = text end
	end
end
return reply`)

// EachKey scans every key of the database.
func (b baseStore) EachKey(ctx context.Context, visit func(base.Key) error) error {
	return b.store.scanKeys(ctx, ledgerPrefix, func(hashes []string) error {
		for page := range slices.Chunk(hashes, keyPageLen) {
			reply, err := b.store.runOn(ctx, readEntriesScript, page)
			if err != nil {
				return err
			}
			for fields := range slices.Chunk(reply, 7) {
				key := base.Key{Token: fields[3], Fingerprint: fields[4], Finished: fields[5] != "", Result: []byte(fields[6])}
				key.Scope, key.Name, _ = strings.Cut(strings.TrimPrefix(fields[2], ledgerPrefix), "/")
				if err := b.parseNumbers(fields[2], []string{fields[0], withoutNever(fields[1])}, &key.HoldEndsMs, &key.ExpiresMs); err != nil {
					return err
				}
				if err := visit(key); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// loadEntriesScript takes six texts for each of its keys but the first, which only stands in as
// the script's hash, since there may be no others.
var loadEntriesScript = newLua(`
for i = 2, #KEYS do
	refusal = checkFormat(KEYS[i])
	if refusal then return refusal end
end
for i = 2, #KEYS do
	local token, fingerprint, holdEnds, expires, finished, result = unpack(ARGV, 6 * i - 11, 6 * i - 6)
	redis.call('DEL', KEYS[i])
	redis.call('HSET', KEYS[i], '` + formatField + `', format, 'token', token, 'fingerprint', fingerprint, 'holdEnds', holdEnds)
	if finished == 'true' then redis.call('HSET', KEYS[i], 'result', result) end
	if expires ~= 'never' then redis.call('PEXPIREAT', KEYS[i], expires) end
end
return {}`)

func (b baseStore) LoadKeys(ctx context.Context, keys []base.Key) error {
	return base.Load(keys, func(keys []base.Key) error {
		hashes, args := []string{stateHash}, []string(nil)
		for _, key := range keys {
			hashes = append(hashes, entryKeys(once.Key{Scope: key.Scope, Name: key.Name})...)
			args = append(args, key.Token, key.Fingerprint, strconv.FormatInt(key.HoldEndsMs, 10), endText(key.ExpiresMs),
				strconv.FormatBool(key.Finished), string(key.Result))
		}
		_, err := b.store.writeOn(ctx, loadEntriesScript, hashes, args...)
		return err
	})
}
