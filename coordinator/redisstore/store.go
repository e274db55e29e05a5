package redisstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	// answerTimeout is how long Redis may leave a dial or a request unanswered, and how long a
	// request waits for a connection.
	answerTimeout  = 3 * time.Second
	maxConnections = 16
)

// Store is a [coordinator.Store], a [segment.Source], a shortcode.Catalog, a shortcode.Vault and a
// once.Ledger on one Redis primary.
type Store struct {
	client    *redis.Client
	sentinels *sentinels // nil if the URL names the server
	address   string
	pageEnd   atomic.Pointer[pageEnd]
	queues    *sync.Map // a *group.Queue[sharedCall] for each *sharedScript
}

var (
	_ coordinator.Store = (*Store)(nil)
	_ segment.Source    = (*Store)(nil)

	silenceLibrary = sync.OnceFunc(logging.Disable)
)

// Open takes redis://[user:password@]host[:port][/database], or, for the primary that Sentinels name,
// redis+sentinel://[user:password@]host[:port],.../name[/database]. The Sentinels' own credentials
// are the parameters sentinel_username and sentinel_password. For TLS, write rediss in place of redis.
//
// It does not wait for the server. It silences go-redis's logger, which the whole process shares.
func Open(url string) (*Store, error) { return OpenTLS(url, nil) }

// OpenTLS is [Open], but unless config is nil, it secures every connection whatever the URL's scheme.
// With no ServerName, a server's certificate must name the host that is dialled.
func OpenTLS(url string, config *tls.Config) (*Store, error) {
	target, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	silenceLibrary()
	if config == nil && target.useTLS {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	s, dialer := &Store{address: target.address, queues: new(sync.Map)}, dialer{config.Clone()}
	dial := dialer.dial
	if len(target.sentinels) > 0 {
		s.sentinels = newSentinels(target, dialer)
		dial = s.sentinels.dial
	}
	s.client = redis.NewClient(configure(&target.server, dial, maxConnections, answerTimeout))
	return s, nil
}

// Close ends the connections and the calls in progress.
func (s *Store) Close() error {
	if s.sentinels != nil {
		defer s.sentinels.close()
	}
	if err := s.client.Close(); !errors.Is(err, redis.ErrClosed) {
		return err
	}
	return nil
}

// Address implements [coordinator.Store].
func (s *Store) Address() string { return s.address }

// script runs on one hash, and answers with a list of strings: Lua's numbers are exact only to 2^53.
type script struct {
	hash string
	lua  *redis.Script
}

// formatField starts with a dot, as no tag or pin can.
const formatField = ".format"

// helpersLua checks the guard if there is one, and gives every script its helpers.
const helpersLua = `
local hash, format = KEYS[1], '1'
local function get(field) return redis.call('HGET', hash, field) end
local function set(...) redis.call('HSET', hash, '` + formatField + `', format, ...) end
local startMs
local function nowMs()
	if not startMs then
		local time = redis.call('TIME')
		startMs = time[1] .. string.format('%03d', math.floor(time[2] / 1000))
	end
	return startMs
end
local function after(ms) return string.format('%.0f', nowMs() + ms) end
local function checkFormat(key)
	local kind = redis.call('TYPE', key).ok
	if kind == 'none' then return end
	local found = kind == 'hash' and redis.call('HGET', key, '` + formatField + `') or 'none'
	if found ~= format then
		return redis.error_reply(string.format('FIRNFORMAT key %s has format %.20s and this firn knows %s', key, found, format))
	end
end
` + infoLua + guardLua

// checkHashLua refuses a hash of another format.
const checkHashLua = `
local refusal = checkFormat(hash)
if refusal then return refusal end
`

func newLua(body string) *redis.Script { return redis.NewScript(helpersLua + checkHashLua + body) }

func newScript(hash, body string) script { return script{hash, newLua(body)} }

// run is for a script that only reads, and so ignores any guard.
func (s *Store) run(ctx context.Context, script script, args ...string) ([]string, error) {
	return s.runOn(ctx, script.lua, []string{script.hash}, args...)
}

// runOn is run for a script whose keys vary. The first is its hash.
func (s *Store) runOn(ctx context.Context, lua *redis.Script, keys []string, args ...string) ([]string, error) {
	return s.eval(ctx, lua, keys, append(slices.Clip(args), unguarded))
}

func (s *Store) eval(ctx context.Context, lua *redis.Script, keys, args []string) ([]string, error) {
	return request(ctx, s, func() ([]string, error) { return lua.Run(ctx, s.client, keys, args).StringSlice() })
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// request is await, with the store's address in its error.
func request[T any](ctx context.Context, s *Store, call func() (T, error)) (T, error) {
	value, err := await(ctx, call)
	if err != nil {
		return value, s.explain(err)
	}
	return value, nil
}

// await makes one call of the library, which heeds a context's deadline but not its cancellation.
// A call that outlives ctx is abandoned and may still land.
func await[T any](ctx context.Context, call func() (T, error)) (none T, _ error) {
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return value, nil
		}
		// The socket's deadline can pass a moment before the context notices its own.
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
			err = context.DeadlineExceeded
		}
		return none, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *Store) explain(err error) error {
	if detail, ok := strings.CutPrefix(err.Error(), "FIRNFORMAT "); ok {
		return fmt.Errorf("%w: %s: %s; upgrade firn or use another database", coordinator.ErrIncompatible, s.address, detail)
	}
	if detail, ok := strings.CutPrefix(err.Error(), "FIRNGUARD "); ok {
		return fmt.Errorf("%s: %w: %s", s.address, base.ErrGuard, detail)
	}
	if safe := withoutArguments(err); safe != err.Error() {
		return fmt.Errorf("%s: %s", s.address, safe)
	}
	return fmt.Errorf("%s: %w", s.address, err)
}

// withoutArguments drops what Redis quotes of a command that it does not know, as AUTH may be one.
func withoutArguments(err error) string {
	safe, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return safe
}
