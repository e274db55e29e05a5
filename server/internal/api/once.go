package api

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	oncePrefix = "/once/"
	// ownScopePrefix starts the scopes that firn keeps for itself, which /once cannot reach.
	ownScopePrefix = "firn."
	defaultHold    = 30 * time.Second
)

var (
	errNoLedger = remedy.Attach(reply.Errorf(errcode.NotSupported, "this node has no database for idempotency keys; start it with one"), remedy.GiveDatabase)
	errNotText  = reply.Errorf(errcode.NotText, "what is stored is not UTF-8, which JSON cannot carry; read it with the Go package that wrote it")
)

// Keys serves /once and the Idempotency-Key header.
type Keys struct {
	// Keeper is nil on a node without a ledger.
	Keeper *once.Keeper
	// Replays counts the answers repeated for an Idempotency-Key.
	Replays atomic.Int64

	memory *admit.Pool // for recorded answers in flight
	waits  storeWaits
}

func (s *Keys) routes() []route.Route {
	methods := []string{fasthttp.MethodPost, fasthttp.MethodPut, fasthttp.MethodDelete}
	access := route.Access{AnyOf: auth.Once, Name: route.FirstAsName(oncePrefix)}
	return []route.Route{
		{Pattern: oncePrefix + "{scope}", Match: isOneSegment, Methods: methods, Access: access, Handle: s.serveOnce},
		{Pattern: oncePrefix + "{scope}/{key}", Methods: methods, Access: access, Handle: s.serveOnce},
	}
}

type claimReport struct {
	State  string  `json:"state"`
	Token  string  `json:"token,omitempty"`
	HoldMs int64   `json:"holdMs,omitempty"`
	Result *string `json:"result,omitempty"`
}

func (s *Keys) serveOnce(ctx *fasthttp.RequestCtx) error {
	if s.Keeper == nil {
		return errNoLedger
	}
	key, err := onceKey(ctx)
	if err != nil {
		return err
	}
	return s.waits.withSlot(ctx, func(wait context.Context) error {
		if ctx.IsPost() {
			return s.claim(wait, ctx, key)
		}
		return s.endClaim(wait, ctx, key)
	})
}

// onceKey is the one place that turns a request to /once into a key of the ledger.
func onceKey(ctx *fasthttp.RequestCtx) (once.Key, error) {
	scope, name, err := route.FirstAndRest(ctx, oncePrefix)
	if strings.HasPrefix(scope, ownScopePrefix) {
		return once.Key{}, reply.BadRequest("scope %.40q: those that start with %q are firn's own; choose another", scope, ownScopePrefix)
	}
	if name == "" && err == nil { // proxies rewrite paths, and leave the query alone
		var inQuery []byte
		inQuery, _, err = route.Param(ctx, "key")
		name = string(inQuery)
	}
	return once.Key{Scope: scope, Name: name}, err
}

func (s *Keys) claim(wait context.Context, ctx *fasthttp.RequestCtx, key once.Key) error {
	hold, err := route.Duration(ctx, "hold", defaultHold)
	if err != nil {
		return err
	}
	token, given, err := route.Param(ctx, "claimToken")
	if err != nil {
		return err
	} else if !given {
		token = []byte(rand.Text())
	}
	outcome, err := s.Keeper.ClaimWithToken(wait, key, string(token), "", hold)
	switch {
	case err != nil:
		return err
	case outcome.State == once.Claimed:
		ctx.SetStatusCode(fasthttp.StatusCreated)
		report := claimReport{State: "claimed", Token: outcome.Token}
		if given { // the hold may have begun with an earlier request
			report.HoldMs = max(min(outcome.HoldLeft, hold).Milliseconds(), 1)
		}
		return reply.JSON(ctx, report)
	case outcome.State == once.Held:
		const message = "another caller holds the key; ask again for its result, or to take over when the hold lapses"
		return &reply.Error{Code: errcode.KeyHeld, Message: message, RetryAfter: max(outcome.HoldLeft, time.Second)}
	case !utf8.Valid(outcome.Result):
		return errNotText
	}
	return reply.JSON(ctx, claimReport{State: "done", Result: new(string(outcome.Result))})
}

// endClaim finishes the claim for PUT, and gives it up for DELETE.
func (s *Keys) endClaim(wait context.Context, ctx *fasthttp.RequestCtx, key once.Key) error {
	token, _, err := route.Param(ctx, "token")
	if err != nil {
		return err
	}
	ctx.SetStatusCode(fasthttp.StatusNoContent)
	if ctx.IsDelete() {
		return s.Keeper.Abandon(wait, key, string(token))
	}
	result, err := route.TextBody(ctx)
	if err != nil {
		return err
	}
	return s.Keeper.Finish(wait, key, string(token), result)
}
