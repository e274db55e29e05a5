// Package route takes a request to its handler: it finds the route, checks the token and the rate,
// and answers the handler's error. It also reads paths and parameters for handlers.
package route

import (
	"bytes"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
)

// Handler answers a request, or returns an error for the router to answer.
type Handler func(*fasthttp.RequestCtx) error

// Route says what a path takes, who may use it and what answers it.
type Route struct {
	// Pattern is a path, or a prefix and then {names}. It stands for the path in metrics and logs.
	Pattern string
	// Match, unless nil, tells apart routes that share a prefix, by what follows it. The first to match wins.
	Match func(rest []byte) bool
	// Spellings, unless nil, gives the route other paths too, if they have no route of their own.
	Spellings *regexp.Regexp
	// Methods is nil for any.
	Methods []string
	Access  Access
	Handle  Handler
	// Fail, unless nil, answers errors in place of [reply.Error.Send].
	Fail func(*fasthttp.RequestCtx, *reply.Error)
}

// Read is the Methods of most routes.
var Read = []string{fasthttp.MethodGet, fasthttp.MethodHead}

// entry is a route in a table.
type entry struct {
	Route
	prefix   []byte            // the pattern up to its first {name}; nil without one
	requests [600]atomic.Int64 // by status
}

// table finds the route of a path without allocating.
type table struct {
	entries []*entry
	exact   map[string]*entry
	other   *entry
}

func newTable(routes []Route) table {
	t := table{exact: map[string]*entry{}}
	var patterns []string
	for _, route := range routes {
		e := &entry{Route: route}
		if prefix, _, hasNames := strings.Cut(route.Pattern, "{"); hasNames {
			e.prefix = []byte(prefix)
		} else {
			t.exact[route.Pattern] = e
		}
		t.entries, patterns = append(t.entries, e), append(patterns, route.Pattern)
	}
	notFound := reply.Errorf(errcode.NotFound, "no such route; there are %s", strings.Join(patterns, ", "))
	t.other = &entry{Route: Route{Pattern: "other", Access: Access{AnyOf: auth.Any}, Handle: func(*fasthttp.RequestCtx) error { return notFound }}}
	t.entries = append(t.entries, t.other)
	return t
}

func (t *table) find(path []byte) *entry {
	if e := t.exact[string(path)]; e != nil {
		return e
	}
	for _, e := range t.entries {
		if rest, ok := bytes.CutPrefix(path, e.prefix); ok && e.prefix != nil && (e.Match == nil || e.Match(rest)) {
			return e
		}
	}
	for _, e := range t.entries {
		if e.Spellings != nil && e.Spellings.Match(path) {
			return e
		}
	}
	return t.other
}
