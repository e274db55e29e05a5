// Package compat serves the routes of Leaf and Tinyid, so that their callers need no change.
package compat

import (
	"fmt"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/api"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	leafSnowflakePrefix = "/api/snowflake/get/"
	leafSegmentPrefix   = "/api/segment/get/"
	leafTimeFormat      = "2006-01-02 15:04:05.000"
)

// bareNumber has no newline, on which Java's Long.parseLong would fail.
var bareNumber = &reply.Shape{ContentType: reply.TypeText}

type leaf struct {
	*api.API
	errors *reply.Explainer
}

// Leaf returns the routes of Meituan's Leaf.
func Leaf(firn *api.API, errors *reply.Explainer) []route.Route {
	s, monitor := &leaf{firn, errors}, route.Access{AnyOf: auth.Monitor}
	tag := route.Access{AnyOf: auth.Seq, Name: route.RestAsName(leafSegmentPrefix)}
	return []route.Route{
		{Pattern: leafSnowflakePrefix + "{key}", Access: route.Access{AnyOf: auth.IDs}, Handle: s.failWith500(s.serveSnowflake)},
		{Pattern: leafSegmentPrefix + "{tag}", Access: tag, Handle: s.failWith500(s.serveSegment)},
		{Pattern: "/decodeSnowflakeId", Access: route.Access{AnyOf: auth.IDs | auth.Monitor}, Handle: s.serveDecode},
		{Pattern: "/cache", Methods: route.Read, Access: monitor, Handle: redirectToPage},
		{Pattern: "/db", Methods: route.Read, Access: monitor, Handle: redirectToPage},
	}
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
		ctx.SetContentType(bareNumber.ContentType)
		if err := serve(ctx); err != nil {
			s.errors.Failed(err).Send(ctx)
			ctx.SetStatusCode(fasthttp.StatusInternalServerError)
		}
		return nil
	}
}

func (s *leaf) serveSnowflake(ctx *fasthttp.RequestCtx) error {
	return s.IDs.Send(ctx, bareNumber)
}

func (s *leaf) serveSegment(ctx *fasthttp.RequestCtx) error {
	return s.Counters.Send(ctx, bareNumber, route.Rest(ctx, leafSegmentPrefix), 1)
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
