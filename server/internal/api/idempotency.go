package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	headerReplayed       = "Idempotent-Replayed"
	idempotencyScope     = ownScopePrefix + "idempotency"

	// maxKeyedCount of the longest values, and the text around them, fit once.MaxResultBytes.
	maxKeyedCount = 1600
	// keyedHold outlasts every wait of a request that has claimed its key.
	keyedHold = 20 * time.Second
)

var (
	errInFlight  = &reply.Error{Code: errcode.RequestInFlight, Message: "a request with this Idempotency-Key is being answered; try again", RetryAfter: time.Second}
	errKeyReused = reply.Errorf(errcode.KeyReused,
		"this Idempotency-Key was used for a request with another method, path, parameter, format or body; repeat that one, or use a new key")

	// The draft asks for a string of RFC 8941, which is quoted and may be followed by parameters.
	// None is defined, so they are ignored. Many clients send the key bare.
	quotedKey = regexp.MustCompile(`^"((?:[ !#-\[\]-~]|\\["\\])+)"(?:; *[a-z*][ -~]*)?$`)
	bareKey   = regexp.MustCompile(`^[!#-~][ -~]*$`)
	unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// idempotent makes an issuing route give one answer per Idempotency-Key. Without that header it adds
// one look-up, and does not allocate.
func (s *Keys) idempotent(serve route.Handler) route.Handler {
	return func(ctx *fasthttp.RequestCtx) error {
		if len(ctx.Request.Header.PeekAll(headerIdempotencyKey)) == 0 || ctx.IsHead() {
			return serve(ctx)
		}
		return s.serveKeyed(ctx, serve)
	}
}

func (s *Keys) serveKeyed(ctx *fasthttp.RequestCtx, serve route.Handler) error {
	if s.Keeper == nil {
		return errNoLedger
	}
	key, err := idempotencyKey(ctx)
	if err != nil {
		return err
	}
	fingerprint, err := fingerprintOf(ctx)
	if err != nil {
		return err
	}
	memory, err := s.reserveAnswer(ctx)
	if err != nil {
		return err
	}
	defer memory.Release()
	// One slot covers the claim and the finish, so that a busy node never refuses the finish.
	return s.waits.withSlot(ctx, func(wait context.Context) error {
		outcome, err := s.Keeper.Claim(wait, key, fingerprint, keyedHold)
		switch {
		case err != nil:
			return err
		case outcome.Fingerprint != fingerprint:
			return errKeyReused
		case outcome.State == once.Held:
			return errInFlight
		case outcome.State == once.Claimed:
			if outcome.Result, err = s.record(wait, ctx, serve, key, outcome.Token); err != nil {
				return err
			}
		}
		if err := sendRecorded(&ctx.Response, outcome.Result, &memory); err != nil {
			return err
		}
		if outcome.State == once.Finished {
			ctx.Response.Header.Set(headerReplayed, "true")
			s.Replays.Add(1)
		}
		return nil
	})
}

// record serves a request whose key is claimed, and returns the answer once the ledger has it.
func (s *Keys) record(wait context.Context, ctx *fasthttp.RequestCtx, serve route.Handler, key once.Key, token string) ([]byte, error) {
	finished := false
	defer func() {
		// This is safe after a Finish of unknown outcome: whichever lands second has a stale token.
		// If it fails too, the hold lapses.
		if !finished {
			_ = s.Keeper.Abandon(wait, key, token)
		}
	}()
	if err := serve(ctx); err != nil {
		return nil, err
	}
	answer, err := takeAnswer(ctx)
	if err == nil {
		err = s.Keeper.Finish(wait, key, token, answer)
	}
	if errors.Is(err, once.ErrStaleToken) {
		return nil, errInFlight // a retry took over, and its answer is the one that counts
	}
	finished = err == nil
	return answer, err
}

// reserveAnswer refuses a count whose answer might not fit the ledger, or the node's memory.
func (s *Keys) reserveAnswer(ctx *fasthttp.RequestCtx) (admit.Slot, error) {
	count, err := route.Count(ctx)
	switch {
	case err != nil || count <= reply.InlineCount:
		return admit.Slot{}, err
	case count > maxKeyedCount:
		return admit.Slot{}, reply.BadRequest("count %d: with an Idempotency-Key, want %d at most, so that the answer can be recorded", count, maxKeyedCount)
	}
	slot, ok := s.memory.Take(2 * count * reply.MaxValueBytes) // the store's driver makes a copy
	if !ok {
		return slot, reply.ErrTooManyBatches
	}
	return slot, nil
}

// idempotencyKey is the one place that turns the header into a key of the ledger.
func idempotencyKey(ctx *fasthttp.RequestCtx) (once.Key, error) {
	headers := ctx.Request.Header.PeekAll(headerIdempotencyKey)
	if len(headers) > 1 {
		return once.Key{}, reply.BadRequest("Idempotency-Key is given twice; give it once")
	}
	var name string
	if quoted := quotedKey.FindSubmatch(headers[0]); quoted != nil {
		name = unescaper.Replace(string(quoted[1]))
	} else if bareKey.Match(headers[0]) {
		name = string(headers[0])
	}
	if name == "" || len(name) > once.MaxKeyBytes {
		return once.Key{}, reply.BadRequest("Idempotency-Key: want 1 to %d printable ASCII characters, bare or in quotes, such as a UUID", once.MaxKeyBytes)
	}
	key := once.Key{Scope: idempotencyScope, Name: name}
	if t := route.Token(ctx); t != nil {
		key.Scope += "." + t.Name // by name, so that a retry outlives a change of secret
	}
	return key, nil
}

// fingerprintOf sums up what a request asks for. Ledgers hold these, so a change to it would turn
// retries across an upgrade into errKeyReused.
func fingerprintOf(ctx *fasthttp.RequestCtx) (string, error) {
	asJSON, err := route.WantsJSON(ctx)
	if err != nil {
		return "", err
	}
	var parameters []string
	for name, value := range ctx.QueryArgs().All() {
		if string(name) != "format" {
			parameters = append(parameters, fmt.Sprintf("%x=%x", name, value))
		}
	}
	slices.Sort(parameters)
	// Hexadecimal keeps one part from running into the next.
	text := fmt.Appendf(nil, "%s %x %s %t ", ctx.Method(), route.Rest(ctx, ""), strings.Join(parameters, "&"), asJSON)
	sum := sha256.Sum256(append(text, ctx.PostBody()...))
	return hex.EncodeToString(sum[:]), nil
}
