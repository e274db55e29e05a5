package route

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/listen"
	"github.com/firn-id/firn/server/internal/reply"
)

// Router is a [listen.Handler]. Its fields and its routes are set before it serves.
type Router struct {
	// Tokens, Rate and AccessLog may each be nil.
	Tokens    *auth.File
	Rate      *admit.Rate
	AccessLog *zerolog.Logger
	Errors    *reply.Explainer
	// TrustedProxies may name the caller in X-Forwarded-For.
	TrustedProxies []netip.Prefix
	// HeaderBytes is the listener's limit, for the error that names it.
	HeaderBytes int
	// Draining is set when the node begins to stop.
	Draining atomic.Bool

	table table
}

// SetRoutes gives the router all its routes.
func (r *Router) SetRoutes(routes []Route) { r.table = newTable(routes) }

// Routes returns the routes. The last, "other", stands for every path that has none.
func (r *Router) Routes() (routes []Route) {
	for _, e := range r.table.entries {
		routes = append(routes, e.Route)
	}
	return routes
}

// Serve answers a request.
func (r *Router) Serve(ctx *fasthttp.RequestCtx) {
	var began time.Time
	if r.AccessLog != nil {
		began = time.Now()
	}
	e := r.table.find(sentPath(ctx))
	if err := r.handle(ctx, &e.Route); err != nil {
		r.fail(ctx, &e.Route, err)
	}
	r.finish(ctx, e)
	if r.AccessLog != nil {
		r.logAccess(ctx, e).Dur("took", time.Since(began)).Msg("request")
	}
}

func (r *Router) handle(ctx *fasthttp.RequestCtx, route *Route) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if bytes.Count(ctx.URI().QueryString(), []byte("&")) >= maxParameters {
		return reply.BadRequest("the query has over %d parameters; send fewer", maxParameters)
	}
	if err := r.admit(ctx, &route.Access); err != nil {
		return err
	}
	if route.Methods != nil && !slices.Contains(route.Methods, string(ctx.Method())) {
		allowed := strings.Join(route.Methods, ", ")
		ctx.Response.Header.Set(fasthttp.HeaderAllow, allowed)
		return reply.Errorf(errcode.MethodNotAllowed, "%s takes only %s", route.Pattern, allowed)
	}
	return route.Handle(ctx)
}

func (r *Router) fail(ctx *fasthttp.RequestCtx, route *Route, err error) {
	answer := r.Errors.Failed(err)
	// These messages may name the store, its user or its folder.
	if (answer.Status() >= fasthttp.StatusInternalServerError || answer.Code == errcode.UnknownSpace) && r.isStranger(ctx, &route.Access) {
		answer = answer.WithoutDetails()
	}
	if route.Fail != nil {
		route.Fail(ctx, answer)
	} else {
		answer.Send(ctx)
	}
}

// Refuse answers a request that could not be read, or that the listener has no room for.
func (r *Router) Refuse(ctx *fasthttp.RequestCtx, cause error) {
	r.Errors.Failed(r.whyRefused(cause)).Send(ctx)
	r.finish(ctx, r.table.other)
	if r.AccessLog != nil {
		r.logAccess(ctx, r.table.other).Msg("request")
	}
}

// whyRefused never repeats the cause's text, which may quote the request.
func (r *Router) whyRefused(cause error) *reply.Error {
	_, headerTooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](cause)
	network, ok := errors.AsType[net.Error](cause)
	timedOut := ok && network.Timeout()
	switch {
	case errors.Is(cause, listen.ErrAllBusy):
		return reply.Errorf(errcode.Overloaded, "every connection that the node allows is busy; try again, or ask another node")
	case errors.Is(cause, listen.ErrNoMemory):
		return reply.Errorf(errcode.Overloaded, "too many large or slow requests are in flight; try again, or send a smaller one in one piece")
	case errors.Is(cause, listen.ErrPlainHTTP):
		return reply.BadRequest("this port speaks TLS; use https://")
	case headerTooLarge:
		return reply.Errorf(errcode.HeaderTooLarge, "the request line and headers are over %d bytes; send fewer or shorter ones", r.HeaderBytes)
	case errors.Is(cause, fasthttp.ErrBodyTooLarge):
		return reply.Errorf(errcode.BodyTooLarge, "the body is over %d bytes; send a smaller one", listen.MaxBodyBytes)
	case timedOut && r.Draining.Load():
		return reply.ErrStopping
	case timedOut:
		return reply.Errorf(errcode.RequestTimeout, "the request did not arrive in time; send it whole, without pauses")
	}
	return reply.BadRequest("the request is not valid HTTP/1.1; check its first line, its headers, and that the client speaks plain HTTP")
}

// finish does what every response needs.
func (r *Router) finish(ctx *fasthttp.RequestCtx, e *entry) {
	ctx.Response.Header.SetCanonical([]byte(fasthttp.HeaderCacheControl), []byte("no-store"))
	if r.Draining.Load() {
		ctx.SetConnectionClose() // so that clients move to another node while this one still answers
	}
	e.requests[ctx.Response.StatusCode()].Add(1)
}

// EachCount tells how many requests each route has answered with each status.
func (r *Router) EachCount(visit func(pattern string, status int, count int64)) {
	for _, e := range r.table.entries {
		for status := range e.requests {
			if count := e.requests[status].Load(); count > 0 {
				visit(e.Pattern, status, count)
			}
		}
	}
}

// logAccess names the route and not the path, which is the client's text and may hold a secret.
func (r *Router) logAccess(ctx *fasthttp.RequestCtx, e *entry) *zerolog.Event {
	method := "other"
	if slices.Contains(e.Methods, string(ctx.Method())) || e != r.table.other && e.Methods == nil && (ctx.IsGet() || ctx.IsPost()) {
		method = string(ctx.Method())
	}
	event := r.AccessLog.Info()
	if token := Token(ctx); token != nil {
		event = event.Str("token", token.Name)
	}
	if len(r.TrustedProxies) > 0 {
		event = event.Stringer("caller", r.address(ctx))
	}
	return event.Stringer("remote", ctx.RemoteAddr()).Str("method", method).
		Str("route", e.Pattern).Int("status", ctx.Response.StatusCode())
}
