package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
)

// workersHash has the fields parent, identity, next and touched, and record:<key> and version:<key>
// for each worker. A key is <parent>-<worker>, so that a write meant for a cluster that was flushed
// cannot land on the same worker of its successor.
const workersHash = "firn:workers"

var nowScript = newScript(workersHash, `
local now = nowMs()
set('touched', now)
return {now}`)

// Now implements [coordinator.Store].
func (s *Store) Now(ctx context.Context) (int64, error) {
	reply, err := s.write(ctx, nowScript)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(reply[0], 10, 64)
}

var parentScript = newScript(workersHash, `
if not get('parent') then set('parent', ARGV[1], 'next', '0') end
return {get('parent')}`)

var identityScript = newScript(workersHash, `
if get('parent') ~= ARGV[1] then return redis.error_reply('ERR firn:workers was deleted while the cluster was founded') end
if not get('identity') then set('identity', ARGV[2]) end
return {}`)

// Init implements [coordinator.Store].
func (s *Store) Init(ctx context.Context, identity func(parent int64) []byte) error {
	// A parent is random, since nothing that could count creations outlives a flush.
	proposed := strconv.FormatInt(1+rand.Int64N(1<<53-1), 10)
	reply, err := s.write(ctx, parentScript, proposed)
	if err != nil {
		return err
	}
	parent, err := strconv.ParseInt(reply[0], 10, 64)
	if err != nil {
		return s.damagedWorkers(err)
	}
	if data := identity(parent); data != nil {
		_, err = s.write(ctx, identityScript, reply[0], string(data))
	}
	if reply[0] == proposed {
		return base.AfterWrite(err)
	}
	return err
}

// readScript answers as HGETALL does, with the named fields that exist.
var readScript = newScript(workersHash, `
local found = {}
for _, field in ipairs(ARGV) do
	local value = get(field)
	if value then
		found[#found + 1] = field
		found[#found + 1] = value
	end
end
return found`)

// Read implements [coordinator.Store].
func (s *Store) Read(ctx context.Context, keys []string) (coordinator.Snapshot, error) {
	fields := []string{"identity", "parent", "next"}
	for _, key := range keys {
		fields = append(fields, "version:"+key, "record:"+key)
	}
	return s.snapshot(ctx, readScript, fields...)
}

var listScript = newScript(workersHash, `return redis.call('HGETALL', hash)`)

// List implements [coordinator.Store]. It takes no notice of the label.
func (s *Store) List(ctx context.Context, _ string) (coordinator.Snapshot, error) {
	snapshot, err := s.snapshot(ctx, listScript)
	slices.SortFunc(snapshot.Entries, func(a, b coordinator.Entry) int { return cmp.Compare(a.Worker, b.Worker) })
	return snapshot, err
}

func (s *Store) snapshot(ctx context.Context, script script, args ...string) (coordinator.Snapshot, error) {
	reply, err := s.run(ctx, script, args...)
	if err != nil {
		return coordinator.Snapshot{}, err
	}
	fields := make(map[string][]byte, len(reply)/2)
	var keys []string
	for pair := range slices.Chunk(reply, 2) {
		fields[pair[0]] = []byte(pair[1])
		if key, ok := strings.CutPrefix(pair[0], "version:"); ok {
			keys = append(keys, key)
		}
	}
	number := func(text string) int64 {
		n, failure := strconv.ParseInt(text, 10, 64)
		err = cmp.Or(err, failure)
		return n
	}
	snapshot := coordinator.Snapshot{Identity: fields["identity"]}
	parent, ok := fields["parent"]
	if !ok {
		return snapshot, nil
	}
	snapshot.Parent, snapshot.NextWorker = number(string(parent)), number(string(fields["next"]))
	for _, key := range keys {
		if worker, ours := strings.CutPrefix(key, string(parent)+"-"); ours {
			snapshot.Entries = append(snapshot.Entries, coordinator.Entry{
				Key: key, Worker: number(worker), Version: number(string(fields["version:"+key])), Data: fields["record:"+key],
			})
		}
	}
	if err != nil {
		return coordinator.Snapshot{}, s.damagedWorkers(err)
	}
	return snapshot, nil
}

func (s *Store) damagedWorkers(cause error) error {
	return fmt.Errorf("%w: %s: key %s is damaged: %w", coordinator.ErrIncompatible, s.address, workersHash, cause)
}

var createScript = newScript(workersHash, `
local parent, worker = get('parent'), get('next')
if not parent or not worker then return redis.error_reply('ERR firn:workers holds no cluster') end
while tonumber(worker) < tonumber(ARGV[2]) do
	local key = parent .. '-' .. worker
	redis.call('HINCRBY', hash, 'next', 1)
	if not get('version:' .. key) then
		set('version:' .. key, '0', 'record:' .. key, ARGV[1])
		return {key, worker}
	end
	worker = get('next')
end
return {}`)

// Create implements [coordinator.Store]. It takes no notice of the label.
func (s *Store) Create(ctx context.Context, _ string, data []byte, limit int64) (coordinator.Entry, error) {
	reply, err := s.write(ctx, createScript, string(data), strconv.FormatInt(limit, 10))
	if err != nil {
		return coordinator.Entry{}, err
	}
	if len(reply) == 0 {
		return coordinator.Entry{}, coordinator.ErrPoolFull
	}
	worker, err := strconv.ParseInt(reply[1], 10, 64)
	return coordinator.Entry{Key: reply[0], Worker: worker, Data: data}, err
}

// swapScript takes a key, a version and data for each entry. Redis undoes nothing when a script
// ends early, so every check comes before the first write.
var swapScript = newScript(workersHash, `
local seen = {}
for i = 1, #ARGV, 3 do
	if seen[ARGV[i]] or get('version:' .. ARGV[i]) ~= ARGV[i + 1] then return {} end
	seen[ARGV[i]] = true
end
for i = 1, #ARGV, 3 do
	redis.call('HINCRBY', hash, 'version:' .. ARGV[i], 1)
	set('record:' .. ARGV[i], ARGV[i + 2])
end
return {nowMs()}`)

// Swap implements [coordinator.Store].
func (s *Store) Swap(ctx context.Context, entries []coordinator.Entry) (int64, error) {
	if len(entries) == 0 {
		return s.Now(ctx)
	}
	var args []string
	for _, entry := range entries {
		args = append(args, entry.Key, strconv.FormatInt(entry.Version, 10), string(entry.Data))
	}
	reply, err := s.write(ctx, swapScript, args...)
	if err != nil {
		return 0, err
	}
	if len(reply) == 0 {
		return 0, coordinator.ErrConflict
	}
	return strconv.ParseInt(reply[0], 10, 64)
}
