package numbering

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/group"
	"github.com/firn-id/firn/pkg/serial"
)

// tag is one version of a definition, as a node serves it. It is a [serial.Tag].
type tag struct {
	series
	*usage
	service *Service
	item    base.Item
	// damage, unless nil, is why the item cannot be read.
	damage error
	// noted is set once the node's note has the item.
	noted atomic.Bool

	draws   group.Queue[draw]
	last    atomic.Pointer[periodCounter]
	opening singleflight.Group
}

// usage outlasts a change of the definition.
type usage struct {
	used    atomic.Bool
	served  atomic.Int64
	failure atomic.Pointer[error]
}

func (s *Service) newTag(item base.Item, u *usage) *tag {
	t := &tag{service: s, item: item, usage: u}
	t.Definition, t.printer, t.damage = DecodeDefinition(item)
	t.clockSlack = s.config.MaxClockAhead
	t.draws.Trip, t.draws.Lanes, t.draws.MaxCalls = t.drawTogether, 1, drawsPerTrip
	return t
}

// Issue implements [serial.Tag].
func (t *tag) Issue(ctx context.Context, r serial.Request) (numbers []string, err error) {
	if err := t.Check(r); err != nil {
		return nil, err
	}
	if t.used.Store(true); t.Keyed {
		numbers, err = t.issueKeyed(ctx, r)
	} else {
		numbers, err = t.issueCounted(ctx, r)
	}
	t.served.Add(int64(len(numbers)))
	return numbers, err
}

// report records the outcome of a call to the store, and returns it as callers are to see it.
func (t *tag) report(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return err // the caller's own doing
	} else if err == nil {
		if t.failure.Load() != nil {
			t.failure.Store(nil)
		}
		return nil
	}
	explained := t.service.explain(err)
	t.failure.Store(&explained)
	return explained
}

// prepare puts the definition in the node's note before its first number. One that was created anew after
// a loss could have another secret or start, and so print any of the old numbers again.
func (t *tag) prepare(ctx context.Context) (*nodeHome, error) {
	if t.noted.Load() {
		return t.service.home.Load(), nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	home := t.service.home.Load()
	if _, err := home.watch.AwaitPermit(ctx, fence.NeedGrant); err != nil {
		return nil, err
	}
	if _, known := home.watch.StoreClock(); !known { // a node that runs without the fence has permits before that
		return nil, fence.ErrNotYet
	}
	if err := home.watch.Remember(t.item.Key, t.item.Value); err != nil {
		return nil, err
	}
	t.noted.Store(true)
	return home, nil
}

// now returns this host's time and the store's. It refuses to date numbers by a clock that is far out.
func (t *tag) now(home *nodeHome) (now time.Time, storeMs int64, _ error) {
	now = t.service.config.Now()
	storeMs, _ = home.watch.StoreClock()
	ahead := now.Sub(time.UnixMilli(storeMs))
	if !t.printer.Dated() || ahead.Abs() <= t.clockSlack {
		return now, storeMs, nil
	}
	code, side := coordinator.CodeClockAhead, "ahead of"
	if ahead < 0 {
		code, side = coordinator.CodeClockRollback, "behind"
	}
	return now, storeMs, &coordinator.UnavailableError{Code: code, RetryAfter: time.Second, Message: fmt.Sprintf(
		"this node's clock is %s %s the store's, so it cannot date the numbers of tag %s; correct whichever is wrong", ahead.Abs().Round(time.Second), side, t.Name),
	}
}
