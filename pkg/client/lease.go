package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// lease is the answer of /leases.
type lease struct {
	Worker, FloorMs, CeilingMs, RenewAfterMs, Datacenter int64
	Token                                                string
	Layout                                               layoutSpec
}

type layoutSpec struct {
	Fields          string
	EpochMs, UnitMs int64
}

func (s layoutSpec) parse() (snowflake.Layout, error) {
	layout, err := snowflake.ParseLayout(s.Fields)
	if err == nil {
		layout, err = layout.WithEpoch(time.UnixMilli(s.EpochMs))
	}
	if err == nil {
		layout, err = layout.WithUnit(time.Duration(s.UnitMs) * time.Millisecond)
	}
	return layout, err
}

// leaseRequest describes a call of /leases. A repeated POST can only leave a worker unused for some seconds.
func leaseRequest(method, target string, body map[string]any, answer *lease) request {
	text, _ := json.Marshal(body) // strings and numbers always encode
	r := change(method, target, string(text))
	if answer != nil {
		r.statuses, r.maxBytes, r.decode = []int{http.StatusOK, http.StatusCreated}, maxSmallAnswerBytes, answer.decode
	}
	return r
}

func (l *lease) decode(a answer) error {
	read := lease{Worker: -1, FloorMs: -1}
	if json.Unmarshal(a.body, &read) != nil || read.Token == "" || read.Worker < 0 || read.FloorMs < 0 || read.RenewAfterMs <= 0 {
		return errors.New("it is not a lease")
	}
	*l = read
	return nil
}

// leasedWorker issues IDs inside the window of one lease.
type leasedWorker struct {
	lease
	generator *snowflake.Generator
}

// newLeasedWorker starts after a time that the process has used, if the window allows, so that IDs go on rising.
func newLeasedWorker(l lease, usedUntilMs int64, clock snowflake.Clock) (*leasedWorker, error) {
	layout, err := l.Layout.parse()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadAnswer, err)
	}
	w := &leasedWorker{lease: l}
	w.generator, err = snowflake.NewGenerator(snowflake.Config{Layout: layout, Datacenter: l.Datacenter, Clock: clock, OnStall: w.onStall})
	if err == nil {
		err = w.generator.Grant(l.Worker, l.FloorMs, l.CeilingMs)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadAnswer, err)
	}
	startMs := l.FloorMs
	if usedUntilMs < l.CeilingMs {
		startMs = max(startMs, usedUntilMs)
	}
	unitMs := l.Layout.UnitMs
	w.generator.Remind(l.Layout.EpochMs + (startMs-l.Layout.EpochMs+unitMs-1)/unitMs*unitMs) // the first whole tick
	return w, nil
}

// onStall goes on from the last time used if the clock is behind it.
func (w *leasedWorker) onStall(cause error) (time.Duration, error) {
	if errors.Is(cause, snowflake.ErrClockBehind) {
		w.generator.Borrow()
		return 0, nil
	}
	return 0, cause
}

func (w *leasedWorker) path() string { return "/leases/" + strconv.FormatInt(w.Worker, 10) }

// renew only asks. The window stays as it is until extend.
func (w *leasedWorker) renew(ctx context.Context, c *Client) (renewed lease, err error) {
	err = c.do(ctx, leaseRequest(http.MethodPut, w.path(), map[string]any{"token": w.Token}, &renewed))
	if err == nil && (renewed.Worker != w.Worker || renewed.Token != w.Token) {
		err = fmt.Errorf("%w: it renews another lease", ErrBadAnswer)
	}
	return renewed, err
}

func (w *leasedWorker) extend(ceilingMs int64) error {
	w.CeilingMs = max(w.CeilingMs, ceilingMs)
	return w.generator.Grant(w.Worker, w.FloorMs, w.CeilingMs)
}

// stop ends all issuing, and returns the time from which nothing was used.
func (w *leasedWorker) stop() (markMs int64) { return max(w.generator.Revoke(w.Worker), w.FloorMs) }
