package server

import (
	"bytes"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
)

// param returns a query parameter, which is valid only during the request. Giving it twice is an
// error, since either choice could surprise the client.
func param(ctx *fasthttp.RequestCtx, name string) (value []byte, given bool, err error) {
	return paramIn(ctx.QueryArgs(), name)
}

// formParam is param that falls back on a form-encoded body.
func formParam(ctx *fasthttp.RequestCtx, name string) ([]byte, error) {
	value, given, err := param(ctx, name)
	switch {
	case given || err != nil:
		return value, err
	case bytes.Count(ctx.PostBody(), []byte("&")) >= maxParameters:
		return nil, badRequest("the form has over %d parameters; send fewer", maxParameters)
	}
	value, _, err = paramIn(ctx.PostArgs(), name)
	return value, err
}

func paramIn(args *fasthttp.Args, name string) (value []byte, given bool, err error) {
	for key, candidate := range args.All() {
		if string(key) != name {
			continue
		}
		if given {
			return nil, false, badRequest("%s is given twice; give it once", name)
		}
		value, given = candidate, true
	}
	return value, given, nil
}

// countParam returns how many values are wanted.
func countParam(ctx *fasthttp.RequestCtx) (int, error) {
	text, given, err := param(ctx, "count")
	if !given {
		return 1, err
	}
	count, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil || count < 1 || count > maxCount {
		return 0, badRequest("count %.40q: want a whole number from 1 to %d, in digits only", text, maxCount)
	}
	return int(count), nil
}

// durationParam returns a positive duration, or ifAbsent.
func durationParam(ctx *fasthttp.RequestCtx, name string, ifAbsent time.Duration) (time.Duration, error) {
	text, given, err := param(ctx, name)
	if !given {
		return ifAbsent, err
	}
	duration, err := time.ParseDuration(string(text))
	if err != nil || duration <= 0 {
		return 0, badRequest("%s %.40q: want a duration above zero, such as 500ms, 30s or 24h", name, text)
	}
	return duration, nil
}

// textBody returns a copy of a body that is to come back in JSON, which would mangle other bytes.
func textBody(ctx *fasthttp.RequestCtx) ([]byte, error) {
	if !utf8.Valid(ctx.PostBody()) {
		return nil, badRequest("the body is not UTF-8; send text, or encode the bytes, for example in base64")
	}
	return append([]byte{}, ctx.PostBody()...), nil
}

// oneOrMany reads the shape and count for a route whose JSON is a list only if count is given.
func oneOrMany(ctx *fasthttp.RequestCtx, asJSON, asJSONList *shape) (*shape, int, error) {
	if ctx.QueryArgs().Has("count") {
		asJSON = asJSONList
	}
	chosen, err := negotiate(ctx, asJSON)
	if err != nil {
		return nil, 0, err
	}
	count, err := countParam(ctx)
	return chosen, count, err
}

// negotiate picks the given JSON shape or plain text, and sets the content type.
func negotiate(ctx *fasthttp.RequestCtx, asJSON *shape) (*shape, error) {
	isJSON, err := wantsJSON(ctx)
	if err != nil {
		return nil, err
	}
	chosen := &plainText
	if isJSON {
		chosen = asJSON
	}
	if isJSON || ctx.IsHead() { // plain text is fasthttp's default where there is a body
		ctx.SetContentType(chosen.contentType)
	}
	return chosen, nil
}

func wantsJSON(ctx *fasthttp.RequestCtx) (bool, error) {
	format, given, err := param(ctx, "format")
	switch {
	case err != nil:
		return false, err
	case !given:
		return acceptsJSON(ctx.Request.Header.Peek(fasthttp.HeaderAccept)), nil
	case string(format) != "json" && string(format) != "text":
		return false, badRequest("format %.40q: want json or text", format)
	}
	return string(format) == "json", nil
}

// acceptsJSON reports whether an Accept header names JSON with a weight above zero.
func acceptsJSON(accept []byte) bool {
	if len(accept) < len(contentTypeJSON) {
		return false
	}
	for choice := range bytes.SplitSeq(accept, []byte(",")) {
		mediaType, parameters, _ := bytes.Cut(choice, []byte(";"))
		if !bytes.EqualFold(bytes.TrimSpace(mediaType), []byte(contentTypeJSON)) {
			continue
		}
		for parameter := range bytes.SplitSeq(parameters, []byte(";")) {
			name, weight, _ := bytes.Cut(bytes.TrimSpace(parameter), []byte("="))
			if bytes.EqualFold(name, []byte("q")) {
				return len(bytes.Trim(weight, "0.")) > 0
			}
		}
		return true
	}
	return false
}
