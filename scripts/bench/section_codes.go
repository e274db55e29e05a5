package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/firn-id/firn/pkg/shortcode"
)

// codeLength makes a tenth of the space outlast the longest run.
const codeLength = 8

// measureCodes finds how fast codes are issued as a space fills.
func measureCodes(ctx context.Context, r *rig, out *report) error {
	store := r.zkFlags("/" + r.newName())
	node, err := r.startNode(ctx, store...)
	if err != nil {
		return err
	}
	defer node.kill()
	nineTenths := shortcode.Format{Length: codeLength}.MaxNumber() / 10 * 9
	if err := errors.Join(
		r.createSpace(ctx, store, "empty", shortcode.KindIssued),
		r.createSpace(ctx, store, "full", shortcode.KindIssued),
		r.administer(ctx, store, "tag", "advance", shortcode.CounterPrefix+"full", "--to", strconv.FormatInt(nineTenths, 10)),
	); err != nil {
		return err
	}
	batches := func(space string) trial {
		url := node.url("/codes/" + space + "?count=" + strconv.Itoa(batchCount))
		return perValue(r.wrkScripted(ctx, url, usualConnections, `wrk.method = "POST"`))
	}
	outcomes, err := interleave(ctx, r.rounds, batches("empty"), batches("full"))
	if err != nil {
		return err
	}
	empty, full := outcomes[0].perSecond, outcomes[1].perSecond
	out.figure("`/codes/{space}?count=1000`, empty space, codes/s", empty.median(), atLeast(2e6))
	out.ratio("The same at 90% full, codes/s", full, "empty", empty, atLeast(0.95))
	return nil
}

func (r *rig) createSpace(ctx context.Context, store []string, name string, kind shortcode.Kind) error {
	return r.administer(ctx, store, "code", "create", name, "--kind", string(kind), "--length", strconv.Itoa(codeLength))
}
