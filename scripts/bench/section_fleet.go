package main

import (
	"context"
	"errors"
	"time"

	"github.com/firn-id/firn/coordinator"
)

const (
	fleetNodes = 500
	// A new node counts the whole pool, and its lease grows for a minute. Neither is the steady state.
	settlingTime      = 70 * time.Second
	countedHeartbeats = 4
)

// measureFleet finds what many nodes ask of ZooKeeper, by ZooKeeper's own count.
func measureFleet(ctx context.Context, r *rig, out *report) (err error) {
	config := coordinator.DefaultConfig()
	nodes, leave, err := r.embedNodes(ctx, "/"+r.newName(), fleetNodes, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, leave()) }()
	if err := sleep(ctx, settlingTime); err != nil {
		return err
	}

	start := time.Now()
	before, beforeErr := r.storeTraffic()
	sleepErr := sleep(ctx, countedHeartbeats*config.Heartbeat)
	after, afterErr := r.storeTraffic()
	if err := errors.Join(beforeErr, sleepErr, afterErr); err != nil {
		return err
	}
	heartbeats := fleetNodes * time.Since(start).Seconds() / config.Heartbeat.Seconds()
	writes := after.writes - before.writes

	// Nodes that had stopped renewing would write even less.
	var behind float64
	for _, node := range nodes {
		if status := node.Status(); status.Unavailable != nil || status.LeaseLeft < config.Lease-2*config.Heartbeat {
			behind++
		}
	}
	out.figure("500 nodes, distinct active workers", float64(distinctWorkers(nodes)), exactly(fleetNodes))
	out.figure("500 nodes, those behind with their renewals", behind, exactly(0))
	// One write renews the workers and one checks in. The rest is for heartbeats that straddle an end of the count.
	out.figure("500 nodes, store writes per node and heartbeat", writes/heartbeats, atMost(2.02))
	out.figure("500 nodes, reads, syncs and pings per node and heartbeat", (after.requests-before.requests-writes)/heartbeats, target{})
	return nil
}

// traffic is ZooKeeper's running totals. Every write, and nothing else, takes one zxid.
type traffic struct{ writes, requests float64 }

func (r *rig) storeTraffic() (traffic, error) {
	text, err := converse(r.zooKeeper.Addr(), "srvr")
	if err != nil {
		return traffic{}, err
	}
	writes, writesErr := numberIn(text, `Zxid: (0x\w+)`)
	requests, requestsErr := numberIn(text, `Received: (\d+)`)
	return traffic{writes, requests}, errors.Join(writesErr, requestsErr)
}
