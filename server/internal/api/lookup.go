package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/reply"
)

// missErrors tell a caller that a guess was wrong.
var missErrors = []error{shortcode.ErrUnknownCode, shortcode.ErrExpired, shortcode.ErrRevoked, shortcode.ErrInvalid, shortcode.ErrUnknownSpace}

// lookUp calls use with the path's space and code, for the routes whose answer tells whether a code
// exists. To slow down guessing, each miss counts against the caller's rate.
func (s *Codes) lookUp(ctx *fasthttp.RequestCtx, prefix string, use func(wait context.Context, space *shortcode.OpenSpace, typed string) error) error {
	return s.waits.bufferFirst(ctx, func(wait context.Context) (err error) {
		try := func() (missed bool) {
			space, typed, failure := s.open(ctx, prefix)
			if err = failure; err == nil {
				err = use(wait, space, typed)
			}
			return slices.ContainsFunc(missErrors, func(miss error) bool { return errors.Is(err, miss) })
		}
		if s.misses == nil {
			try()
			return err
		}
		refused := s.misses.Attempt(wait, s.caller(ctx), try)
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
	return s.lookUp(ctx, codesPrefix, func(wait context.Context, space *shortcode.OpenSpace, typed string) error {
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
		answer := struct {
			Code   string  `json:"code"`
			Number int64   `json:"number,string"`
			Value  *string `json:"value,omitempty"`
		}{Code: code.Text, Number: code.Number}
		if space.Space().Kind == shortcode.KindStored {
			answer.Value = new(string(code.Value))
		}
		return reply.JSON(ctx, answer)
	})
}
