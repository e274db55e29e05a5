package server

import (
	"context"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
)

var errTooManyWaiting = unavailable(coordinator.CodeOverloaded, "too many requests are waiting for the store; try again", 0)

// storeWait is the context of one request's calls to package segment, which asks for Done only when
// it is about to wait. That is when the request needs a slot, so a stalled store can tie up only so
// many connections, and buffered values are served even when every slot is taken.
//
// It is for one goroutine, and must not be used after end.
type storeWait struct {
	context.Context
	slots       *gate
	asked, held bool
}

var storeWaits = sync.Pool{New: func() any { return new(storeWait) }}

func newStoreWait(slots *gate) *storeWait {
	w, _ := storeWaits.Get().(*storeWait)
	*w = storeWait{Context: context.Background(), slots: slots}
	return w
}

// Done takes a slot, or else ends the context with errTooManyWaiting as its cause.
func (w *storeWait) Done() <-chan struct{} {
	if !w.asked {
		w.asked = true
		if w.held = w.slots.enter(); !w.held {
			refused, refuse := context.WithCancelCause(w.Context)
			refuse(errTooManyWaiting)
			w.Context = refused
		}
	}
	return w.Context.Done()
}

func (w *storeWait) freeSlot() {
	if w.held {
		w.slots.leave()
	}
}

func (w *storeWait) end() {
	w.freeSlot()
	storeWaits.Put(w)
}

type storeWaitKey struct{}

// awaitStore gives call a storeWait for packages that derive contexts from it. Deriving one takes the
// slot. It is not pooled, since a store's driver may look at a derived context after the call.
// A call within a call shares it, or requests that hold one slot could starve each other of a second.
func (s *service) awaitStore(ctx *fasthttp.RequestCtx, call func(wait context.Context) error) error {
	if outer, ok := ctx.UserValue(storeWaitKey{}).(*storeWait); ok {
		return call(outer)
	}
	wait := &storeWait{Context: context.Background(), slots: s.storeGate}
	ctx.SetUserValue(storeWaitKey{}, wait)
	defer ctx.RemoveUserValue(storeWaitKey{})
	defer wait.freeSlot()
	err := call(wait)
	if wait.held {
		s.storeGate.observe(err)
	}
	if err != nil && wait.Err() != nil {
		return errTooManyWaiting
	}
	return err
}
