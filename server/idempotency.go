package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/once"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	headerReplayed       = "Idempotent-Replayed"
	idempotencyScope     = ownScopePrefix + "idempotency"
)

var (
	errInFlight  = conflict(codeRequestInFlight, "a request with this Idempotency-Key is being answered; try again", 0)
	errKeyReused = refusal(fasthttp.StatusUnprocessableEntity, codeKeyReused,
		"this Idempotency-Key was used for a request with another method, path, parameter, format or body; repeat that one, or use a new key")

	// The draft asks for a string of RFC 8941, which is quoted; many clients send the key bare.
	quotedKey = regexp.MustCompile(`^"((?:[ !#-\[\]-~]|\\["\\])+)"$`)
	bareKey   = regexp.MustCompile(`^[!#-~][ -~]*$`)
	unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// idempotent makes an issuing route give one answer per Idempotency-Key. Without that header it adds
// one look-up, and does not allocate.
func (s *service) idempotent(serve handler) handler {
	return func(ctx *fasthttp.RequestCtx) error {
		if len(ctx.Request.Header.PeekAll(headerIdempotencyKey)) == 0 || ctx.IsHead() {
			return serve(ctx)
		}
		return s.serveKeyed(ctx, serve)
	}
}

func (s *service) serveKeyed(ctx *fasthttp.RequestCtx, serve handler) error {
	if s.Once == nil {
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
	defer memory.release()
	// One wait covers the claim and the finish, so that a busy node never refuses the finish.
	return s.awaitStore(ctx, func(wait context.Context) error {
		outcome, err := s.Once.Claim(wait, key, fingerprint, keyedHold)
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
			s.metrics.replays.Add(1)
		}
		return nil
	})
}

// record serves a request whose key is claimed, and returns the answer once the ledger has it.
func (s *service) record(wait context.Context, ctx *fasthttp.RequestCtx, serve handler, key once.Key, token string) ([]byte, error) {
	finished := false
	defer func() {
		// This is safe after a Finish of unknown outcome: whichever lands second has a stale token.
		// If it fails too, the hold lapses.
		if !finished {
			_ = s.Once.Abandon(wait, key, token)
		}
	}()
	if err := serve(ctx); err != nil {
		return nil, err
	}
	answer, err := takeAnswer(ctx)
	if err == nil {
		err = s.Once.Finish(wait, key, token, answer)
	}
	if errors.Is(err, once.ErrStaleToken) {
		return nil, errInFlight // a retry took over, and its answer is the one that counts
	}
	finished = err == nil
	return answer, err
}

// reserveAnswer refuses a count whose answer might not fit the ledger, or the node's memory.
func (s *service) reserveAnswer(ctx *fasthttp.RequestCtx) (share, error) {
	count, err := countParam(ctx)
	switch {
	case err != nil || count <= inlineCount:
		return share{}, err
	case count > maxKeyedCount:
		return share{}, badRequest("count %d: with an Idempotency-Key, want %d at most, so that the answer can be recorded", count, maxKeyedCount)
	}
	return s.keyedMemory.take(2 * count * maxValueBytes) // the store's driver makes a copy
}

// idempotencyKey is the one place that turns the header into a key of the ledger.
func idempotencyKey(ctx *fasthttp.RequestCtx) (once.Key, error) {
	headers := ctx.Request.Header.PeekAll(headerIdempotencyKey)
	if len(headers) > 1 {
		return once.Key{}, badRequest("Idempotency-Key is given twice; give it once")
	}
	var name string
	if quoted := quotedKey.FindSubmatch(headers[0]); quoted != nil {
		name = unescaper.Replace(string(quoted[1]))
	} else if bareKey.Match(headers[0]) {
		name = string(headers[0])
	}
	if name == "" || len(name) > once.MaxKeyBytes {
		return once.Key{}, badRequest("Idempotency-Key: want 1 to %d printable ASCII characters, bare or in quotes, such as a UUID", once.MaxKeyBytes)
	}
	key := once.Key{Scope: idempotencyScope, Name: name}
	if t := tokenOf(ctx); t != nil {
		key.Scope += "." + t.name // by name, so that a retry outlives a change of secret
	}
	return key, nil
}

// fingerprintOf sums up what a request asks for. Ledgers hold these, so a change to it would turn
// retries across an upgrade into errKeyReused.
func fingerprintOf(ctx *fasthttp.RequestCtx) (string, error) {
	asJSON, err := wantsJSON(ctx)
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
	text := fmt.Appendf(nil, "%s %x %s %t ", ctx.Method(), pathParam(ctx, ""), strings.Join(parameters, "&"), asJSON)
	sum := sha256.Sum256(append(text, ctx.PostBody()...))
	return hex.EncodeToString(sum[:]), nil
}
