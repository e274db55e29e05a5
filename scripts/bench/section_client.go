package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/snowflake"
)

// measureClient finds the Go client's rate with prefetch, and what the death of a node costs it.
func measureClient(ctx context.Context, r *rig, out *report) error {
	var nodes []*server
	config := client.Config{PrefetchMaxAge: time.Second}
	root := "/" + r.newName()
	for range 3 {
		node, err := r.startFirn(ctx, "--zk-root", root, "--workers", strconv.Itoa(manyWorkers))
		if err != nil {
			return err
		}
		nodes, config.URLs = append(nodes, node), append(config.URLs, node.address)
	}
	ids, err := client.New(config)
	if err != nil {
		return err
	}
	defer ids.Close()

	round := time.Duration(r.seconds) * time.Second
	outcomes, err := interleave(ctx, r.rounds, calls(func() error { _, err := ids.Next(ctx); return err }, 1, round))
	if err != nil {
		return err
	}
	out.figure("Client with prefetch, 16 workers, IDs/s", outcomes[0].perSecond.median(), atLeast(20e6))

	return killNodeInUse(ctx, ids, nodes[0], round+config.PrefetchMaxAge, out)
}

// killNodeInUse calls for the duration, which has to outlast what the client has fetched ahead.
func killNodeInUse(ctx context.Context, ids *client.Client, victim *server, duration time.Duration, out *report) error {
	const maxFailures = 10 // each may have waited out all its retries
	text, err := get(victim.url("/status"))
	if err != nil {
		return err
	}
	var status struct{ Workers []int64 }
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		return err
	}
	fromVictim := func(id snowflake.ID) bool {
		parts, err := snowflake.DefaultLayout().Decode(id)
		return err == nil && slices.Contains(status.Workers, parts.Worker)
	}
	first, err := ids.Next(ctx)
	if err != nil {
		return err
	}

	defer time.AfterFunc(duration/4, victim.kill).Stop()
	var last snowflake.ID
	var failures float64
	_, gaveUp := calls(func() (err error) {
		if last, err = ids.Next(ctx); err != nil {
			failures++
		}
		if failures < maxFailures {
			return nil
		}
		return err
	}, 1, duration)()
	out.figure("Client, calls that failed as one node of three was killed", failures, exactly(0))
	if !fromVictim(first) || fromVictim(last) {
		return errors.New("the client did not move from the node that was killed to another")
	}
	return gaveUp
}
