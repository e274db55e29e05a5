package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

// maxRecordedSerials of the longest numbers, escaped for JSON, fit once.MaxResultBytes.
const maxRecordedSerials = 64

// A number's text has no control character, so JSON needs only these two escaped.
var jsonEscaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

func hasKeyOrRef(ctx *fasthttp.RequestCtx) bool {
	return ctx.QueryArgs().Has("key") || ctx.QueryArgs().Has("ref")
}

func notKeyed(name string) error {
	return reply.BadRequest("tag %s is not keyed, so it takes no key and no ref", name)
}

// textParam refuses an empty value, which is more likely an unset variable than a wish to have none.
func textParam(ctx *fasthttp.RequestCtx, name string) (string, error) {
	value, given, err := route.Param(ctx, name)
	if given && len(value) == 0 {
		return "", reply.BadRequest("%s is empty; give 1 to %d bytes of UTF-8", name, serial.MaxKeyBytes)
	}
	return string(value), err
}

// sendSerials answers with business numbers. For HEAD it only checks the request.
func (s *Counters) sendSerials(ctx *fasthttp.RequestCtx, shape *reply.Shape, tag serial.Tag, count int) error {
	key, keyErr := textParam(ctx, "key")
	ref, refErr := textParam(ctx, "ref")
	request := serial.Request{Key: key, Ref: ref, Count: count}
	if err := cmp.Or(keyErr, refErr, tag.Check(request)); err != nil || ctx.IsHead() {
		return err
	}
	if count > maxRecordedSerials && len(ctx.Request.Header.Peek(headerIdempotencyKey)) > 0 {
		return reply.BadRequest("count %d: with an Idempotency-Key, want %d business numbers at most, so that the answer can be recorded", count, maxRecordedSerials)
	}
	issue := func() (numbers []string, err error) {
		err = s.waits.bufferFirst(ctx, func(wait context.Context) (err error) {
			numbers, err = tag.Issue(wait, request)
			return err
		})
		for i := 0; i < len(numbers) && shape != reply.Lines; i++ {
			numbers[i] = jsonEscaper.Replace(numbers[i])
		}
		return numbers, err
	}
	if count > 1 {
		// Numbers may be long, so each batch counts as a large one.
		return reply.Batches{Usual: s.batches.Large, Large: s.batches.Large}.Send(ctx, shape, &serialValues{issue: issue}, count)
	}
	numbers, err := issue()
	if err == nil {
		ctx.SetBodyString(shape.Head)
		ctx.Response.AppendBodyString(numbers[0])
		ctx.Response.AppendBodyString(shape.Tail)
	}
	return err
}

// serialValues is a batch of business numbers.
type serialValues struct {
	issue   func() ([]string, error)
	numbers []string // what is still to be sent
}

func (v *serialValues) Reserve(int) (textBytes int, err error) {
	v.numbers, err = v.issue()
	for _, number := range v.numbers {
		textBytes += len(number)
	}
	return textBytes, err
}

func (v *serialValues) AppendNext(dst []byte, count int, separator string) []byte {
	for _, number := range v.numbers[:count] {
		dst = append(append(dst, number...), separator...)
	}
	v.numbers = v.numbers[count:]
	return dst
}

// explain tells a counter that was retired from one that has run out, which look the same in the store.
func (s *Counters) explain(ctx *fasthttp.RequestCtx, name string, err error) error {
	if s.Serials == nil || !errors.Is(err, segment.ErrExhausted) {
		return err
	}
	if retired := s.lookUp(ctx, func(wait context.Context) error { return s.Serials.CheckRetired(wait, name) }); errors.Is(retired, serial.ErrRetired) {
		return retired
	}
	return err
}
