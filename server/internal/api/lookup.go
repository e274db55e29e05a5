package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/reply"
)

// missErrors tell a caller that a guess was wrong. A real code that has ended or was redeemed is no guess.
var missErrors = []error{shortcode.ErrUnknownCode, shortcode.ErrInvalid, shortcode.ErrUnknownSpace}

// lookUp calls use with the path's space and code, for the routes whose answer tells whether a code
// exists. clean takes the code out of the rest of the path. To slow down guessing, each miss counts
// against the caller's rate.
func (s *Codes) lookUp(ctx *fasthttp.RequestCtx, prefix string, clean func(rest string) string,
	use func(wait context.Context, space *shortcode.OpenSpace, typed string) error,
) error {
	var err error
	try := func() (missed bool) {
		space, rest, failure := s.open(ctx, prefix)
		if err = failure; err == nil {
			err = s.waits.bufferFirst(ctx, func(wait context.Context) error { return use(wait, space, clean(rest)) })
			// With the store down or the node full, a wrong guess fails where a right one is answered from memory.
			if (errors.Is(err, segment.ErrUnavailable) || errors.Is(err, reply.ErrTooManyWaiting)) && space.IsGuess(clean(rest)) {
				return true
			}
		}
		return slices.ContainsFunc(missErrors, func(miss error) bool { return errors.Is(err, miss) })
	}
	caller, misses := s.caller(ctx), s.misses
	if caller.Token != "" {
		misses = s.tokenMisses
	}
	if misses == nil {
		try()
		return err
	}
	// The wait for the caller's earlier attempts needs a slot too.
	return s.waits.bufferFirst(ctx, func(wait context.Context) error {
		refused := misses.Attempt(wait, caller, try)
		if over, ok := errors.AsType[admit.OverRate](refused); ok {
			const message = "too many code look-ups by this token or address have failed; wait, and check the code"
			return &reply.Error{Code: errcode.TooManyMisses, Message: message, RetryAfter: over.RetryAfter}
		} else if errors.Is(refused, admit.ErrNoTurn) {
			return reply.ErrTooManyWaiting
		}
		return cmp.Or(refused, err)
	})
}

func (s *Codes) serveCode(ctx *fasthttp.RequestCtx) error {
	whole := func(rest string) string { return rest }
	return s.lookUp(ctx, codesPrefix, whole, func(wait context.Context, space *shortcode.OpenSpace, typed string) error {
		if ctx.IsDelete() {
			ctx.SetStatusCode(fasthttp.StatusNoContent)
			return space.Revoke(wait, typed)
		}
		code, err := space.Resolve(wait, typed)
		switch {
		case err != nil:
			return err
		case !utf8.Valid(code.Value):
			return errNotText
		}
		return sendCode(ctx, space, code)
	})
}

func (s *Codes) serveRedeem(ctx *fasthttp.RequestCtx) error {
	by, err := textParam(ctx, "by")
	if err != nil {
		return err
	}
	withoutSuffix := func(rest string) string { return strings.TrimSuffix(rest, redeemSuffix) }
	return s.lookUp(ctx, codesPrefix, withoutSuffix, func(wait context.Context, space *shortcode.OpenSpace, typed string) error {
		code, err := space.Redeem(wait, typed, by)
		if err != nil {
			return err
		}
		return sendCode(ctx, space, code)
	})
}

func sendCode(ctx *fasthttp.RequestCtx, space *shortcode.OpenSpace, code shortcode.Code) error {
	answer := struct {
		Code       string  `json:"code"`
		Number     *int64  `json:"number,string,omitempty"`
		Value      *string `json:"value,omitempty"`
		State      string  `json:"state,omitempty"`
		RedeemedAt string  `json:"redeemedAt,omitempty"`
		By         string  `json:"by,omitempty"`
	}{Code: code.Text, By: code.By}
	if code.Number != shortcode.NoNumber {
		answer.Number = &code.Number
	}
	if space.Space().Kind == shortcode.KindStored && utf8.Valid(code.Value) {
		answer.Value = new(string(code.Value))
	}
	if !code.RedeemedAt.IsZero() {
		answer.State, answer.RedeemedAt = "redeemed", code.RedeemedAt.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return reply.JSON(ctx, answer)
}
