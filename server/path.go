package server

import (
	"bytes"
	"net/url"
	"strings"
	"unsafe"

	"github.com/valyala/fasthttp"
)

// sentPath forgives only the doubled slash that a base URL with a final one leaves at the start.
func sentPath(ctx *fasthttp.RequestCtx) []byte {
	path := ctx.URI().PathOriginal()
	for bytes.HasPrefix(path, []byte("//")) {
		path = path[1:]
	}
	return path
}

// pathParam returns what follows the route's prefix, which is valid only during the request. A broken
// escape stays as it is, for the route to refuse.
func pathParam(ctx *fasthttp.RequestCtx, prefix string) string {
	sent := sentPath(ctx)[len(prefix):]
	text := unsafe.String(unsafe.SliceData(sent), len(sent)) // a copy of over 32 bytes would allocate
	if unescaped, err := url.PathUnescape(text); err == nil {
		return unescaped
	}
	return text
}

// wholeName reads the name that a handler gets from pathParam.
func wholeName(prefix string) func(*fasthttp.RequestCtx) (string, error) {
	return func(ctx *fasthttp.RequestCtx) (string, error) { return pathParam(ctx, prefix), nil }
}

// firstName reads the name that a handler gets first from pathPair.
func firstName(prefix string) func(*fasthttp.RequestCtx) (string, error) {
	return func(ctx *fasthttp.RequestCtx) (string, error) {
		name, _, err := pathPair(ctx, prefix)
		return name, err
	}
}

// pathPair returns copies of the segment that follows the route's prefix and of all after that. A
// broken escape is an error, since it would otherwise be a second spelling of its own escaped form.
func pathPair(ctx *fasthttp.RequestCtx, prefix string) (first, rest string, err error) {
	first, rest, _ = strings.Cut(string(sentPath(ctx)[len(prefix):]), "/")
	if first, err = url.PathUnescape(first); err == nil {
		rest, err = url.PathUnescape(rest)
	}
	if err != nil {
		return "", "", badRequest("the path has an %v; write a percent sign as %%25", err)
	}
	return first, rest, nil
}
