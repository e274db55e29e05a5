package api

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	codesPrefix  = "/codes/"
	encodeInfix  = "encode/"
	redeemSuffix = "/redeem"
	maxEncoded   = 1000
)

var (
	jsonCode  = reply.JSONValue("code")
	jsonCodes = reply.JSONList("codes")

	errNoCodes = reply.Errorf(errcode.NotSupported, "this node has no store for codes; start it with one")
)

// Codes serves code spaces and links.
type Codes struct {
	// Service is nil on a node without codes.
	Service *shortcode.Service
	// Issued counts the codes of all spaces.
	Issued atomic.Int64

	batches             reply.Batches
	memory              *admit.Pool // for large batches; the pools of batches bound the others
	waits               storeWaits
	misses, tokenMisses *admit.Rate // nil without a limit
	caller              func(*fasthttp.RequestCtx) admit.Caller
}

func (s *Codes) routes(keys *Keys) []route.Route {
	var (
		write    = route.Access{AnyOf: auth.CodesWrite, Name: route.FirstAsName(codesPrefix)}
		oneCode  = route.Access{AnyOf: auth.CodesRead, ToChange: auth.CodesWrite, Name: route.FirstAsName(codesPrefix)}
		isEncode = func(rest []byte) bool {
			_, afterSpace, _ := bytes.Cut(rest, []byte("/"))
			return bytes.HasPrefix(afterSpace, []byte(encodeInfix))
		}
		isRedeem = func(rest []byte) bool {
			return bytes.Count(rest, []byte("/")) == 2 && bytes.HasSuffix(rest, []byte(redeemSuffix))
		}
		choose = keys.idempotent(s.serveChoose)
		onCode = func(ctx *fasthttp.RequestCtx) error {
			if ctx.IsPut() {
				return choose(ctx)
			}
			return s.serveCode(ctx)
		}
	)
	return []route.Route{
		{Pattern: codesPrefix + "{space}", Match: isOneSegment, Methods: []string{fasthttp.MethodPost}, Access: write, Handle: keys.idempotent(s.serveIssue)},
		{Pattern: codesPrefix + "{space}/" + encodeInfix + "{number}", Match: isEncode, Methods: route.Read, Access: write, Handle: s.serveEncode},
		{Pattern: codesPrefix + "{space}/{code}" + redeemSuffix, Match: isRedeem, Methods: []string{fasthttp.MethodPost}, Access: write, Handle: s.serveRedeem},
		{Pattern: codesPrefix + "{space}/{code}", Methods: append(route.Read, fasthttp.MethodDelete, fasthttp.MethodPut), Access: oneCode, Handle: onCode},
		{Pattern: redirectPrefix + "{space}/{code}", Methods: route.Read, Access: route.Access{Open: true}, Handle: s.serveRedirect},
	}
}

// open returns the space that the path names after the prefix, and the rest of the path.
func (s *Codes) open(ctx *fasthttp.RequestCtx, prefix string) (space *shortcode.OpenSpace, rest string, err error) {
	if s.Service == nil {
		return nil, "", errNoCodes
	}
	name, rest, err := route.FirstAndRest(ctx, prefix)
	if err != nil {
		return nil, "", err
	}
	err = s.waits.bufferFirst(ctx, func(wait context.Context) (err error) {
		space, err = s.Service.Space(wait, name)
		return err
	})
	return space, rest, err
}

func (s *Codes) serveIssue(ctx *fasthttp.RequestCtx) error {
	shape, count, err := route.ShapeAndCount(ctx, jsonCodes, jsonCodes)
	if err != nil {
		return err
	}
	space, _, err := s.open(ctx, codesPrefix)
	if err != nil {
		return err
	}
	values := &codeValues{width: space.Space().Format.Width(), memory: s.memory}
	if values.issue, err = s.issuer(ctx, space); err != nil {
		return err
	}
	if err := s.batches.Send(ctx, shape, values, count); err != nil {
		return err
	}
	s.Issued.Add(int64(count))
	return nil
}

// issueCodes appends count codes to dst, with nothing between them.
type issueCodes func(dst []byte, count int) (codes []byte, err error)

// issuer reads the value and the ttl, which only a stored space takes.
func (s *Codes) issuer(ctx *fasthttp.RequestCtx, space *shortcode.OpenSpace) (issueCodes, error) {
	if definition := space.Space(); definition.Kind != shortcode.KindStored {
		if len(ctx.PostBody()) > 0 || ctx.QueryArgs().Has("ttl") {
			return nil, reply.Errorf(errcode.WrongKind, "%s is %s, and only a stored space takes a body or a ttl; send neither", definition.Name, definition.Kind)
		}
		return func(dst []byte, count int) (codes []byte, err error) {
			err = s.waits.bufferFirst(ctx, func(wait context.Context) (err error) {
				codes, err = space.AppendCodes(wait, dst, count)
				return err
			})
			return codes, err
		}, nil
	}
	ttl, err := route.Duration(ctx, "ttl", 0)
	if err != nil {
		return nil, err
	}
	value, err := route.TextBody(ctx)
	return func(dst []byte, count int) (codes []byte, err error) {
		err = s.waits.withSlot(ctx, func(wait context.Context) (err error) {
			codes, err = space.AppendStoredCodes(wait, dst, count, value, ttl)
			return err
		})
		return codes, err
	}, err
}

// codeValues is a batch of codes. It is all in memory, since how many numbers the blocklist skips,
// and so whether the batch is whole, is known only once every code is made.
type codeValues struct {
	issue  issueCodes
	width  int
	memory *admit.Pool
	admit.Slot
	codes []byte // what is still to be sent
}

func (v *codeValues) Reserve(count int) (textBytes int, err error) {
	if count > reply.ChunkCount {
		const numberBytes = 8
		var ok bool
		if v.Slot, ok = v.memory.Take(count * (v.width + numberBytes)); !ok {
			return 0, reply.ErrTooManyBatches
		}
	}
	v.codes, err = v.issue(make([]byte, 0, count*v.width), count)
	return len(v.codes), err
}

func (v *codeValues) AppendNext(dst []byte, count int, separator string) []byte {
	for range count {
		dst = append(append(dst, v.codes[:v.width]...), separator...)
		v.codes = v.codes[v.width:]
	}
	return dst
}

// serveEncode takes one number, or several with commas between them.
func (s *Codes) serveEncode(ctx *fasthttp.RequestCtx) error {
	asJSON := jsonCode
	if strings.Contains(route.Rest(ctx, codesPrefix), ",") {
		asJSON = jsonCodes
	}
	shape, err := route.Negotiate(ctx, asJSON)
	if err != nil {
		return err
	}
	space, rest, err := s.open(ctx, codesPrefix)
	if err != nil {
		return err
	}
	texts := strings.SplitN(rest[len(encodeInfix):], ",", maxEncoded+1)
	if len(texts) > maxEncoded {
		return reply.BadRequest("too many numbers: want %d at most", maxEncoded)
	}
	codes := make([]byte, 0, len(texts)*space.Space().Format.Width())
	for _, text := range texts {
		number, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return reply.BadRequest("number %.40q: want 0 to %d, in digits only", text, space.Space().Format.MaxNumber())
		}
		code, err := space.Encode(int64(number))
		if err != nil {
			return err
		}
		codes = append(codes, code...)
	}
	encoded := func([]byte, int) ([]byte, error) { return codes, nil }
	return s.batches.Send(ctx, shape, &codeValues{issue: encoded, width: len(codes) / len(texts), memory: s.memory}, len(texts))
}

// serveChoose gives a value to a name of the caller's own.
func (s *Codes) serveChoose(ctx *fasthttp.RequestCtx) error {
	shape, shapeErr := route.Negotiate(ctx, jsonCode)
	ttl, ttlErr := route.Duration(ctx, "ttl", 0)
	value, valueErr := route.TextBody(ctx)
	if err := cmp.Or(shapeErr, ttlErr, valueErr); err != nil {
		return err
	}
	space, name, err := s.open(ctx, codesPrefix)
	if err != nil {
		return err
	}
	return s.waits.withSlot(ctx, func(wait context.Context) error {
		code, err := space.Choose(wait, name, value, ttl)
		if err == nil {
			ctx.SetStatusCode(fasthttp.StatusCreated)
			ctx.SetBodyString(shape.Head + code.Text + shape.Tail)
		}
		return err
	})
}
