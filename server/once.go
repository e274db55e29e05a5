package server

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/once"
)

const (
	oncePrefix = "/once/"
	// ownScopePrefix starts the scopes that firn keeps for itself, which /once cannot reach.
	ownScopePrefix = "firn."
	defaultHold    = 30 * time.Second
)

var errNoLedger = refusal(fasthttp.StatusNotImplemented, codeNotSupported, "this node has no database for idempotency keys; start it with --db")

type claimReport struct {
	State  string  `json:"state"`
	Token  string  `json:"token,omitempty"`
	Result *string `json:"result,omitempty"`
}

func (s *service) serveOnce(ctx *fasthttp.RequestCtx) error {
	if s.Once == nil {
		return errNoLedger
	}
	key, err := onceKey(ctx)
	if err != nil {
		return err
	}
	return s.awaitStore(ctx, func(wait context.Context) error {
		if ctx.IsPost() {
			return s.claim(wait, ctx, key)
		}
		return s.endClaim(wait, ctx, key)
	})
}

// onceKey is the one place that turns a request to /once into a key of the ledger.
func onceKey(ctx *fasthttp.RequestCtx) (once.Key, error) {
	scope, name, err := pathPair(ctx, oncePrefix)
	if strings.HasPrefix(scope, ownScopePrefix) {
		return once.Key{}, badRequest("scope %.40q: those that start with %q are firn's own; choose another", scope, ownScopePrefix)
	}
	return once.Key{Scope: scope, Name: name}, err
}

func (s *service) claim(wait context.Context, ctx *fasthttp.RequestCtx, key once.Key) error {
	hold, err := durationParam(ctx, "hold", defaultHold)
	if err != nil {
		return err
	}
	outcome, err := s.Once.Claim(wait, key, "", hold)
	switch {
	case err != nil:
		return err
	case outcome.State == once.Claimed:
		ctx.SetStatusCode(fasthttp.StatusCreated)
		return sendJSON(&ctx.Response, claimReport{State: "claimed", Token: outcome.Token})
	case outcome.State == once.Held:
		return conflict(codeKeyHeld, "another caller holds the key; ask again for its result, or to take over when the hold lapses", outcome.HoldLeft)
	case !utf8.Valid(outcome.Result):
		return errNotText
	}
	return sendLongJSON(&ctx.Response, claimReport{State: "done", Result: new(string(outcome.Result))})
}

// endClaim finishes the claim for PUT, and gives it up for DELETE.
func (s *service) endClaim(wait context.Context, ctx *fasthttp.RequestCtx, key once.Key) error {
	token, _, err := param(ctx, "token")
	if err != nil {
		return err
	}
	ctx.SetStatusCode(fasthttp.StatusNoContent)
	if ctx.IsDelete() {
		return s.Once.Abandon(wait, key, string(token))
	}
	result, err := textBody(ctx)
	if err != nil {
		return err
	}
	return s.Once.Finish(wait, key, string(token), result)
}

// explainOnce returns what a client may see of an error of package once, or nil for any other.
func explainOnce(err error) *httpError {
	switch {
	case errors.Is(err, once.ErrUnavailable) && errors.Is(err, errors.ErrUnsupported):
		return notSupported(err, once.ErrUnavailable)
	case errors.Is(err, once.ErrUnavailable):
		return storeUnavailable(err)
	case errors.Is(err, once.ErrInvalid):
		return badRequest("%v", err)
	case errors.Is(err, once.ErrStaleToken):
		return refusal(fasthttp.StatusConflict, codeStaleToken, "the key is not held with this token; claim it again to learn its state")
	}
	return nil
}
