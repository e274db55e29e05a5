package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/firn-id/firn/coordinator"
)

// measureCost finds a node's memory, its CPU time at rest, and how long it takes to start.
func measureCost(ctx context.Context, r *rig, out *report) error {
	node, err := r.startFirn(ctx)
	if err != nil {
		return err
	}
	heartbeat := coordinator.DefaultConfig().Heartbeat
	if err := sleep(ctx, heartbeat/2); err != nil {
		return err
	}
	idleShare, shareErr := node.coreShare(ctx, 4*heartbeat)
	idleMB, idleErr := node.memoryMB("VmRSS")
	_, loadErr := interleave(ctx, min(r.rounds, 2),
		r.wrk(ctx, node.url("/id"), usualConnections), r.batches(ctx, node))
	peakMB, peakErr := node.memoryMB("VmHWM")
	if err := errors.Join(shareErr, idleErr, loadErr, peakErr); err != nil {
		return err
	}
	out.figure("Idle, MB resident", idleMB, under(30))
	out.figure("Idle, % of a core", 100*idleShare, under(0.5))
	out.figure("64 connections on `/id` and `/ids`, peak MB resident", peakMB, under(64))

	fullRoot := "/" + r.newName()
	if err := r.useUpWorkers(ctx, fullRoot); err != nil {
		return err
	}
	for _, start := range []struct {
		what    string
		flags   []string
		limitMs float64
	}{
		{"in a new cluster", nil, 200},
		{"recycling among 1,024 records", []string{"--zk-root", fullRoot}, 1000},
	} {
		var timesMs series
		for range r.rounds {
			node, err := r.startFirn(ctx, start.flags...)
			if err != nil {
				return err
			}
			node.kill()
			timesMs = append(timesMs, node.startup.Seconds()*1e3)
		}
		out.figure("Start to first ID "+start.what+", slowest in ms", slices.Max(timesMs), atMost(start.limitMs))
	}
	return nil
}

// useUpWorkers leaves a released record for every worker ID, so that a new node has to recycle one.
func (r *rig) useUpWorkers(ctx context.Context, root string) error {
	config := coordinator.DefaultConfig()
	config.Workers, config.Spares = 128, 0
	nodes, leave, err := r.embedNodes(ctx, root, int(config.Layout.Workers())/config.Workers, config)
	if err != nil {
		return err
	}
	if held := distinctWorkers(nodes); held != int(config.Layout.Workers()) {
		err = fmt.Errorf("only %d workers got a record", held)
	}
	return errors.Join(err, leave())
}

// memoryMB reads a field of the process's status, in millions of bytes.
func (s *server) memoryMB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	kibibytes, err := numberIn(string(status), field+`:\s*(\d+) kB`)
	return kibibytes * 1024 / 1e6, err
}

// coreShare watches the process for a while, and returns the share of one core that it used.
func (s *server) coreShare(ctx context.Context, window time.Duration) (float64, error) {
	// The clock of clock_getcpuclockid(3). The figures in /proc/PID/stat move in steps of 10 ms.
	clock := int32(^s.cmd.Process.Pid<<3 | 2)
	var before, after unix.Timespec
	err := errors.Join(unix.ClockGettime(clock, &before), sleep(ctx, window), unix.ClockGettime(clock, &after))
	return float64(after.Nano()-before.Nano()) / float64(window), err
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
