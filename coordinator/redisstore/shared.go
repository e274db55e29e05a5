package redisstore

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/coordinator/internal/group"
)

const (
	// lanes lets one script run while the answer to another is on its way.
	lanes = 2
	// maxSharedCalls keeps a script short, as Redis does nothing else meanwhile.
	maxSharedCalls = 100
)

// sharedScript carries out several calls in one run, which share its guard and its flush to disk.
type sharedScript struct {
	lua    *redis.Script
	access access
}

// access says whether a script is subject to the context's guard.
type access bool

const (
	reads  access = false
	writes access = true
)

// newShared takes the body of a script for one call. ARGV has, for each call, how many keys and
// arguments it has, and then the arguments. If every call raises an error, as on a replica, so does
// the script: that is how the client library learns to drop the connection.
func newShared(access access, body string) *sharedScript {
	return &sharedScript{access: access, lua: redis.NewScript(helpersLua + `
local function call(KEYS, ARGV)
	hash = KEYS[1]` + checkHashLua + body + `
end
local replies, raised, key, arg = {}, 0, 1, 1
while arg <= #ARGV do
	local keyCount, argCount = tonumber(ARGV[arg]), tonumber(ARGV[arg + 1])
	local keys, args = {}, {}
	for i = 1, keyCount do keys[i] = KEYS[key + i - 1] end
	for i = 1, argCount do args[i] = ARGV[arg + 1 + i] end
	key, arg = key + keyCount, arg + 2 + argCount
	local ok, reply = pcall(call, keys, args)
	if not ok then raised, reply = raised + 1, {err = type(reply) == 'table' and reply.err or tostring(reply)} end
	replies[#replies + 1] = reply
end
return raised == #replies and replies[1] or replies`)}
}

type sharedCall struct {
	keys, args []string
	// The results.
	reply []string
	err   error
}

// share is [Store.runOn] or [Store.writeOn] for a frequent call.
func (s *Store) share(ctx context.Context, script *sharedScript, keys []string, args ...string) ([]string, error) {
	queue, found := s.queues.Load(script)
	if !found {
		queue, _ = s.queues.LoadOrStore(script, &group.Queue[sharedCall]{
			Lanes: lanes, MaxCalls: maxSharedCalls,
			Trip: func(ctx context.Context, calls []*sharedCall, _ bool) error { return s.runShared(ctx, script, calls) },
		})
	}
	call, err := queue.(*group.Queue[sharedCall]).Do(ctx, sharedCall{keys: keys, args: args})
	if err != nil {
		return nil, s.explain(err)
	} else if call.err != nil {
		return nil, s.explain(call.err)
	}
	return call.reply, nil
}

func (s *Store) runShared(ctx context.Context, script *sharedScript, calls []*sharedCall) error {
	var keys, args []string
	for _, c := range calls {
		keys = append(keys, c.keys...)
		args = append(append(args, strconv.Itoa(len(c.keys)), strconv.Itoa(len(c.args))), c.args...)
	}
	if script.access == writes {
		keys, args = withGuard(ctx, keys, args)
	} else {
		args = append(args, unguarded)
	}
	replies, err := await(ctx, func() ([]any, error) { return script.lua.Run(ctx, s.client, keys, args).Slice() })
	if err != nil {
		return err
	} else if len(replies) != len(calls) {
		return fmt.Errorf("a script answered %d of %d calls", len(replies), len(calls))
	}
	for i, reply := range replies {
		failure, _ := reply.(error)
		calls[i].reply, calls[i].err = redis.NewCmdResult(reply, failure).StringSlice()
	}
	return nil
}
