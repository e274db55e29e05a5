package route

import (
	"bytes"
	"net/url"
	"strings"
	"unsafe"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
)

// sentPath is not normalised, which would turn the tag "a/../b" into another tag. Only extra slashes
// at the start are dropped, as a base URL that ends in one leaves them.
func sentPath(ctx *fasthttp.RequestCtx) []byte {
	path := ctx.URI().PathOriginal()
	for bytes.HasPrefix(path, []byte("//")) {
		path = path[1:]
	}
	return path
}

// Rest returns what follows the route's prefix, which is valid only during the request. A broken
// escape stays as it is, for the route to refuse.
func Rest(ctx *fasthttp.RequestCtx, prefix string) string {
	sent := sentPath(ctx)[len(prefix):]
	text := unsafe.String(unsafe.SliceData(sent), len(sent)) // a copy of over 32 bytes would allocate
	if unescaped, err := url.PathUnescape(text); err == nil {
		return unescaped
	}
	return text
}

// Segment returns the path's nth segment, from 0, not counting empty ones or ;parameters, and all that
// follows it. Both are valid only during the request.
func Segment(ctx *fasthttp.RequestCtx, n int) (segment, after string) {
	sent := sentPath(ctx)
	after = unsafe.String(unsafe.SliceData(sent), len(sent))
	for range n + 1 {
		after = strings.TrimLeft(after, "/")
		end := strings.IndexByte(after, '/')
		if end < 0 {
			end = len(after)
		}
		segment, after = after[:end], after[end:]
	}
	segment, _, _ = strings.Cut(segment, ";")
	if unescaped, err := url.PathUnescape(segment); err == nil {
		segment = unescaped
	}
	return segment, after
}

// RestAsName is an [Access] Name for a handler that takes its name from Rest.
func RestAsName(prefix string) func(*fasthttp.RequestCtx) (string, error) {
	return func(ctx *fasthttp.RequestCtx) (string, error) { return Rest(ctx, prefix), nil }
}

// FirstAsName is an [Access] Name for a handler that takes its name from FirstAndRest.
func FirstAsName(prefix string) func(*fasthttp.RequestCtx) (string, error) {
	return func(ctx *fasthttp.RequestCtx) (string, error) {
		name, _, err := FirstAndRest(ctx, prefix)
		return name, err
	}
}

// FirstAndRest returns copies of the segment that follows the route's prefix and of all after that. A
// broken escape is an error, since it would otherwise be a second spelling of its own escaped form.
func FirstAndRest(ctx *fasthttp.RequestCtx, prefix string) (first, rest string, err error) {
	first, rest, _ = strings.Cut(string(sentPath(ctx)[len(prefix):]), "/")
	if first, err = url.PathUnescape(first); err == nil {
		rest, err = url.PathUnescape(rest)
	}
	if err != nil {
		return "", "", reply.BadRequest("the path has an %v; write a percent sign as %%25", err)
	}
	return first, rest, nil
}
