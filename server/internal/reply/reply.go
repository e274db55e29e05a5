// Package reply writes answers: single values, streamed batches, JSON and errors.
package reply

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

// The content types of values.
const (
	TypeText = "text/plain; charset=utf-8"
	TypeJSON = "application/json"
)

// Shape is the text around and between the values of a response, none of which needs escaping.
type Shape struct{ ContentType, Head, Separator, Tail string }

// Lines is one value a line.
var Lines = &Shape{ContentType: TypeText, Separator: "\n", Tail: "\n"}

// JSONValue is an object with one string.
func JSONValue(key string) *Shape {
	return &Shape{ContentType: TypeJSON, Head: `{"` + key + `":"`, Tail: "\"}\n"}
}

// JSONList is an object with one list of strings.
func JSONList(key string) *Shape {
	return &Shape{ContentType: TypeJSON, Head: `{"` + key + `":["`, Separator: `","`, Tail: "\"]}\n"}
}

// Number answers with one number, and does not allocate.
func Number(ctx *fasthttp.RequestCtx, shape *Shape, number int64) {
	var buffer [64]byte
	text := strconv.AppendInt(append(buffer[:0], shape.Head...), number, 10)
	ctx.SetBody(append(text, shape.Tail...))
}

// JSON answers with a value in JSON.
func JSON[T any](ctx *fasthttp.RequestCtx, value T) error {
	body, err := json.Marshal(value)
	Bytes(ctx, TypeJSON, append(body, '\n'))
	return err
}

// Bytes answers with bytes that will not change. They are not copied, so the connection keeps no
// buffer of their size.
func Bytes(ctx *fasthttp.RequestCtx, contentType string, body []byte) {
	ctx.SetContentType(contentType)
	ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	ctx.Response.SetBodyRaw(body)
}

// Time formats a time as RFC 3339 in UTC, with milliseconds. It returns "" for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
