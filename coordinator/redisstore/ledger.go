package redisstore

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/pkg/once"
)

const (
	ledgerPrefix  = "firn:once:"
	scanBatchKeys = 500
)

var _ once.Ledger = (*Store)(nil)

// scopePrefix ends in a character that no scope has, and holds none that is special in a pattern.
func scopePrefix(scope string) string { return ledgerPrefix + scope + "/" }

// entryKeys names an entry's hash. It has the fields token, fingerprint and holdEnds, and result
// once it is finished. It expires with its retention.
func entryKeys(key once.Key) []string { return []string{scopePrefix(key.Scope) + key.Name} }

// claimScript answers with the token, the fingerprint, the hold left in ms, and any result.
var claimScript = newShared(writes, `
local result = get('result')
if result then return {get('token'), get('fingerprint'), '0', result} end
local left = (get('holdEnds') or 0) - trustedMs()
if left > 0 then return {get('token'), get('fingerprint'), string.format('%.0f', left)} end
set('token', ARGV[1], 'fingerprint', ARGV[2], 'holdEnds', after(ARGV[3]))
redis.call('PEXPIRE', hash, ARGV[4])
return {ARGV[1], ARGV[2], ARGV[3]}`)

// Claim implements [once.Ledger].
func (s *Store) Claim(ctx context.Context, key once.Key, claim once.Claim) (once.Entry, error) {
	reply, err := s.share(ctx, claimScript, entryKeys(key),
		claim.Token, claim.Fingerprint, milliseconds(claim.Hold), milliseconds(claim.Hold+claim.Retention))
	if err != nil {
		return once.Entry{}, err
	}
	if len(reply) > 3 {
		return once.Entry{Token: reply[0], Fingerprint: reply[1], Finished: true, Result: []byte(reply[3])}, nil
	}
	leftMs, err := strconv.ParseInt(reply[2], 10, 64)
	return once.Entry{Token: reply[0], Fingerprint: reply[1], HoldLeft: time.Duration(leftMs) * time.Millisecond}, err
}

var finishScript = newShared(writes, `
if get('token') ~= ARGV[1] then return {} end
if not get('result') then
	set('result', ARGV[2])
	redis.call('PEXPIRE', hash, ARGV[3])
end
return {'finished'}`)

// Finish implements [once.Ledger].
func (s *Store) Finish(ctx context.Context, key once.Key, token string, result []byte, retention time.Duration) error {
	return s.runAsHolder(ctx, finishScript, key, token, string(result), milliseconds(retention))
}

var abandonScript = newShared(writes, `
if get('token') ~= ARGV[1] or get('result') then return {} end
redis.call('DEL', hash)
return {'abandoned'}`)

// Abandon implements [once.Ledger].
func (s *Store) Abandon(ctx context.Context, key once.Key, token string) error {
	return s.runAsHolder(ctx, abandonScript, key, token)
}

// runAsHolder runs a script that answers a stale token with nothing.
func (s *Store) runAsHolder(ctx context.Context, script *sharedScript, key once.Key, args ...string) error {
	reply, err := s.share(ctx, script, entryKeys(key), args...)
	if err == nil && len(reply) == 0 {
		return once.ErrStaleToken
	}
	return err
}

// finishedScript answers with those of its keys that are finished.
var finishedScript = newLua(`
local finished = {}
for _, key in ipairs(KEYS) do
	refusal = checkFormat(key)
	if refusal then return refusal end
	if redis.call('HEXISTS', key, 'result') == 1 then finished[#finished + 1] = key end
end
return finished`)

// IsFinished implements [once.Ledger].
func (s *Store) IsFinished(ctx context.Context, key once.Key) (bool, error) {
	reply, err := s.runOn(ctx, finishedScript, entryKeys(key))
	return len(reply) > 0, err
}

// EachFinished implements [once.Ledger]. It scans every key of the database, of any scope.
func (s *Store) EachFinished(ctx context.Context, scope string, visit func(name string) error) error {
	prefix := scopePrefix(scope)
	return s.scanKeys(ctx, prefix, func(keys []string) error {
		keys, err := s.runOn(ctx, finishedScript, keys)
		for i := 0; i < len(keys) && err == nil; i++ {
			err = visit(strings.TrimPrefix(keys[i], prefix))
		}
		return err
	})
}

// scanKeys calls visit with batches, none of them empty, of the Redis keys that have a prefix.
func (s *Store) scanKeys(ctx context.Context, prefix string, visit func(keys []string) error) error {
	for cursor := uint64(0); ; {
		scan, err := request(ctx, s, func() (*redis.ScanCmd, error) {
			scan := s.client.Scan(ctx, cursor, prefix+"*", scanBatchKeys)
			return scan, scan.Err()
		})
		if err != nil {
			return err
		}
		var keys []string
		if keys, cursor = scan.Val(); len(keys) > 0 {
			err = visit(keys)
		}
		if err != nil || cursor == 0 {
			return err
		}
	}
}

// Sweep implements [once.Ledger]. It has nothing to do, as Redis expires entries by itself.
func (s *Store) Sweep(ctx context.Context, _ int) (int, error) { return 0, ctx.Err() }
