package server

import (
	"fmt"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/snowflake"
)

// The routes of Meituan's Leaf.
const (
	leafSnowflakePrefix = "/api/snowflake/get/"
	leafSegmentPrefix   = "/api/segment/get/"
	leafDecodePath      = "/decodeSnowflakeId"

	leafTimeFormat = "2006-01-02 15:04:05.000"
)

// bareNumber has no newline, on which Java's Long.parseLong would fail.
var bareNumber = shape{contentType: contentTypeText}

// asLeaf gives every failure Leaf's status, 500. The body is firn's usual error.
func (s *service) asLeaf(serve handler) handler {
	return func(ctx *fasthttp.RequestCtx) error {
		ctx.SetContentType(bareNumber.contentType)
		if err := serve(ctx); err != nil {
			s.fail(ctx, err)
			ctx.SetStatusCode(fasthttp.StatusInternalServerError)
		}
		return nil
	}
}

func (s *service) serveLeafSnowflake(ctx *fasthttp.RequestCtx) error {
	return s.sendID(ctx, &bareNumber)
}

func (s *service) serveLeafSegment(ctx *fasthttp.RequestCtx) error {
	return s.sendValues(ctx, &bareNumber, pathParam(ctx, leafSegmentPrefix), 1)
}

type leafDecoded struct {
	Worker    int64  `json:"workerId,string"`
	Sequence  int64  `json:"sequenceId,string"`
	Timestamp string `json:"timestamp"`
}

// serveLeafDecode answers a bad ID with 200, as Leaf does.
func (s *service) serveLeafDecode(ctx *fasthttp.RequestCtx) error {
	text, err := formParam(ctx, "snowflakeId")
	if err != nil {
		return err
	}
	var decoded Decoded
	id, err := snowflake.ParseID(string(text))
	if err == nil {
		decoded, err = Decode(s.IDs.Layout(), id)
	}
	if err != nil {
		return sendJSON(&ctx.Response, map[string]string{"errorMsg": s.explain(badRequest("snowflakeId: %v", err)).Message})
	}
	localTime := time.UnixMilli(decoded.UnixMs).Format(leafTimeFormat)
	return sendJSON(&ctx.Response, leafDecoded{decoded.Worker, decoded.Sequence, fmt.Sprintf("%d(%s)", decoded.UnixMs, localTime)})
}
