package compat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/server/internal/api"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	tinyidTokenError = 5
	tinyidOtherError = 6

	// Tinyid's client counts on past the end of a segment, and takes a number that has overflowed for
	// a valid one. Segments end here, which leaves it room.
	tinyidLastValue = math.MaxInt64 - 1<<48
)

// tinyidStyle is how one of Tinyid's two kinds of route words its answers.
type tinyidStyle struct {
	values reply.Shape
	// segment is a format for currentId, loadingId, maxId, delta and remainder.
	segment string
	// failure is a format for a code and a message in JSON. If it is empty, so is the body.
	failure string
}

var (
	tinyidJSON = tinyidStyle{
		values:  reply.Shape{ContentType: reply.TypeJSON, Head: `{"data":[`, Separator: ",", Tail: `],"code":200,"message":""}`},
		segment: `{"data":{"maxId":%[3]d,"loadingId":%[2]d,"currentId":%[1]d,"delta":%[4]d,"remainder":%[5]d},"code":200,"message":""}`,
		failure: `{"data":null,"code":%d,"message":%s}`,
	}
	tinyidSimple = tinyidStyle{values: reply.Shape{ContentType: reply.TypeText, Separator: ","}, segment: "%d,%d,%d,%d,%d"}
)

// tinyidNameForToken returns the spelling of bizType that the token may use, if there is one.
func tinyidNameForToken(ctx *fasthttp.RequestCtx) (string, error) {
	name, err := route.FormParam(ctx, "bizType")
	return route.Token(ctx).Spelling(string(name)), err
}

type tinyid struct {
	counters *api.Counters
	anyCase  aliases
}

// tag returns the tag that bizType names in any case, as it does in MySQL.
func (s *tinyid) tag(ctx *fasthttp.RequestCtx) (string, error) {
	name, err := route.FormParam(ctx, "bizType")
	if err != nil {
		return "", err
	}
	tag, err := s.anyCase.resolve(string(name), func(name string) (string, error) { return s.counters.NameInAnyCase(ctx, name) })
	if err != nil && !errors.Is(err, segment.ErrUnknownTag) {
		return "", err
	}
	return tag, cmp.Or(route.Allow(ctx, tag, auth.Seq), err)
}

// Tinyid returns the routes of Didi's Tinyid.
func Tinyid(counters *api.Counters) []route.Route {
	s := &tinyid{counters: counters}
	return []route.Route{
		s.route(&tinyidJSON, "nextId", s.serveIDs),
		s.route(&tinyidSimple, "nextIdSimple", s.serveIDs),
		s.route(&tinyidJSON, "nextSegmentId", s.serveSegment),
		s.route(&tinyidSimple, "nextSegmentIdSimple", s.serveSegment),
	}
}

func (s *tinyid) route(style *tinyidStyle, name string, serve func(ctx *fasthttp.RequestCtx, style *tinyidStyle, tag string) error) route.Route {
	handle := func(ctx *fasthttp.RequestCtx) error {
		style.label(ctx)
		tag, err := s.tag(ctx)
		if err != nil {
			return err
		}
		return serve(ctx, style, tag)
	}
	access := route.Access{AnyOf: auth.Seq, Name: tinyidNameForToken, SecretParam: "token"}
	pattern := "/tinyid/id/" + name
	return route.Route{Pattern: pattern, Spellings: spellings(pattern), Access: access, Handle: handle, Fail: style.fail}
}

func (style *tinyidStyle) label(ctx *fasthttp.RequestCtx) {
	if style.values.ContentType == reply.TypeText {
		labelText(ctx)
	} else {
		ctx.SetContentType(style.values.ContentType)
	}
}

// fail answers with status 200, as Tinyid does. The header Firn-Error has the code, which an empty
// body could not show.
func (style *tinyidStyle) fail(ctx *fasthttp.RequestCtx, answer *reply.Error) {
	ctx.ResetBody()
	style.label(ctx)
	ctx.Response.Header.Set("Firn-Error", answer.Code)
	answer.SetRetryAfter(ctx)
	if style.failure == "" {
		return
	}
	code := tinyidOtherError
	if answer.Code == errcode.Unauthorized || answer.Code == errcode.Forbidden {
		code = tinyidTokenError
	}
	message, _ := json.Marshal(answer.Error()) // strings always encode
	ctx.SetBody(fmt.Appendf(nil, style.failure, code, message))
}

func (s *tinyid) serveIDs(ctx *fasthttp.RequestCtx, style *tinyidStyle, tag string) error {
	text, err := route.FormParam(ctx, "batchSize")
	if err != nil {
		return err
	}
	count := int64(1)
	if len(text) > 0 {
		if count, err = strconv.ParseInt(string(text), 10, 32); err != nil && !errors.Is(err, strconv.ErrRange) {
			return reply.BadRequest("batchSize %.40q: want a whole number", text)
		}
	}
	if count < 1 {
		ctx.SetBodyString(style.values.Head + style.values.Tail)
		return nil
	}
	return s.counters.Send(ctx, &style.values, tag, int(min(count, reply.MaxCount)))
}

// serveSegment describes a range to a client that issues each number in (currentId, maxId] with
// number % delta == remainder, and asks for the next range when it reaches loadingId.
func (s *tinyid) serveSegment(ctx *fasthttp.RequestCtx, style *tinyidStyle, tag string) error {
	r, err := s.counters.NextRange(ctx, tag)
	switch {
	case err != nil || ctx.IsHead():
		return err
	case r.Last() > tinyidLastValue:
		return fmt.Errorf("%w: tag %s is too near the greatest int64 for Tinyid's client; use nextId", segment.ErrExhausted, tag)
	}
	loadingID := r.First - 1 + r.Count*r.Delta/5
	if r.Count == 1 {
		loadingID = r.Last() + 1 // never reached, so that a strict tag's value is not fetched before its use
	}
	ctx.SetBody(fmt.Appendf(nil, style.segment, r.First-1, loadingID, r.Last(), r.Delta, r.First%r.Delta))
	return nil
}
