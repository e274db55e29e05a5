package main

import "context"

// measureConnections finds what ten times the connections cost.
func measureConnections(ctx context.Context, r *rig, out *report) error {
	node, err := r.startFirn(ctx)
	if err != nil {
		return err
	}
	outcomes, err := interleave(ctx, r.rounds,
		r.wrk(ctx, node.url("/id"), 10*usualConnections), r.wrk(ctx, node.url("/id"), usualConnections))
	if err != nil {
		return err
	}
	out.ratio("`/id` at 640 connections, requests/s", outcomes[0].perSecond, "at 64", outcomes[1].perSecond, atLeast(0.8))
	return nil
}
