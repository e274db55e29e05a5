//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"
)

const progressEvery = 5 * time.Second

type options struct {
	duration time.Duration
	// failovers, unless 0, is how many replicas to promote. The duration then does not count.
	failovers int
	seed      uint64
	verbose   bool
	progress  io.Writer // safe for concurrent use
}

// experiment is one run of load and faults on a cluster.
type experiment struct {
	options
	*cluster
	tally *tally
	// fail ends the experiment. Only the first cause counts.
	fail context.CancelCauseFunc
}

// run returns a report once the load has begun, whether or not there is an error too.
func run(ctx context.Context, opts options) (_ *report, err error) {
	fmt.Fprintf(opts.progress, "seed %d: building firn, then starting ZooKeeper and %d nodes\n", opts.seed, len(roles))
	c := &cluster{}
	defer func() { err = errors.Join(err, c.close()) }()
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	e := &experiment{opts, c, newTally(c.layout, time.Now), fail}

	var load, faults sync.WaitGroup
	loading, stopLoad := context.WithCancel(ctx)
	for _, n := range c.nodes {
		load.Go(func() { e.ask(loading, n, singleEvery, func() int { return 1 }) })
		load.Go(func() { e.ask(loading, n, batchEvery, func() int { return 2 + rand.IntN(maxBatch-1) }) })
	}
	load.Go(func() { e.watch(loading) })

	faulting, stopFaults := context.WithTimeout(ctx, opts.duration)
	defer stopFaults()
	for i, l := range lanes {
		faults.Go(func() { e.inject(faulting, l, rand.New(rand.NewPCG(opts.seed, uint64(i)))) })
	}
	faults.Wait()
	if ctx.Err() == nil {
		fmt.Fprintln(opts.progress, "every fault is healed; waiting for each node to serve")
		if err := e.awaitService(ctx); err != nil {
			fail(err)
		}
	}
	stopLoad()
	load.Wait()

	result := e.tally.report()
	return result, cmp.Or(result.verdict(), context.Cause(ctx))
}

// watch shows progress, and ends the experiment soon after a duplicate.
func (e *experiment) watch(ctx context.Context) {
	for sleep(ctx, progressEvery) {
		r := e.tally.report()
		fmt.Fprintf(e.progress, "%7s of %s: %d faults, %s IDs, %d duplicates, %s failed requests\n",
			r.elapsed.Round(time.Second), e.duration, total(r.faults), grouped(r.ids), r.duplicates, grouped(total(r.failures)))
		if err := r.verdict(); err != nil {
			e.fail(err)
		}
	}
}

// sleep reports whether the whole time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
