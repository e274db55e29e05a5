package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	batchCount  = 1000
	manyWorkers = 16
)

var batchPath = "/ids?count=" + strconv.Itoa(batchCount)

// measureBatches compares /ids with what the layout allows, for one worker and for many.
func measureBatches(ctx context.Context, r *rig, out *report) error {
	narrow, narrowErr := r.startFirn(ctx)
	wide, wideErr := r.startFirn(ctx, "--workers", strconv.Itoa(manyWorkers))
	limitServer, limitErr := r.startPeer(ctx, peerLimit)
	if err := errors.Join(narrowErr, wideErr, limitErr); err != nil {
		return err
	}
	var singlesP99Ms series
	outcomes, err := interleave(ctx, r.rounds,
		r.batches(ctx, narrow),
		beside(r.batches(ctx, narrow), func() error {
			s, err := r.wrk(ctx, narrow.url("/id"), 1)()
			singlesP99Ms = append(singlesP99Ms, s.p99Ms)
			return err
		}),
		r.batches(ctx, wide),
		r.wrk(ctx, limitServer.url("/id"), usualConnections))
	if err != nil {
		return err
	}
	alone, shared, many, limit := outcomes[0], outcomes[1], outcomes[2], outcomes[3]

	// This has a run of its own, since reading every ID takes time from the server and from wrk.
	var falls int
	if _, err := beside(r.batches(ctx, wide), func() (err error) {
		falls, err = countFalls(wide.url(batchPath), time.Duration(r.seconds)*time.Second)
		return err
	})(); err != nil {
		return err
	}

	layout := snowflake.DefaultLayout()
	workerCap := float64(layout.Sequences()) / layout.Unit().Seconds()
	out.ratio("`/ids?count=1000`, one worker, IDs/s", alone.perSecond, "the cap", series{workerCap}, atLeast(0.99))
	out.ratio("The same with `/id` calls beside it, IDs/s", shared.perSecond, "the cap", series{workerCap}, target{})
	// A single call that queued behind the batches would take as long as they do.
	out.ratio("Those `/id` calls, p99 in ms", singlesP99Ms, "the batches", shared.p99Ms, atMost(0.25))

	// Either bound meets the target, so the one that is not needed goes without a verdict.
	const what = "`/ids?count=1000`, 16 workers, IDs/s"
	perRequest, ofCap, manyCap := atLeast(400), atLeast(0.9), series{manyWorkers * workerCap}
	if ofCap.holds(many.perSecond.over(manyCap).median()) {
		perRequest = target{}
	} else if perRequest.holds(many.perSecond.over(limit.perSecond).median()) {
		ofCap = target{}
	}
	out.ratio(what, many.perSecond, "the cap", manyCap, ofCap)
	out.ratio(what, many.perSecond, "the limit's requests/s", limit.perSecond, perRequest)
	out.figure("16 workers under load, IDs that did not rise", float64(falls), exactly(0))
	out.chart("1,000 IDs a request, in IDs a second",
		bar{"firn /ids, 16 workers", many.perSecond}, bar{"firn /ids, one worker", alone.perSecond})
	return nil
}

func (r *rig) batches(ctx context.Context, node *server) trial {
	return perValue(r.wrk(ctx, node.url(batchPath), usualConnections))
}

// perValue counts what is in the batches, not the requests.
func perValue(batches trial) trial {
	return func() (sample, error) {
		s, err := batches()
		s.perSecond *= batchCount
		return s, err
	}
}

// beside runs a trial and some other work at the same time.
func beside(measured trial, other func() error) trial {
	return func() (sample, error) {
		var group errgroup.Group
		group.Go(other)
		s, err := measured()
		return s, errors.Join(err, group.Wait())
	}
}

// countFalls fetches one batch after another, and counts the IDs that are not above the one before.
func countFalls(url string, duration time.Duration) (falls int, err error) {
	var last snowflake.ID
	for start, first := time.Now(), true; first || time.Since(start) < duration; first = false {
		body, err := get(url)
		if err != nil {
			return 0, err
		}
		lines := strings.Fields(body)
		if len(lines) != batchCount {
			return 0, fmt.Errorf("a batch has %d IDs, not %d", len(lines), batchCount)
		}
		for _, line := range lines {
			id, err := snowflake.ParseID(line)
			if err != nil {
				return 0, err
			}
			if id <= last {
				falls++
			}
			last = id
		}
	}
	return falls, nil
}
