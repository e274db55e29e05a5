package server

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
)

// routeID indexes the route table and the request counters.
type routeID int

const (
	routeOther routeID = iota
	routeNext
	routeBatch
	routeSeq
	routeRange
	routeDecode
	routeUUID
	routeIssueCodes
	routeCode
	routeEncode
	routeRedirect
	routeOnce
	routeHealth
	routeReady
	routeStatus
	routeMetrics
	routeLeafSnowflake
	routeLeafSegment
	routeLeafDecode
	routeTinyidIDs
	routeTinyidIDsSimple
	routeTinyidSegment
	routeTinyidSegmentSimple
	routeCount
)

// match goes by the path as it was sent, since normalising it would turn the tag "a/../b" into
// another tag, and "../id" into another route.
func match(path []byte) routeID {
	switch string(path) {
	case "/id":
		return routeNext
	case "/ids":
		return routeBatch
	case "/uuid":
		return routeUUID
	case "/healthz":
		return routeHealth
	case "/readyz":
		return routeReady
	case "/status":
		return routeStatus
	case "/metrics":
		return routeMetrics
	case leafDecodePath:
		return routeLeafDecode
	case tinyidIDsPath:
		return routeTinyidIDs
	case tinyidIDsSimplePath:
		return routeTinyidIDsSimple
	case tinyidSegmentPath:
		return routeTinyidSegment
	case tinyidSegmentSimplePath:
		return routeTinyidSegmentSimple
	}
	switch {
	case bytes.HasPrefix(path, []byte(seqPrefix)):
		return routeSeq
	case bytes.HasPrefix(path, []byte(leafSegmentPrefix)):
		return routeLeafSegment
	case bytes.HasPrefix(path, []byte(leafSnowflakePrefix)):
		return routeLeafSnowflake
	case bytes.HasPrefix(path, []byte(rangePrefix)):
		return routeRange
	case bytes.HasPrefix(path, []byte(decodePrefix)):
		return routeDecode
	case bytes.HasPrefix(path, []byte(codesPrefix)):
		return matchCodes(path[len(codesPrefix):])
	case bytes.HasPrefix(path, []byte(redirectPrefix)):
		return routeRedirect
	case bytes.HasPrefix(path, []byte(oncePrefix)):
		return routeOnce
	}
	return routeOther
}

// handler answers, or returns an error for service.fail to answer.
type handler func(*fasthttp.RequestCtx) error

type route struct {
	pattern string   // stands for the path in metrics and logs
	methods []string // nil allows any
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

	// Counters and codes have their own, so that batches that wait for the store do not hold up /ids.
	batches, counterBatches, codeBatches batchSlots
	codeMemory, keyedMemory              budget
	usage                                usageCache
	storeWaits                           chan struct{}
	storeLog                             zerolog.Logger
	surveying                            sync.Mutex // one survey of the counters at a time bounds their memory
}

func newService(options Options, limits limits, backend Backend, conns *connections) *service {
	s := &service{
		Backend:        backend,
		options:        options,
		faultLog:       sparingly(options.Log),
		batches:        newBatchSlots(limits),
		counterBatches: newBatchSlots(limits),
		codeBatches:    newBatchSlots(limits),
		codeMemory:     budget{limitBytes: limits.codeBytes},
		keyedMemory:    budget{limitBytes: limits.keyedBytes},
		storeWaits:     make(chan struct{}, limits.storeWaits),
		storeLog:       sparingly(options.Log),
	}
	s.usage = usageCache{codes: backend.Codes, maxAge: limits.usageMaxAge, explain: s.translate}
	read := []string{fasthttp.MethodGet, fasthttp.MethodHead}
	s.routes = [routeCount]route{
		routeOther:   {"other", nil, s.notFound},
		routeNext:    {"/id", read, s.idempotent(s.serveID)},
		routeBatch:   {"/ids", read, s.idempotent(s.serveIDs)},
		routeSeq:     {seqPrefix + "{tag}", read, s.idempotent(s.serveSeq)},
		routeRange:   {rangePrefix + "{tag}", read, s.idempotent(s.serveRange)},
		routeDecode:  {decodePrefix + "{id}", read, s.serveDecode},
		routeUUID:    {"/uuid", read, s.idempotent(s.serveUUID)},
		routeHealth:  {"/healthz", read, serveHealth},
		routeReady:   {"/readyz", read, s.serveReady},
		routeStatus:  {"/status", read, s.serveStatus},
		routeMetrics: {"/metrics", read, s.serveMetrics},

		routeIssueCodes: {codesPrefix + "{space}", []string{fasthttp.MethodPost}, s.idempotent(s.serveIssueCodes)},
		routeCode:       {codesPrefix + "{space}/{code}", append(read, fasthttp.MethodDelete), s.serveCode},
		routeEncode:     {codesPrefix + "{space}/" + encodeInfix + "{number}", read, s.serveEncode},
		routeRedirect:   {redirectPrefix + "{space}/{code}", read, s.serveRedirect},
		routeOnce:       {oncePrefix + "{scope}/{key}", []string{fasthttp.MethodPost, fasthttp.MethodPut, fasthttp.MethodDelete}, s.serveOnce},

		routeLeafSnowflake: {leafSnowflakePrefix + "{key}", nil, s.asLeaf(s.serveLeafSnowflake)},
		routeLeafSegment:   {leafSegmentPrefix + "{tag}", nil, s.asLeaf(s.serveLeafSegment)},
		routeLeafDecode:    {leafDecodePath, nil, s.serveLeafDecode},

		routeTinyidIDs:           {tinyidIDsPath, nil, s.asTinyid(&tinyidJSON, s.serveTinyidIDs)},
		routeTinyidIDsSimple:     {tinyidIDsSimplePath, nil, s.asTinyid(&tinyidSimple, s.serveTinyidIDs)},
		routeTinyidSegment:       {tinyidSegmentPath, nil, s.asTinyid(&tinyidJSON, s.serveTinyidSegment)},
		routeTinyidSegmentSimple: {tinyidSegmentSimplePath, nil, s.asTinyid(&tinyidSimple, s.serveTinyidSegment)},
	}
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
	if err := s.routes[id].serve(ctx); err != nil {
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

func (r *route) serve(ctx *fasthttp.RequestCtx) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	if r.methods != nil && !slices.Contains(r.methods, string(ctx.Method())) {
		allowed := strings.Join(r.methods, ", ")
		ctx.Response.Header.Set(fasthttp.HeaderAllow, allowed)
		return refusal(fasthttp.StatusMethodNotAllowed, codeMethodNotAllowed, "%s takes only %s", r.pattern, allowed)
	}
	// Counted before parsing, which allocates for each one.
	if bytes.Count(ctx.URI().QueryString(), []byte("&")) >= maxParameters {
		return badRequest("the query has over %d parameters; send fewer", maxParameters)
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
	return s.options.Log.Info().Stringer("remote", ctx.RemoteAddr()).Str("method", method).
		Str("route", s.routes[id].pattern).Int("status", ctx.Response.StatusCode())
}

func (s *service) notFound(*fasthttp.RequestCtx) error {
	var patterns []string
	for _, route := range s.routes[routeOther+1:] {
		patterns = append(patterns, route.pattern)
	}
	return refusal(fasthttp.StatusNotFound, codeNotFound, "no such route; there are %s", strings.Join(patterns, ", "))
}
