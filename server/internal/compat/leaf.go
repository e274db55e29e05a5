// Package compat serves the routes of Leaf and Tinyid, so that their callers need no change.
package compat

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/api"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const leafTimeFormat = "2006-01-02 15:04:05.000"

// bareNumber has no newline, on which Java's Long.parseLong would fail.
var bareNumber = &reply.Shape{ContentType: reply.TypeText}

type leaf struct {
	*api.API
	errors *reply.Explainer
	log    zerolog.Logger
	dotted aliases
}

// Leaf returns the routes of Meituan's Leaf. The log should be sampled.
func Leaf(firn *api.API, errors *reply.Explainer, log zerolog.Logger) []route.Route {
	s, monitor := &leaf{API: firn, errors: errors, log: log}, route.Access{AnyOf: auth.Monitor}
	routes := []route.Route{
		{Pattern: "/api/snowflake/get/{key}", Access: route.Access{AnyOf: auth.IDs}, Handle: s.failWith500(s.serveSnowflake)},
		{Pattern: "/api/segment/get/{tag}", Access: route.Access{AnyOf: auth.Seq, Name: leafNameForToken}, Handle: s.failWith500(s.serveSegment)},
		{Pattern: "/decodeSnowflakeId", Access: route.Access{AnyOf: auth.IDs | auth.Monitor}, Handle: s.serveDecode},
		{Pattern: "/cache", Methods: route.Read, Access: monitor, Handle: redirectToPage},
		{Pattern: "/db", Methods: route.Read, Access: monitor, Handle: redirectToPage},
	}
	for i := range routes[:3] {
		routes[i].Spellings = spellings(routes[i].Pattern)
	}
	return routes
}

// redirectToPage leads from Leaf's monitoring pages to firn's. The address is relative, so that it
// holds behind a proxy that adds a prefix.
func redirectToPage(ctx *fasthttp.RequestCtx) error {
	ctx.Response.Header.Set(fasthttp.HeaderLocation, "./")
	ctx.SetStatusCode(fasthttp.StatusFound)
	return nil
}

// failWith500 gives every failure Leaf's status, 500. The body is firn's usual error.
func (s *leaf) failWith500(serve route.Handler) route.Handler {
	return func(ctx *fasthttp.RequestCtx) error {
		labelText(ctx)
		if err := serve(ctx); err != nil {
			answer := s.errors.Failed(err)
			if answer.Send(ctx); answer.Code != errcode.Forbidden {
				ctx.SetStatusCode(fasthttp.StatusInternalServerError)
			}
		}
		return nil
	}
}

func (s *leaf) serveSnowflake(ctx *fasthttp.RequestCtx) error {
	return s.IDs.Send(ctx, bareNumber)
}

// leafName returns the name in the path. If Leaf would drop a suffix from it, stem is what is left.
func leafName(ctx *fasthttp.RequestCtx) (name, stem string) {
	name, after := route.Segment(ctx, 3)
	if strings.Trim(after, "/") != "" {
		return name + after, "" // which no tag has
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && after == "" {
		stem = name[:dot]
	}
	return name, stem
}

// leafNameForToken returns a reading of the name that the token may use, if there is one.
func leafNameForToken(ctx *fasthttp.RequestCtx) (string, error) {
	name, stem := leafName(ctx)
	if stem != "" && route.Allow(ctx, stem, auth.Seq) == nil {
		return stem, nil
	}
	return name, nil
}

func (s *leaf) serveSegment(ctx *fasthttp.RequestCtx) (err error) {
	tag, stem := leafName(ctx)
	if stem != "" {
		if tag, err = s.dotted.resolve(tag, func(name string) (string, error) { return s.findDotted(ctx, name, name[:len(stem)]) }); err != nil {
			return err
		}
	}
	if err := route.Allow(ctx, tag, auth.Seq); err != nil {
		return err
	}
	return s.Counters.Send(ctx, bareNumber, tag, 1)
}

// findDotted settles a name such as order.v2. Leaf would answer from the tag order, and so does firn
// unless there is a tag of the whole name.
func (s *leaf) findDotted(ctx *fasthttp.RequestCtx, name, stem string) (string, error) {
	wholeErr := s.Counters.Check(ctx, name)
	if wholeErr != nil && !errors.Is(wholeErr, segment.ErrUnknownTag) {
		return "", wholeErr
	}
	switch stemErr := s.Counters.Check(ctx, stem); {
	case stemErr != nil:
		return name, wholeErr
	case wholeErr != nil:
		return stem, nil
	}
	s.log.Warn().Str("tag", name).Str("leafTag", stem).Msg("a request to Leaf's route could mean two tags: firn answers from the first and Leaf from " +
		"the second, so a caller that has used both may hold repeated values; have it ask for the second by name, or end the first with a slash")
	return name, nil
}

type leafDecoded struct {
	Worker    int64  `json:"workerId,string"`
	Sequence  int64  `json:"sequenceId,string"`
	Timestamp string `json:"timestamp"`
}

// serveDecode answers a bad ID with 200, as Leaf does.
func (s *leaf) serveDecode(ctx *fasthttp.RequestCtx) error {
	text, err := route.FormParam(ctx, "snowflakeId")
	if err != nil {
		return err
	}
	var decoded api.Decoded
	id, err := snowflake.ParseID(string(text))
	if err == nil {
		decoded, err = api.Decode(s.IDs.Source.Layout(), id)
	}
	if err != nil {
		return reply.JSON(ctx, map[string]string{"errorMsg": s.errors.Failed(reply.BadRequest("snowflakeId: %v", err)).Message})
	}
	localTime := time.UnixMilli(decoded.UnixMs).Format(leafTimeFormat)
	return reply.JSON(ctx, leafDecoded{decoded.Worker, decoded.Sequence, fmt.Sprintf("%d(%s)", decoded.UnixMs, localTime)})
}
