package redisstore

import (
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// infoLua reads a field of INFO, or nothing if this user or this server lacks the command. Any other
// failure ends the script, so that it cannot pass for a new incarnation.
const infoLua = `
local function info(section, field)
	local reply = redis.pcall('INFO', section)
	if type(reply) == 'string' then return string.match(reply, '\n' .. field .. ':(%w+)') or '' end
	for _, denial in ipairs({"can't run this command", 'no permissions', 'Unknown', 'not allowed'}) do
		if string.find(reply.err, denial, 1, true) then return '' end
	end
	error(reply)
end
`

// guardLua takes what withGuard appended off KEYS and ARGV, and ends the script if
// that is a guard which does not hold. It defines trustedMs, the time by which to judge that something has ended.
const guardLua = `
local latestMs = 0
local function trustedMs()
	local now = tonumber(nowMs())
	return latestMs == 0 and now or math.min(now, latestMs)
end
if table.remove(ARGV) == 'guarded' then
	local pop = table.remove
	local function failed(why) return redis.error_reply('FIRNGUARD ' .. why) end
	latestMs = tonumber(pop(ARGV))
	if pop(ARGV) ~= info('server', 'run_id') then return failed('its incarnation has changed') end
	local value, ownVersion = pop(ARGV), pop(ARGV)
	if pop(ARGV) ~= '' then
		local key = pop(KEYS)
		local refusal = checkFormat(key)
		if refusal then return refusal end
		if redis.call('HGET', key, 'value') ~= value then return failed(key .. ' has changed') end
	end
	if pop(ARGV) ~= '' then
		local key = pop(KEYS)
		local refusal = checkFormat(key)
		if refusal then return refusal end
		local version = tonumber(redis.call('HGET', key, 'version'))
		if not version or version < tonumber(ownVersion) then return failed(key .. ' is missing or behind') end
	end
end
`

// write is run for a script that is subject to the context's guard.
func (s *Store) write(ctx context.Context, script script, args ...string) ([]string, error) {
	return s.writeOn(ctx, script.lua, []string{script.hash}, args...)
}

// writeOn is runOn for a script that is subject to the context's guard.
func (s *Store) writeOn(ctx context.Context, lua *redis.Script, keys []string, args ...string) ([]string, error) {
	keys, args = withGuard(ctx, keys, args)
	return s.eval(ctx, lua, keys, args)
}

// unguarded is the last argument of a script that has no guard.
const unguarded = "unguarded"

// withGuard appends what guardLua takes off.
func withGuard(ctx context.Context, keys, args []string) (_, _ []string) {
	guard, ok := base.GuardOf(ctx)
	if keys, args = slices.Clip(keys), slices.Clip(args); !ok {
		return keys, append(args, unguarded)
	}
	for _, key := range []string{guard.OwnKey, guard.Key} {
		if key != "" {
			keys = append(keys, itemPrefix+key)
		}
	}
	return keys, append(args, guard.OwnKey, guard.Key, strconv.FormatInt(guard.OwnVersion, 10),
		string(guard.Value), guard.Incarnation, strconv.FormatInt(guard.LatestMs, 10), "guarded")
}
