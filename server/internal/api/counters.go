package api

import (
	"context"
	"errors"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	seqPrefix   = "/seq/"
	rangePrefix = "/range/"
)

var (
	errNoCounters = reply.Errorf(errcode.NotSupported, "this node has no store for counters; start it with one")
	errSpaceTag   = reply.Errorf(errcode.UnknownTag, "no such tag: names that start with %s are kept for code spaces; use /codes/{space}", shortcode.CounterPrefix)
)

// Counters serves tags. It has its own pools, so that a stalled store holds up nothing else.
type Counters struct {
	// Allocator is nil on a node without counters.
	Allocator *segment.Allocator
	// Serials is nil on a node without business numbers.
	Serials serial.Issuer
	batches reply.Batches
	waits   storeWaits
	// lookUps is smaller than waits, so that a flood of unknown names leaves slots for the known ones.
	lookUps *admit.Pool
}

func (s *Counters) routes(keys *Keys) []route.Route {
	access := func(prefix string) route.Access { return route.Access{AnyOf: auth.Seq, Name: route.RestAsName(prefix)} }
	return []route.Route{
		{Pattern: seqPrefix + "{tag}", Methods: route.Read, Access: access(seqPrefix), Handle: keys.idempotent(s.serveSeq)},
		{Pattern: rangePrefix + "{tag}", Methods: route.Read, Access: access(rangePrefix), Handle: keys.idempotent(s.serveRange)},
	}
}

// serveSeq must not allocate for a single value.
func (s *Counters) serveSeq(ctx *fasthttp.RequestCtx) error {
	shape, count, err := route.ShapeAndCount(ctx, jsonID, jsonIDs)
	if err != nil {
		return err
	}
	name := route.Rest(ctx, seqPrefix)
	counter, tag, err := s.findAny(ctx, name)
	switch {
	case err != nil:
		return err
	case tag != nil:
		return s.sendSerials(ctx, shape, tag, count)
	case hasKeyOrRef(ctx):
		return notKeyed(name)
	}
	return s.explain(ctx, name, s.send(ctx, shape, counter, count))
}

func (s *Counters) serveRange(ctx *fasthttp.RequestCtx) error {
	if ctx.QueryArgs().Has("count") {
		return reply.BadRequest("a range has up to the tag's step of values and takes no count; use /seq/{tag}?count=N")
	}
	if hasKeyOrRef(ctx) {
		return reply.BadRequest("a range takes no key and no ref; use /seq/{tag} for a keyed tag")
	}
	r, err := s.NextRange(ctx, route.Rest(ctx, rangePrefix))
	if err != nil {
		return err
	}
	if ctx.IsHead() {
		ctx.SetContentType(reply.TypeJSON)
		return nil
	}
	return reply.JSON(ctx, struct {
		First int64 `json:"first,string"`
		Count int64 `json:"count"`
		Delta int64 `json:"delta"`
	}(r))
}

// findAny returns the plain counter, or else the tag of business numbers.
func (s *Counters) findAny(ctx *fasthttp.RequestCtx, name string) (counter *segment.Counter, tag serial.Tag, err error) {
	if s.Allocator == nil {
		return nil, nil, errNoCounters
	}
	// Drawing from a space's counter would use up its codes.
	if strings.HasPrefix(name, shortcode.CounterPrefix) {
		return nil, nil, errSpaceTag
	}
	if counter, tag, err = s.ask(noWait, name); !errors.Is(err, errWouldWait) {
		return counter, tag, err
	}
	err = s.lookUp(ctx, func(wait context.Context) (err error) {
		counter, tag, err = s.ask(wait, name)
		return err
	})
	return counter, tag, err
}

func (s *Counters) ask(wait context.Context, name string) (*segment.Counter, serial.Tag, error) {
	if s.Serials != nil {
		if tag, err := s.Serials.Find(wait, name); tag != nil || err != nil {
			return nil, tag, err
		}
	}
	counter, err := s.Allocator.Counter(wait, name)
	if s.Serials != nil && errors.Is(err, segment.ErrUnknownTag) {
		if tag, failure := s.Serials.FindNow(wait, name); tag != nil || failure != nil {
			return nil, tag, failure
		}
	}
	return counter, nil, err
}

// find is for the routes that give only plain numbers.
func (s *Counters) find(ctx *fasthttp.RequestCtx, name string) (*segment.Counter, error) {
	counter, tag, err := s.findAny(ctx, name)
	if tag != nil {
		return nil, reply.Errorf(errcode.WrongKind, "tag %s has business numbers, which only %s%[1]s gives", name, seqPrefix)
	}
	return counter, err
}

// lookUp runs a call that asks the store for a name, or refuses.
func (s *Counters) lookUp(ctx *fasthttp.RequestCtx, call func(wait context.Context) error) error {
	slot, ok := s.lookUps.Take(waitUnits(ctx))
	if !ok {
		return reply.ErrTooManyWaiting
	}
	defer slot.Release()
	return s.waits.withSlot(ctx, call)
}

// Check returns why there is no such tag to serve, or nil.
func (s *Counters) Check(ctx *fasthttp.RequestCtx, tag string) error {
	_, err := s.find(ctx, tag)
	return err
}

// NameInAnyCase returns the name of the tag that has the given one, or else has it in another case.
func (s *Counters) NameInAnyCase(ctx *fasthttp.RequestCtx, name string) (string, error) {
	err := s.Check(ctx, name)
	if errors.Is(err, segment.ErrUnknownTag) {
		_ = s.lookUp(ctx, func(wait context.Context) error { // on any failure, the first error stands
			other, failure := s.Allocator.OtherCase(wait, name)
			if failure == nil {
				name, err = other, nil
			}
			return failure
		})
	}
	return name, err
}

// Send answers with a tag's next values. For HEAD it only finds the tag.
func (s *Counters) Send(ctx *fasthttp.RequestCtx, shape *reply.Shape, tag string, count int) error {
	counter, err := s.find(ctx, tag)
	if err != nil {
		return err
	}
	return s.explain(ctx, tag, s.send(ctx, shape, counter, count))
}

func (s *Counters) send(ctx *fasthttp.RequestCtx, shape *reply.Shape, counter *segment.Counter, count int) error {
	switch {
	case ctx.IsHead():
		return nil
	case count > 1:
		return s.batches.Send(ctx, shape, s.values(ctx, counter), count)
	}
	return s.waits.bufferFirst(ctx, func(wait context.Context) error {
		value, err := counter.Next(wait)
		if err == nil {
			reply.Number(ctx, shape, value)
		}
		return err
	})
}

func (s *Counters) values(ctx *fasthttp.RequestCtx, counter *segment.Counter) *reply.Runs {
	return &reply.Runs{Issue: func(dst []snowflake.Run, count int) ([]snowflake.Run, error) {
		err := s.waits.bufferFirst(ctx, func(wait context.Context) error {
			var few [2]segment.Range
			ranges, err := counter.AppendRanges(wait, few[:0], count)
			for _, r := range ranges {
				dst = append(dst, snowflake.Run{First: snowflake.ID(r.First), Count: int(r.Count), Step: r.Delta})
			}
			return err
		})
		return dst, err
	}}
}

// NextRange takes a range for the client to serve. For HEAD it only finds the tag.
func (s *Counters) NextRange(ctx *fasthttp.RequestCtx, tag string) (r segment.Range, err error) {
	counter, err := s.find(ctx, tag)
	if err != nil || ctx.IsHead() {
		return r, err
	}
	err = s.waits.bufferFirst(ctx, func(wait context.Context) (err error) {
		r, err = counter.NextRange(wait)
		return err
	})
	return r, s.explain(ctx, tag, err)
}

// Waiting returns how many requests are waiting for the store.
func (s *Counters) Waiting() int { return s.waits.Holders() }
