package server

import (
	"bytes"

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
	routeWorkers
	routePage
	routeOpenAPI
	routeLeafCache
	routeLeafDB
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
	case "/workers":
		return routeWorkers
	case "/":
		return routePage
	case "/openapi.json":
		return routeOpenAPI
	case "/cache":
		return routeLeafCache
	case "/db":
		return routeLeafDB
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

// routeTable says of each route what it is called, what it takes, who may use it and what answers it.
func (s *service) routeTable() [routeCount]route {
	var (
		read       = []string{fasthttp.MethodGet, fasthttp.MethodHead}
		post       = []string{fasthttp.MethodPost}
		health     = access{open: true, unmetered: true}
		anyToken   = access{anyOf: allRights}
		ids        = access{anyOf: rightIDs}
		decoding   = access{anyOf: rightIDs | rightMonitor}
		monitor    = access{anyOf: rightMonitor}
		makesCodes = access{anyOf: rightCodesWrite, name: firstName(codesPrefix)}
		oneCode    = access{anyOf: rightCodesRead, toDelete: rightCodesWrite, name: firstName(codesPrefix)}
		onceScope  = access{anyOf: rightOnce, name: firstName(oncePrefix)}
	)
	tagAfter := func(prefix string) access { return access{anyOf: rightSeq, name: wholeName(prefix)} }
	return [routeCount]route{
		routeOther:  {"other", nil, anyToken, s.notFound},
		routeNext:   {"/id", read, ids, s.idempotent(s.serveID)},
		routeBatch:  {"/ids", read, ids, s.idempotent(s.serveIDs)},
		routeSeq:    {seqPrefix + "{tag}", read, tagAfter(seqPrefix), s.idempotent(s.serveSeq)},
		routeRange:  {rangePrefix + "{tag}", read, tagAfter(rangePrefix), s.idempotent(s.serveRange)},
		routeDecode: {decodePrefix + "{id}", read, decoding, s.serveDecode},
		routeUUID:   {"/uuid", read, ids, s.idempotent(s.serveUUID)},

		routeHealth:  {"/healthz", read, health, serveHealth},
		routeReady:   {"/readyz", read, health, s.serveReady},
		routeStatus:  {"/status", read, monitor, s.serveStatus},
		routeMetrics: {"/metrics", read, monitor, s.serveMetrics},
		routeWorkers: {"/workers", read, monitor, s.serveWorkers},
		routePage:    {"/", read, monitor, s.servePage},
		routeOpenAPI: {"/openapi.json", read, anyToken, s.serveOpenAPI},

		routeIssueCodes: {codesPrefix + "{space}", post, makesCodes, s.idempotent(s.serveIssueCodes)},
		routeCode:       {codesPrefix + "{space}/{code}", append(read, fasthttp.MethodDelete), oneCode, s.serveCode},
		routeEncode:     {codesPrefix + "{space}/" + encodeInfix + "{number}", read, makesCodes, s.serveEncode},
		routeRedirect:   {redirectPrefix + "{space}/{code}", read, access{open: true}, s.serveRedirect},
		routeOnce:       {oncePrefix + "{scope}/{key}", append(post, fasthttp.MethodPut, fasthttp.MethodDelete), onceScope, s.serveOnce},

		routeLeafSnowflake: {leafSnowflakePrefix + "{key}", nil, ids, s.asLeaf(s.serveLeafSnowflake)},
		routeLeafSegment:   {leafSegmentPrefix + "{tag}", nil, tagAfter(leafSegmentPrefix), s.asLeaf(s.serveLeafSegment)},
		routeLeafDecode:    {leafDecodePath, nil, decoding, s.serveLeafDecode},
		routeLeafCache:     {"/cache", read, monitor, s.serveLeafView},
		routeLeafDB:        {"/db", read, monitor, s.serveLeafView},

		routeTinyidIDs:           s.tinyidRoute(tinyidIDsPath, &tinyidJSON, s.serveTinyidIDs),
		routeTinyidIDsSimple:     s.tinyidRoute(tinyidIDsSimplePath, &tinyidSimple, s.serveTinyidIDs),
		routeTinyidSegment:       s.tinyidRoute(tinyidSegmentPath, &tinyidJSON, s.serveTinyidSegment),
		routeTinyidSegmentSimple: s.tinyidRoute(tinyidSegmentSimplePath, &tinyidSimple, s.serveTinyidSegment),
	}
}
