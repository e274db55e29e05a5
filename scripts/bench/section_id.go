package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	firnserver "github.com/firn-id/firn/server"
)

// measureSingles compares /id with the other ways to get one ID for one round trip.
func measureSingles(ctx context.Context, r *rig, out *report) error {
	node, nodeErr := r.startFirn(ctx)
	limitServer, limitErr := r.startPeer(ctx, peerLimit)
	homemadeServer, homemadeErr := r.startPeer(ctx, peerHomemade)
	redisServer, redisErr := r.startRedis(ctx)
	if err := errors.Join(nodeErr, limitErr, homemadeErr, redisErr); err != nil {
		return err
	}
	outcomes, err := interleave(ctx, r.rounds,
		r.wrk(ctx, node.url("/id"), usualConnections),
		r.wrk(ctx, limitServer.url("/id"), usualConnections),
		r.wrk(ctx, homemadeServer.url("/id"), usualConnections),
		r.incr(ctx, redisServer))
	if err != nil {
		return err
	}
	firn, limit, homemade, redis := outcomes[0], outcomes[1], outcomes[2], outcomes[3]
	const rate, latency = "`/id`, requests/s", "`/id`, p99 in ms"
	out.ratio(rate, firn.perSecond, "the limit", limit.perSecond, atLeast(0.95))
	out.ratio(rate, firn.perSecond, "net/http + bwmarrin", homemade.perSecond, target{})
	out.ratio(rate, firn.perSecond, "Redis `INCR`", redis.perSecond, target{})
	out.ratio(latency, firn.p99Ms, "the limit", limit.p99Ms, atMost(1.2))
	out.ratio(latency, firn.p99Ms, "net/http + bwmarrin", homemade.p99Ms, target{})
	out.ratio(latency, firn.p99Ms, "Redis `INCR`", redis.p99Ms, target{})
	out.chart("One ID a request, in requests a second",
		bar{"fasthttp, a constant (the limit)", limit.perSecond}, bar{"firn /id", firn.perSecond},
		bar{"Redis INCR", redis.perSecond}, bar{"net/http + bwmarrin/snowflake", homemade.perSecond})

	// A running node does not tell its allocations, so they come from the handler's own benchmark.
	text, err := output(r.goTool(ctx, "test", "-run=^$", "-bench=^BenchmarkID$", "-benchtime=100000x", "./server"))
	if err != nil {
		return err
	}
	allocations, err := numberIn(text, `(\d+) allocs/op`)
	if err != nil {
		return err
	}
	out.figure("`/id`, allocations a request", allocations, exactly(0))
	return nil
}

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

// measureTokens finds what tokens cost /id, the longer request included.
func measureTokens(ctx context.Context, r *rig, out *report) error {
	line, secret, err := firnserver.NewToken("bench", []string{"ids"})
	if err != nil {
		return err
	}
	file := filepath.Join(r.dir, "tokens")
	if err := os.WriteFile(file, []byte(line+"\n"), 0o600); err != nil {
		return err
	}
	guarded, guardedErr := r.startFirn(ctx, "--tokens-file", file)
	open, openErr := r.startFirn(ctx)
	if err := errors.Join(guardedErr, openErr); err != nil {
		return err
	}
	outcomes, err := interleave(ctx, r.rounds,
		r.wrkScripted(ctx, guarded.url("/id"), usualConnections, fmt.Sprintf(`wrk.headers.Authorization = "Bearer %s"`, secret)),
		r.wrk(ctx, open.url("/id"), usualConnections))
	if err != nil {
		return err
	}
	out.ratio("`/id` with tokens on, requests/s", outcomes[0].perSecond, "off", outcomes[1].perSecond, atLeast(0.95))
	return nil
}
