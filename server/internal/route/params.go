package route

import (
	"bytes"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
)

// maxParameters bounds a query or a form. They are counted before parsing, which allocates for each.
const maxParameters = 32

// Param returns a query parameter, which is valid only during the request. Giving it twice is an
// error, since either choice could surprise the client.
func Param(ctx *fasthttp.RequestCtx, name string) (value []byte, given bool, err error) {
	return paramIn(ctx.QueryArgs(), name)
}

// FormParam is Param that falls back on a form-encoded body.
func FormParam(ctx *fasthttp.RequestCtx, name string) ([]byte, error) {
	value, given, err := Param(ctx, name)
	switch {
	case given || err != nil:
		return value, err
	case bytes.Count(ctx.PostBody(), []byte("&")) >= maxParameters:
		return nil, reply.BadRequest("the form has over %d parameters; send fewer", maxParameters)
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
			return nil, false, reply.BadRequest("%s is given twice; give it once", name)
		}
		value, given = candidate, true
	}
	return value, given, nil
}

// Count returns how many values are wanted.
func Count(ctx *fasthttp.RequestCtx) (int, error) {
	text, given, err := Param(ctx, "count")
	if !given {
		return 1, err
	}
	count, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil || count < 1 || count > reply.MaxCount {
		return 0, reply.BadRequest("count %.40q: want a whole number from 1 to %d, in digits only", text, reply.MaxCount)
	}
	return int(count), nil
}

// Duration returns a positive duration, or ifAbsent.
func Duration(ctx *fasthttp.RequestCtx, name string, ifAbsent time.Duration) (time.Duration, error) {
	text, given, err := Param(ctx, name)
	if !given {
		return ifAbsent, err
	}
	duration, err := time.ParseDuration(string(text))
	if err != nil || duration <= 0 {
		return 0, reply.BadRequest("%s %.40q: want a duration above zero, such as 500ms, 30s or 24h", name, text)
	}
	return duration, nil
}

// TextBody returns a copy of a body that is to come back in JSON, which would mangle other bytes.
func TextBody(ctx *fasthttp.RequestCtx) ([]byte, error) {
	if !utf8.Valid(ctx.PostBody()) {
		return nil, reply.BadRequest("the body is not UTF-8; send text, or encode the bytes, for example in base64")
	}
	return append([]byte{}, ctx.PostBody()...), nil
}
