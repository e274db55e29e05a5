package redisstore

import (
	"context"
	"strconv"
	"time"
)

// dropValuesScript takes afterMs, keep and limit. It answers with untilMs, and how many codes it found.
var dropValuesScript = newLua(`
local function text(ms) return string.format('%.0f', ms) end
local from, due = '(' .. ARGV[1], trustedMs() - ARGV[2]
local found = redis.call('ZRANGEBYSCORE', KEYS[2], from, text(due), 'WITHSCORES', 'LIMIT', 0, ARGV[3])
if #found == 0 then return {text(math.min(ARGV[1], due)), '0'} end
local last = text(found[#found])
for _, number in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], from, last)) do
	local ends = string.match(get(number) or '', '^(%d+):.')
	if ends and tonumber(ends) <= due then set(number, ends .. ':') end
end
return {last, text(#found / 2)}`)

func (b baseStore) DropValues(ctx context.Context, space string, afterMs int64, keep time.Duration, limit int) (untilMs int64, more bool, err error) {
	reply, err := b.store.writeOn(ctx, dropValuesScript, vaultKeys(space), strconv.FormatInt(afterMs, 10), milliseconds(keep), strconv.Itoa(limit))
	if err != nil {
		return 0, false, err
	}
	var count int64
	err = b.parseNumbers(vaultKeys(space)[1], reply, &untilMs, &count)
	return untilMs, count == int64(limit), err
}
