package server

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	seqPrefix   = "/seq/"
	rangePrefix = "/range/"
)

var (
	errNoCounters = refusal(fasthttp.StatusNotImplemented, codeNotSupported, "this node has no store for counters; start it with one")
	errSpaceTag   = refusal(fasthttp.StatusNotFound, codeUnknownTag, "no such tag: names that start with %s are kept for code spaces; use /codes/{space}", shortcode.CounterPrefix)
)

// serveSeq must not allocate for a single value.
func (s *service) serveSeq(ctx *fasthttp.RequestCtx) error {
	shape, count, err := oneOrMany(ctx, &jsonID, &jsonIDs)
	if err != nil {
		return err
	}
	return s.sendValues(ctx, shape, pathParam(ctx, seqPrefix), count)
}

func (s *service) serveRange(ctx *fasthttp.RequestCtx) error {
	if ctx.QueryArgs().Has("count") {
		return badRequest("a range has up to the tag's step of values and takes no count; use /seq/{tag}?count=N")
	}
	r, err := s.nextRange(ctx, pathParam(ctx, rangePrefix))
	if err != nil {
		return err
	}
	if ctx.IsHead() {
		ctx.SetContentType(contentTypeJSON)
		return nil
	}
	return sendJSON(&ctx.Response, struct {
		First int64 `json:"first,string"`
		Count int64 `json:"count"`
		Delta int64 `json:"delta"`
	}(r))
}

func (s *service) counter(wait context.Context, tag string) (*segment.Counter, error) {
	if s.Counters == nil {
		return nil, errNoCounters
	}
	// Drawing from a space's counter would use up its codes.
	if strings.HasPrefix(tag, shortcode.CounterPrefix) {
		return nil, errSpaceTag
	}
	return s.Counters.Counter(wait, tag)
}

// sendValues answers with a tag's next values. For HEAD it only finds the tag.
func (s *service) sendValues(ctx *fasthttp.RequestCtx, shape *shape, tag string, count int) error {
	wait := newStoreWait(s.counterGate)
	defer wait.end()
	counter, err := s.counter(wait, tag)
	switch {
	case err != nil || ctx.IsHead():
		return err
	case count > 1:
		return s.counterBatches.send(ctx, shape, counterValues(wait, counter), count)
	}
	value, err := counter.Next(wait)
	if err == nil {
		sendOne(ctx, shape, value)
	}
	return err
}

func counterValues(wait context.Context, counter *segment.Counter) *runValues {
	return &runValues{issue: func(dst []snowflake.Run, count int) ([]snowflake.Run, error) {
		var few [2]segment.Range
		ranges, err := counter.AppendRanges(wait, few[:0], count)
		for _, r := range ranges {
			dst = append(dst, snowflake.Run{First: snowflake.ID(r.First), Count: int(r.Count), Step: r.Delta})
		}
		return dst, err
	}}
}

// nextRange takes a range for the client to serve. For HEAD it only finds the tag.
func (s *service) nextRange(ctx *fasthttp.RequestCtx, tag string) (segment.Range, error) {
	wait := newStoreWait(s.counterGate)
	defer wait.end()
	counter, err := s.counter(wait, tag)
	if err != nil || ctx.IsHead() {
		return segment.Range{}, err
	}
	return counter.NextRange(wait)
}

// explainCounter returns what a client may see of an error of package segment, or nil for any other.
func explainCounter(err error) *httpError {
	if down := explainUnavailable(err); down != nil {
		return down
	}
	switch {
	case errors.Is(err, segment.ErrUnavailable) && errors.Is(err, errors.ErrUnsupported):
		return notSupported(err, segment.ErrUnavailable)
	case errors.Is(err, segment.ErrUnavailable):
		return storeUnavailable(err)
	case errors.Is(err, segment.ErrInvalid):
		return badRequest("%v", err)
	case errors.Is(err, segment.ErrUnknownTag):
		return refusal(fasthttp.StatusNotFound, codeUnknownTag, "%v", err)
	case errors.Is(err, segment.ErrExhausted):
		return refusal(fasthttp.StatusConflict, codeCounterExhausted, "%v", err)
	case errors.Is(err, segment.ErrMovedBack):
		return unavailable(codeCounterMovedBack, err.Error(), 0)
	case errors.Is(err, segment.ErrOverloaded):
		return errTooManyWaiting
	}
	return nil
}

func storeUnavailable(cause error) *httpError {
	return unavailable(coordinator.CodeStoreUnavailable, "the store "+storeFault(cause)+"; try again, and see the node's log", 0)
}

// notSupported passes on a store's refusal, without the wrapper that calls it an outage.
func notSupported(err, wrapper error) *httpError {
	return refusal(fasthttp.StatusNotImplemented, codeNotSupported, "%s", strings.TrimPrefix(err.Error(), wrapper.Error()+": "))
}

// storeFault gives the kind of a failure in place of its text, which may name hosts, users and tables.
func storeFault(err error) string {
	network, ok := errors.AsType[net.Error](err)
	switch {
	case ok && network.Timeout():
		return "did not answer in time"
	case ok:
		return "cannot be reached"
	}
	return "failed"
}
