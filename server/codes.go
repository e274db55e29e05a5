package server

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	codesPrefix = "/codes/"
	encodeInfix = "encode/"
)

var (
	jsonCode  = jsonValue("code")
	jsonCodes = jsonList("codes")

	errNoCodes = refusal(fasthttp.StatusNotImplemented, codeNotSupported, "this node has no store for codes; start it with --db")
)

// matchCodes tells apart the routes under codesPrefix, by what follows it.
func matchCodes(rest []byte) routeID {
	_, afterSpace, found := bytes.Cut(rest, []byte("/"))
	switch {
	case !found:
		return routeIssueCodes
	case bytes.HasPrefix(afterSpace, []byte(encodeInfix)):
		return routeEncode
	}
	return routeCode
}

type spaceUser func(wait context.Context, space *shortcode.OpenSpace, rest string) error

// inSpace calls use with the space that the path names after the prefix, and with the rest of the path.
func (s *service) inSpace(wait context.Context, ctx *fasthttp.RequestCtx, prefix string, use spaceUser) error {
	if s.Codes == nil {
		return errNoCodes
	}
	name, rest, err := pathPair(ctx, prefix)
	if err != nil {
		return err
	}
	space, err := s.Codes.Space(wait, name)
	if err != nil {
		return err
	}
	return use(wait, space, rest)
}

// makeCodes is inSpace for the routes that hand codes out.
func (s *service) makeCodes(ctx *fasthttp.RequestCtx, use spaceUser) error {
	return s.awaitStore(ctx, func(wait context.Context) error { return s.inSpace(wait, ctx, codesPrefix, use) })
}

func (s *service) serveIssueCodes(ctx *fasthttp.RequestCtx) error {
	shape, err := negotiate(ctx, &jsonCodes)
	if err != nil {
		return err
	}
	count, err := countParam(ctx)
	if err != nil {
		return err
	}
	return s.makeCodes(ctx, func(wait context.Context, space *shortcode.OpenSpace, _ string) error {
		issue, err := codeIssuer(wait, ctx, space)
		if err != nil {
			return err
		}
		values := &codeValues{issue: issue, width: space.Space().Format.Width(), budget: &s.codeMemory}
		if err := s.codeBatches.send(ctx, shape, values, count); err != nil {
			return err
		}
		s.metrics.codesIssued.Add(int64(count))
		return nil
	})
}

// issueCodes appends count codes to dst, with nothing between them.
type issueCodes func(dst []byte, count int) ([]byte, error)

// codeIssuer reads the value and the ttl, which only a stored space takes.
func codeIssuer(wait context.Context, ctx *fasthttp.RequestCtx, space *shortcode.OpenSpace) (issueCodes, error) {
	if definition := space.Space(); definition.Kind != shortcode.KindStored {
		if len(ctx.PostBody()) > 0 || ctx.QueryArgs().Has("ttl") {
			return nil, refusal(fasthttp.StatusBadRequest, codeWrongKind,
				"%s is %s, and only a stored space takes a body or a ttl; send neither", definition.Name, definition.Kind)
		}
		return func(dst []byte, count int) ([]byte, error) { return space.AppendCodes(wait, dst, count) }, nil
	}
	ttl, err := durationParam(ctx, "ttl", 0)
	if err != nil {
		return nil, err
	}
	value, err := textBody(ctx)
	return func(dst []byte, count int) ([]byte, error) {
		return space.AppendStoredCodes(wait, dst, count, value, ttl)
	}, err
}

// codeValues is a batch of codes. It is all in memory, since how many numbers the blocklist skips,
// and so whether the batch is whole, is known only once every code is made.
type codeValues struct {
	issue  issueCodes
	width  int
	budget *budget // for large batches; the slots bound the others
	share
	codes []byte // what is still to be sent
}

func (v *codeValues) reserve(count int) (textBytes int, err error) {
	if count > chunkCount {
		const numberBytes = 8
		if v.share, err = v.budget.take(count * (v.width + numberBytes)); err != nil {
			return 0, err
		}
	}
	v.codes, err = v.issue(make([]byte, 0, count*v.width), count)
	return len(v.codes), err
}

func (v *codeValues) appendNext(dst []byte, count int, separator string) []byte {
	for range count {
		dst = append(append(dst, v.codes[:v.width]...), separator...)
		v.codes = v.codes[v.width:]
	}
	return dst
}

func (s *service) serveCode(ctx *fasthttp.RequestCtx) error {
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
		return sendLongJSON(&ctx.Response, answer)
	})
}

func (s *service) serveEncode(ctx *fasthttp.RequestCtx) error {
	shape, err := negotiate(ctx, &jsonCode)
	if err != nil {
		return err
	}
	return s.makeCodes(ctx, func(_ context.Context, space *shortcode.OpenSpace, rest string) error {
		text := rest[len(encodeInfix):]
		number, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return badRequest("number %.40q: want 0 to %d, in digits only", text, space.Space().Format.MaxNumber())
		}
		code, err := space.Encode(int64(number))
		if err == nil {
			ctx.SetBodyString(shape.head + code + shape.tail)
		}
		return err
	})
}

// explainCode returns what a client may see of an error of package shortcode, or nil for any other.
// A failure of the store is one of package segment's, and is to be looked for first.
func explainCode(err error) *httpError {
	for _, known := range []struct {
		err    error
		status int
		code   string
	}{
		{shortcode.ErrInvalid, fasthttp.StatusBadRequest, codeBadRequest},
		{shortcode.ErrWrongKind, fasthttp.StatusBadRequest, codeWrongKind},
		{shortcode.ErrUnknownSpace, fasthttp.StatusNotFound, codeUnknownSpace},
		{shortcode.ErrUnknownCode, fasthttp.StatusNotFound, codeUnknownCode},
		{shortcode.ErrExhausted, fasthttp.StatusConflict, codeSpaceExhausted},
		{shortcode.ErrExpired, fasthttp.StatusGone, codeCodeExpired},
		{shortcode.ErrRevoked, fasthttp.StatusGone, codeCodeRevoked},
	} {
		if errors.Is(err, known.err) {
			return refusal(known.status, known.code, "%v", err)
		}
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return refusal(fasthttp.StatusNotImplemented, codeNotSupported, "%v", err)
	}
	return nil
}
