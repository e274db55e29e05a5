package api

import (
	"context"
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/listen"
	"github.com/firn-id/firn/server/internal/reply"
)

// waitUnitBytes is the size of request that takes one place among those that wait. A larger one
// takes more, so that waiting requests cannot use up the memory that other routes need.
const waitUnitBytes = 4 << 10

func waitUnits(ctx *fasthttp.RequestCtx) int {
	return listen.RequestBytes(&ctx.Request)/waitUnitBytes + 1
}

var errWouldWait = errors.New("the answer needs the store")

// noWait has ended already. Given it, packages segment and shortcode answer from memory if they can.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(errWouldWait)
	return ctx
}()

// storeWaits bounds the requests that wait for a store, each of which holds a connection, and
// times their waits. Families may share a pool, but each has its own times.
type storeWaits struct {
	*admit.Pool
	times *histogram
}

func waitsIn(pool *admit.Pool) storeWaits { return storeWaits{pool, new(histogram)} }

// bufferFirst lets call answer from memory, and repeats it with a slot only if it needs the store.
// So buffered values are served even when every slot is taken.
func (w storeWaits) bufferFirst(ctx *fasthttp.RequestCtx, call func(wait context.Context) error) error {
	if err := call(noWait); !errors.Is(err, errWouldWait) {
		return err
	}
	return w.withSlot(ctx, call)
}

// withSlot runs call with a slot, or refuses. A request that holds one already needs no second.
func (w storeWaits) withSlot(ctx *fasthttp.RequestCtx, call func(wait context.Context) error) error {
	if ctx.UserValue(w.Pool) == nil {
		slot, ok := w.Take(waitUnits(ctx))
		if !ok {
			return reply.ErrTooManyWaiting
		}
		defer slot.Release()
		ctx.SetUserValue(w.Pool, true)
		defer ctx.RemoveUserValue(w.Pool)
		defer w.times.observeSince(time.Now())
	}
	return call(context.Background()) // every call to a store sets its own timeout
}
