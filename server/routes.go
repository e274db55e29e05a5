package server

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
)

// handler answers, or returns an error for service.fail to answer.
type handler func(*fasthttp.RequestCtx) error

type route struct {
	pattern string   // stands for the path in metrics and logs
	methods []string // nil allows any
	access  access
	handle  handler
}

// service is the handlers of a running Server, with what they share.
type service struct {
	Backend
	options  Options
	faultLog zerolog.Logger
	routes   [routeCount]route
	metrics  *metrics
	draining atomic.Bool
	requests *allowances // nil without a rate limit
	misses   *missLimit  // nil without a limit

	// Counters and codes have their own, so that batches that wait for the store do not hold up /ids.
	batches, counterBatches, codeBatches batchSlots
	codeMemory, keyedMemory              budget
	usage                                usageCache
	counterGate, storeGate               *gate // the second is for codes and keys
	storeLog                             zerolog.Logger
	surveying                            sync.Mutex // one survey of the counters at a time bounds their memory
}

func newService(options Options, limits limits, backend Backend, conns *connections) *service {
	s := &service{
		Backend:        backend,
		options:        options,
		faultLog:       sparingly(options.Log),
		batches:        newBatchSlots(limits, &conns.lag),
		counterBatches: newBatchSlots(limits, &conns.lag),
		codeBatches:    newBatchSlots(limits, &conns.lag),
		codeMemory:     budget{limitBytes: limits.codeBytes},
		keyedMemory:    budget{limitBytes: limits.keyedBytes},
		storeGate:      newGate(limits.storeWaits, &conns.lag),
		counterGate:    newGate(limits.storeWaits, &conns.lag),
		storeLog:       sparingly(options.Log),
	}
	s.usage = usageCache{codes: backend.Codes, maxAge: limits.usageMaxAge, explain: s.explainUsage}
	if options.RateLimit > 0 {
		s.requests = newAllowances(options.RateLimit, time.Second, limits.callers)
	}
	if perMinute := cmp.Or(options.CodeMissLimit, defaultMissesPerMinute); perMinute > 0 {
		s.misses = &missLimit{newAllowances(perMinute, time.Minute, limits.callers)}
	}
	s.routes = s.routeTable()
	s.metrics = newMetrics(s, conns)
	return s
}

// httpServer sets no timeouts and no concurrency: connections enforces those.
func (s *service) httpServer() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                      s.handle,
		ErrorHandler:                 s.handleUnreadable,
		ConnState:                    trackPhase,
		Logger:                       new(zerolog.Nop()),
		ReadBufferSize:               maxHeaderBytes,
		WriteBufferSize:              writeBufferBytes,
		MaxRequestBodySize:           maxBodyBytes,
		DisablePreParseMultipartForm: true,
		SecureErrorLogMessage:        true,
		NoDefaultServerHeader:        true,
		LazyRequestTime:              !s.options.AccessLog,
	}
}

func (s *service) handle(ctx *fasthttp.RequestCtx) {
	c, tracked := ctx.Conn().(*conn)
	if tracked {
		c.enter(phaseAnswering)
	}
	id := match(sentPath(ctx))
	r := &s.routes[id]
	if err := s.serve(ctx, r); err != nil && r.access.tinyid != nil {
		r.access.tinyid.fail(ctx, s.explain(err))
	} else if err != nil {
		s.fail(ctx, err)
	}
	s.finish(ctx, id)
	if s.options.AccessLog {
		s.logAccess(ctx, id).Dur("took", time.Since(ctx.Time())).Msg("request")
	}
	if tracked && c.outgrows(&ctx.Request) {
		ctx.Request = fasthttp.Request{}
	}
}

// handleUnreadable answers a request that is malformed, too large or too slow.
func (s *service) handleUnreadable(ctx *fasthttp.RequestCtx, cause error) {
	if c, ok := ctx.Conn().(*conn); ok {
		if phase, _ := c.phase(); phase != phaseIdle {
			c.cutOff = true
			c.endIn(0, refusalTimeout) // counted from now, as a crowded node may have been slow to get here
		}
	}
	s.fail(ctx, s.explainUnreadable(cause))
	s.finish(ctx, routeOther)
	if s.options.AccessLog {
		s.logAccess(ctx, routeOther).Msg("request")
	}
	ctx.Request = fasthttp.Request{} // or the next connection would inherit its buffers
}

func (s *service) serve(ctx *fasthttp.RequestCtx, r *route) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	// Counted before parsing, which allocates for each one.
	if bytes.Count(ctx.URI().QueryString(), []byte("&")) >= maxParameters {
		return badRequest("the query has over %d parameters; send fewer", maxParameters)
	}
	if err := s.admit(ctx, &r.access); err != nil {
		return err
	}
	if r.methods != nil && !slices.Contains(r.methods, string(ctx.Method())) {
		allowed := strings.Join(r.methods, ", ")
		ctx.Response.Header.Set(fasthttp.HeaderAllow, allowed)
		return refusal(fasthttp.StatusMethodNotAllowed, codeMethodNotAllowed, "%s takes only %s", r.pattern, allowed)
	}
	return r.handle(ctx)
}

// finish does what every response needs.
func (s *service) finish(ctx *fasthttp.RequestCtx, id routeID) {
	ctx.Response.Header.SetCanonical([]byte(fasthttp.HeaderCacheControl), []byte("no-store"))
	if s.draining.Load() {
		ctx.SetConnectionClose() // so that clients move to another node while this one still answers
	}
	s.metrics.requests[id][ctx.Response.StatusCode()].Add(1)
}

// logAccess names the route and not the path, which is the client's text and may hold a secret.
func (s *service) logAccess(ctx *fasthttp.RequestCtx, id routeID) *zerolog.Event {
	method := "other"
	if slices.Contains(s.routes[id].methods, string(ctx.Method())) || id != routeOther && s.routes[id].methods == nil && (ctx.IsGet() || ctx.IsPost()) {
		method = string(ctx.Method())
	}
	event := s.options.Log.Info()
	if t := tokenOf(ctx); t != nil {
		event = event.Str("token", t.name)
	}
	return event.Stringer("remote", ctx.RemoteAddr()).Str("method", method).
		Str("route", s.routes[id].pattern).Int("status", ctx.Response.StatusCode())
}

func (s *service) notFound(*fasthttp.RequestCtx) error {
	var patterns []string
	for _, route := range s.routes[routeOther+1:] {
		patterns = append(patterns, route.pattern)
	}
	return refusal(fasthttp.StatusNotFound, codeNotFound, "no such route; there are %s", strings.Join(patterns, ", "))
}
