package server

import (
	"strconv"

	"github.com/valyala/fasthttp"
)

var (
	jsonID  = jsonValue("id")
	jsonIDs = jsonList("ids")
)

// serveID is the hot path, and must not allocate.
func (s *service) serveID(ctx *fasthttp.RequestCtx) error {
	shape, err := negotiate(ctx, &jsonID)
	switch {
	case err != nil:
		return err
	case ctx.QueryArgs().Has("count"):
		return badRequest("/id gives one ID and takes no count; use /ids?count=N")
	case ctx.IsHead():
		return s.IDs.Ready()
	}
	id, err := s.IDs.Next()
	if err != nil {
		return err
	}
	s.metrics.issued.Add(1)
	var buffer [32]byte
	text := strconv.AppendInt(append(buffer[:0], shape.head...), int64(id), 10)
	ctx.SetBody(append(text, shape.tail...))
	return nil
}

func (s *service) serveIDs(ctx *fasthttp.RequestCtx) error {
	shape, err := negotiate(ctx, &jsonIDs)
	if err != nil {
		return err
	}
	count, err := countParam(ctx)
	if err != nil {
		return err
	}
	if ctx.IsHead() {
		return s.IDs.Ready()
	}
	if err := s.sendBatch(ctx, shape, &runValues{issue: s.IDs.AppendRuns}, count); err != nil {
		return err
	}
	s.metrics.issued.Add(int64(count))
	return nil
}
