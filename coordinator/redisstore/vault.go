package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/shortcode"
)

var _ shortcode.Vault = (*Store)(nil)

// vaultKeys names a space's hash, and the sorted set of its codes that end, scored by when. The
// hash's format covers both.
func vaultKeys(space string) []string { return []string{"firn:codes:" + space, "firn:ends:" + space} }

// vaultPrelude reads and writes a code's field, which is named by its number and holds "revoked:",
// "never:<value>" or "<expiry in Unix ms>:<value>". Numbers stay text throughout.
const vaultPrelude = `
local function endOf(ttl) return ttl == 'never' and ttl or after(ttl) end
local function put(number, ends, value)
	if ends == 'never' then redis.call('ZREM', KEYS[2], number) else redis.call('ZADD', KEYS[2], ends, number) end
	set(number, ends .. ':' .. value)
end
local function look(number)
	local stored = get(number)
	if not stored then return {'unknown'} end
	local ends, value = string.match(stored, '^(%w+):(.*)$')
	if ends == 'revoked' then return {'revoked'} end
	if ends ~= 'never' and not tonumber(ends or '') then return {'damaged'} end
	if ends ~= 'never' and tonumber(ends) <= tonumber(nowMs()) then return {'expired'} end
	return {'live', value}
end
`

func ttlArgument(ttl time.Duration) string {
	if ttl == 0 {
		return "never"
	}
	return milliseconds(ttl)
}

var putCodesScript = newShared(writes, vaultPrelude+`
for i = 3, #ARGV do
	if get(ARGV[i]) then return {} end
end
local ends = endOf(ARGV[1])
for i = 3, #ARGV do put(ARGV[i], ends, ARGV[2]) end
return {'stored'}`)

// PutCodes implements [shortcode.Vault].
func (s *Store) PutCodes(ctx context.Context, space string, numbers []int64, value []byte, ttl time.Duration) error {
	args := []string{ttlArgument(ttl), string(value)}
	for _, number := range numbers {
		args = append(args, strconv.FormatInt(number, 10))
	}
	reply, err := s.share(ctx, putCodesScript, vaultKeys(space), args...)
	if err == nil && len(reply) == 0 {
		return remedy.Attach(fmt.Errorf("%s: a new code of space %s is stored already, so its counter went back; advance the tag %s%[2]s",
			s.address, space, shortcode.CounterPrefix), remedy.AdvanceTag, shortcode.CounterPrefix+space)
	}
	return err
}

var reuseCodesScript = newLua(vaultPrelude + `
local numbers = redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', string.format('%.0f', trustedMs() - ARGV[4]), 'LIMIT', 0, ARGV[3])
if #numbers < tonumber(ARGV[3]) then return {} end
local ends = endOf(ARGV[1])
for _, number in ipairs(numbers) do put(number, ends, ARGV[2]) end
return numbers`)

// ReuseCodes implements [shortcode.Vault].
func (s *Store) ReuseCodes(ctx context.Context, space string, count int, cooldown time.Duration, value []byte, ttl time.Duration) ([]int64, error) {
	reply, err := s.writeOn(ctx, reuseCodesScript, vaultKeys(space), ttlArgument(ttl), string(value), strconv.Itoa(count), milliseconds(cooldown))
	if err != nil {
		return nil, err
	}
	if len(reply) < count {
		return nil, shortcode.ErrExhausted
	}
	return s.parseCodeNumbers(space, reply)
}

func (s *Store) parseCodeNumbers(space string, reply []string) (numbers []int64, err error) {
	numbers = make([]int64, len(reply))
	for i, text := range reply {
		if numbers[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, s.damagedCodes(space)
		}
	}
	return numbers, nil
}

var codeValueScript = newShared(reads, vaultPrelude+`return look(ARGV[1])`)

// CodeValue implements [shortcode.Vault].
func (s *Store) CodeValue(ctx context.Context, space string, number int64) ([]byte, error) {
	reply, err := s.share(ctx, codeValueScript, vaultKeys(space), strconv.FormatInt(number, 10))
	if err != nil {
		return nil, err
	}
	switch reply[0] {
	case "live":
		return []byte(reply[1]), nil
	case "unknown":
		return nil, shortcode.ErrUnknownCode
	case "expired":
		return nil, shortcode.ErrExpired
	case "revoked":
		return nil, shortcode.ErrRevoked
	}
	return nil, s.damagedCodes(space)
}

var revokeCodeScript = newLua(vaultPrelude + `
local state = look(ARGV[1])[1]
if state == 'live' then redis.call('ZADD', KEYS[2], nowMs(), ARGV[1]) end
if state == 'live' or state == 'expired' then set(ARGV[1], 'revoked:') end
return {state}`)

// RevokeCode implements [shortcode.Vault].
func (s *Store) RevokeCode(ctx context.Context, space string, number int64) error {
	reply, err := s.writeOn(ctx, revokeCodeScript, vaultKeys(space), strconv.FormatInt(number, 10))
	switch {
	case err != nil:
		return err
	case reply[0] == "unknown":
		return shortcode.ErrUnknownCode
	case reply[0] == "damaged":
		return s.damagedCodes(space)
	}
	return nil
}

func (s *Store) damagedCodes(space string) error {
	return fmt.Errorf("%w: %s: an entry of %q is damaged; restore it from a backup", coordinator.ErrIncompatible, s.address, vaultKeys(space))
}
