package compat

import (
	"regexp"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

// spellings matches what Spring MVC 4, on which Leaf and Tinyid run, takes for a route's pattern: also
// doubled slashes, ;parameters after a segment, and a suffix or a slash at the end.
func spellings(pattern string) *regexp.Regexp {
	const parameters = `(;[^/]*)?`
	fixed, _, hasName := strings.Cut(pattern[1:], "{")
	if fixed = strings.ReplaceAll(fixed, "/", parameters+"/+"); hasName {
		return regexp.MustCompile(`^/` + fixed)
	}
	return regexp.MustCompile(`^/` + fixed + `(\.[^/]*)?` + parameters + `/*$`)
}

// labelText gives bare text the type that the caller accepts, as Spring does. RestTemplate reads a
// Long only from application/json.
func labelText(ctx *fasthttp.RequestCtx) {
	if route.RanksJSONFirst(ctx) {
		ctx.SetContentType(reply.TypeJSON)
	} else {
		ctx.SetContentType(reply.TypeText)
	}
}
