package api

import (
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

var (
	jsonID  = reply.JSONValue("id")
	jsonIDs = reply.JSONList("ids")
)

// IDs serves Snowflake IDs and UUIDs.
type IDs struct {
	Source IDSource
	// Issued counts the Snowflake IDs.
	Issued  atomic.Int64
	batches reply.Batches
}

func (s *IDs) routes(keys *Keys) []route.Route {
	access := route.Access{AnyOf: auth.IDs}
	return []route.Route{
		{Pattern: "/id", Methods: route.Read, Access: access, Handle: keys.idempotent(s.serveID)},
		{Pattern: "/ids", Methods: route.Read, Access: access, Handle: keys.idempotent(s.serveIDs)},
		{Pattern: "/uuid", Methods: route.Read, Access: access, Handle: keys.idempotent(s.serveUUID)},
		{Pattern: decodePrefix + "{id}", Methods: route.Read, Access: route.Access{AnyOf: auth.IDs | auth.Monitor}, Handle: s.serveDecode},
	}
}

// serveID is the hot path, and must not allocate.
func (s *IDs) serveID(ctx *fasthttp.RequestCtx) error {
	shape, err := route.Negotiate(ctx, jsonID)
	switch {
	case err != nil:
		return err
	case ctx.QueryArgs().Has("count"):
		return reply.BadRequest("/id gives one ID and takes no count; use /ids?count=N")
	}
	return s.Send(ctx, shape)
}

// Send answers with one ID. For HEAD it only checks that it could.
func (s *IDs) Send(ctx *fasthttp.RequestCtx, shape *reply.Shape) error {
	if ctx.IsHead() {
		return s.Source.Ready()
	}
	id, err := s.Source.Next()
	if err != nil {
		return err
	}
	s.Issued.Add(1)
	reply.Number(ctx, shape, int64(id))
	return nil
}

func (s *IDs) serveIDs(ctx *fasthttp.RequestCtx) error {
	shape, err := route.Negotiate(ctx, jsonIDs)
	if err != nil {
		return err
	}
	count, err := route.Count(ctx)
	if err != nil {
		return err
	}
	if ctx.IsHead() {
		return s.Source.Ready()
	}
	if err := s.batches.Send(ctx, shape, &reply.Runs{Issue: s.Source.AppendRuns}, count); err != nil {
		return err
	}
	s.Issued.Add(int64(count))
	return nil
}
