package route

import (
	"bytes"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
)

// Negotiate picks the given JSON shape or plain text, and sets the content type.
func Negotiate(ctx *fasthttp.RequestCtx, asJSON *reply.Shape) (*reply.Shape, error) {
	isJSON, err := WantsJSON(ctx)
	chosen := reply.Lines
	if isJSON {
		chosen = asJSON
	}
	if isJSON || ctx.IsHead() { // plain text is fasthttp's default where there is a body
		ctx.SetContentType(chosen.ContentType)
	}
	return chosen, err
}

// ShapeAndCount is Negotiate and Count. The JSON is a list if count is given, and else a single value.
func ShapeAndCount(ctx *fasthttp.RequestCtx, single, list *reply.Shape) (shape *reply.Shape, count int, err error) {
	if ctx.QueryArgs().Has("count") {
		single = list
	}
	if shape, err = Negotiate(ctx, single); err == nil {
		count, err = Count(ctx)
	}
	return shape, count, err
}

// WantsJSON goes by the format parameter, or else by the Accept header.
func WantsJSON(ctx *fasthttp.RequestCtx) (bool, error) {
	format, given, err := Param(ctx, "format")
	switch {
	case err != nil:
		return false, err
	case !given:
		return PrefersJSON(ctx), nil
	case string(format) != "json" && string(format) != "text":
		return false, reply.BadRequest("format %.40q: want json or text", format)
	}
	return string(format) == "json", nil
}

// PrefersJSON reports whether Accept weighs JSON above plain text, or names it and weighs it equally.
func PrefersJSON(ctx *fasthttp.RequestCtx) bool {
	accept := ctx.Request.Header.Peek(fasthttp.HeaderAccept)
	if len(accept) <= len("*/*") {
		return false
	}
	json, named := weight(accept, reply.TypeJSON, "application/*")
	text, _ := weight(accept, "text/plain", "text/*")
	return json > text || named && json == text && json > 0
}

// RanksJSONFirst is PrefersJSON for a route that has always sent text, so that a tie goes to text.
func RanksJSONFirst(ctx *fasthttp.RequestCtx) bool {
	accept := ctx.Request.Header.Peek(fasthttp.HeaderAccept)
	json, _ := weight(accept, reply.TypeJSON, "application/*")
	text, _ := weight(accept, "text/plain", "text/*")
	return json > text
}

// weight returns the q of the narrowest range that covers a media type, and whether that is the type itself.
func weight(accept []byte, mediaType, family string) (q float64, named bool) {
	for _, wanted := range [...]string{mediaType, family, "*/*"} {
		for choice := range bytes.SplitSeq(accept, []byte(",")) {
			name, parameters, _ := bytes.Cut(choice, []byte(";"))
			if bytes.EqualFold(bytes.TrimSpace(name), []byte(wanted)) {
				return qOf(parameters), wanted == mediaType
			}
		}
	}
	return 0, false
}

func qOf(parameters []byte) float64 {
	for parameter := range bytes.SplitSeq(parameters, []byte(";")) {
		name, value, _ := bytes.Cut(bytes.TrimSpace(parameter), []byte("="))
		if bytes.EqualFold(name, []byte("q")) {
			if q, err := strconv.ParseFloat(string(value), 64); err == nil {
				return q
			}
		}
	}
	return 1
}
