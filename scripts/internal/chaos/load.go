//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// Each node is asked for up to about 175,000 IDs a second.
const (
	singleEvery = 10 * time.Millisecond
	batchEvery  = 40 * time.Millisecond
	maxBatch    = 14_000
)

// noAnswer stands for the error code of a request to a node that is down or frozen.
const noAnswer = "no answer"

// ask sends paced requests to one node until the context ends.
func (e *experiment) ask(ctx context.Context, n *node, every time.Duration, count func() int) {
	for ctx.Err() == nil {
		// At a fixed pace, the ticks used before and after a clock step could interleave and never meet.
		next := time.After(rand.N(2 * every))
		_ = e.request(ctx, n, count()) // it is in the tally
		<-next
	}
}

// request tallies one request. A node may be silent or answer 503, but for cluster_lost, as no
// fault here loses data. Any other failure ends the experiment.
func (e *experiment) request(ctx context.Context, n *node, count int) error {
	ids, err := n.IDs(ctx, count)
	refusal, refused := errors.AsType[*harness.Refusal](err)
	switch {
	case err == nil:
		if err = e.tally.served(n.Name, ids); err != nil {
			e.fail(n.blame(err))
		}
	case refused:
		e.tally.failed(refusal.Code)
		if refusal.HTTPStatus != http.StatusServiceUnavailable || refusal.Code == string(coordinator.CodeClusterLost) {
			e.fail(n.blame(err))
		}
	case errors.Is(err, harness.ErrBadAnswer):
		e.fail(n.blame(err))
	case ctx.Err() == nil:
		e.tally.failed(noAnswer)
	}
	return err
}

// awaitService demands a moment at which every node is in touch with ZooKeeper and serves.
func (e *experiment) awaitService(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return storetest.Until(ctx, func() error {
		for _, n := range e.nodes {
			status, err := n.Status(ctx)
			if err == nil && !status.StoreConnected {
				err = errors.New("it is not connected to ZooKeeper")
			}
			if err == nil {
				err = e.request(ctx, n, maxBatch)
			}
			if err != nil {
				return n.blame(fmt.Errorf("it does not serve after the faults: %w", err))
			}
		}
		return nil
	})
}
