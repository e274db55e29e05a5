package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// maxClaimAnswerBytes holds a ledger's largest result, with every byte escaped.
const maxClaimAnswerBytes = 7 * 64 << 10

// OnceConfig sets up a Once.
type OnceConfig struct {
	// Config's PrefetchMaxAge does not apply.
	Config
	// Scope keeps these keys apart from those of other uses. Required.
	Scope string
}

// Once records which operations of one scope are under way and which are done. A key is 1 to 255
// bytes of any kind, and a result up to 4,096 bytes of UTF-8. It is safe for concurrent use.
type Once struct {
	client *Client
	path   string
}

// Claim is the answer to a claim: the key is done already, or is now the caller's.
type Claim struct {
	Done   bool
	Result string // if Done
	// Token, unless Done, finishes the claim or gives it up.
	Token string
	// HeldUntil, unless Done, is the earliest that the hold can lapse, by this process's clock.
	HeldUntil time.Time
}

const noScope = "no Scope: name what the keys are for"

// Once returns the idempotency keys of a scope. The result shares the client's connections and its
// knowledge of which nodes are down, and is closed with it.
func (c *Client) Once(scope string) *Once {
	return newOnce(c.derive(required(scope, noScope)), scope)
}

// NewOnce returns a Once with a client of its own, to be closed at the end. It sends nothing
// before the first call.
func NewOnce(config OnceConfig) (*Once, error) {
	if err := required(config.Scope, noScope); err != nil {
		return nil, err
	}
	client, err := New(config.Config)
	if err != nil {
		return nil, err
	}
	return newOnce(client, config.Scope), nil
}

func newOnce(client *Client, scope string) *Once {
	return &Once{client: client, path: "/once/" + pathSegment(scope)}
}

// Claim takes a key for the hold, of 1 ms to 1 h, unless it is done. While it is held, the error
// matches [ErrKeyHeld].
//
// The claim carries a token of its own, so it can be sent again to another node. If it fails all the
// same, the error may wrap [ErrUnknownOutcome]: the key may be held, by no one, until the hold lapses.
func (o *Once) Claim(ctx context.Context, key string, hold time.Duration) (claim Claim, err error) {
	err = o.client.do(ctx, request{
		method: http.MethodPost, target: o.target(key, url.Values{"hold": {hold.String()}, "claimToken": {rand.Text()}}),
		repeatable: true, leavesTrace: true,
		statuses: []int{http.StatusCreated, http.StatusOK}, maxBytes: maxClaimAnswerBytes,
		decode: func(a answer) error {
			read := struct {
				State, Token, Result string
				HoldMs               int64 // less than the hold if an earlier attempt made the claim
			}{HoldMs: hold.Milliseconds()}
			switch err := json.Unmarshal(a.body, &read); {
			case err == nil && a.status == http.StatusOK && read.State == "done":
				claim = Claim{Done: true, Result: read.Result}
			case err == nil && a.status == http.StatusCreated && read.State == "claimed" && read.Token != "":
				claim = Claim{Token: read.Token, HeldUntil: a.sentAt.Add(time.Duration(read.HoldMs-1) * time.Millisecond)} // stores round down
			default:
				return errors.New("it is neither a claim nor a result")
			}
			return nil
		},
	})
	return claim, err
}

// Finish records the result of a claim, also past its hold unless the key was claimed again; the
// error then matches [ErrStaleToken]. It may be repeated, and keeps the first result.
func (o *Once) Finish(ctx context.Context, key, token, result string) error {
	return o.client.do(ctx, change(http.MethodPut, o.target(key, url.Values{"token": {token}}), result))
}

// GiveUp frees a claimed key at once. If the key is finished, or not held with the token, it changes
// nothing and succeeds, so it may be repeated.
func (o *Once) GiveUp(ctx context.Context, key, token string) error {
	err := o.client.do(ctx, change(http.MethodDelete, o.target(key, url.Values{"token": {token}}), ""))
	if errors.Is(err, ErrStaleToken) {
		return nil
	}
	return err
}

// Do runs work unless the key is done, and returns the result of the run that finished it. It does
// not wait for a key that is held, and fails as [Once.Claim] does.
//
// The context of work ends with the hold. If work fails, Do frees the key for another run, so a
// failure must leave no effect. If work succeeds and its result cannot be recorded, Do returns the
// result and an error that wraps [ErrNotRecorded].
//
// Work can run twice if it outlasts the hold, or if the process dies before the result is recorded.
func (o *Once) Do(ctx context.Context, key string, hold time.Duration, work func(context.Context) (string, error)) (result string, err error) {
	claim, err := o.Claim(ctx, key, hold)
	if err != nil || claim.Done {
		return claim.Result, err
	}
	held, cancel := context.WithDeadline(ctx, claim.HeldUntil)
	defer cancel()
	if err = held.Err(); err == nil {
		result, err = work(held)
	} else if ctx.Err() == nil {
		err = fmt.Errorf("the hold of %s lapsed before the work could start; choose a longer one", hold)
	}
	// The ledger has to learn what happened even if the caller has left. The config bounds these calls.
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		_ = o.GiveUp(ctx, key, claim.Token) // if this fails too, the hold lapses
		return "", err
	}
	if err := o.Finish(ctx, key, claim.Token, result); err != nil {
		return result, fmt.Errorf("%w: %w", ErrNotRecorded, err)
	}
	return result, nil
}

// Close does as [Client.Close] for a Once from [NewOnce], and nothing for one from a Client.
func (o *Once) Close() error { return o.client.Close() }

// target puts a key in the query, where no proxy rewrites it. Only a key that needs no escaping goes
// in the path, which is all that nodes of the first release read.
func (o *Once) target(key string, query url.Values) string {
	if pathSegment(key) == key {
		return o.path + "/" + key + "?" + query.Encode()
	}
	query.Set("key", key)
	return o.path + "?" + query.Encode()
}
