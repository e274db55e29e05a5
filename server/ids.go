package server

import "github.com/valyala/fasthttp"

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
	}
	return s.sendID(ctx, shape)
}

func (s *service) sendID(ctx *fasthttp.RequestCtx, shape *shape) error {
	if ctx.IsHead() {
		return s.IDs.Ready()
	}
	id, err := s.IDs.Next()
	if err != nil {
		return err
	}
	s.metrics.issued.Add(1)
	sendOne(ctx, shape, int64(id))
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
	if err := s.batches.send(ctx, shape, &runValues{issue: s.IDs.AppendRuns}, count); err != nil {
		return err
	}
	s.metrics.issued.Add(int64(count))
	return nil
}
