package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
)

// embeddedLease is short because a local file has no outage to ride out.
const embeddedLease = 10 * time.Second

func nodeFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("name", "hostname:port", "the node's `NAME`, a label that uniqueness does not depend on"),
		valueFlag("datacenter", "0", "the datacenter's `NUMBER`, for layouts with that field"),
		valueFlag("worker-id", "", "a fixed worker `NUMBER`, or \"ordinal\" for the one that ends the host's name; embedded store only"),
		valueFlag("workers", "1", "the `NUMBER` of worker IDs to issue from"),
		valueFlag("spares", "1", "the `NUMBER` of worker IDs to hold for a clock rollback"),
		valueFlag("lease", "1h, or 10s with the embedded store", "the `DURATION` that workers are reserved for, and so that a store outage may last"),
		valueFlag("heartbeat", "3s, or a third of a shorter lease", "the `DURATION` between renewals"),
		valueFlag("rollback-wait", "5ms", "the `DURATION` of the longest clock rollback to wait out"),
		valueFlag("on-rollback", "spare", "the `POLICY` for a longer rollback: spare, continue or reject"),
		maxClockAheadFlag("the `DURATION` that the clock may be ahead of the store's"),
		failoverGraceFlag(),
		valueFlag("forget-cluster", "", "the `ID` of a cluster that is gone, whose journal may be discarded"),
	}
}

func maxClockAheadFlag(usage string) cli.Flag { return valueFlag("max-clock-ahead", "10m", usage) }

func (r *flagReader) maxClockAhead() time.Duration {
	return read(r, "max-clock-ahead", coordinator.DefaultConfig().MaxClockAhead, parseDuration)
}

func failoverGraceFlag() cli.Flag {
	return valueFlag("failover-grace", "15s", "the `DURATION` that a store which may have lost writes waits for the nodes to reclaim them")
}

func (r *flagReader) failoverGrace() time.Duration {
	return read(r, "failover-grace", coordinator.DefaultConfig().FailoverGrace, func(text string) (time.Duration, error) {
		grace, err := parseDuration(text)
		if err == nil && (grace < time.Second || grace > 24*time.Hour) {
			err = fmt.Errorf("%.40q is out of range: want 1s to 24h", text)
		}
		return grace, err
	})
}

// nodeConfig returns a valid config, which lacks only what depends on the bound address.
func (r *flagReader) nodeConfig(store storeChoice) coordinator.Config {
	config := coordinator.DefaultConfig()
	if store.isEmbedded() {
		config.Lease = embeddedLease
	}
	if r.IsSet("worker-id") {
		if !store.isEmbedded() {
			r.refuse(errors.New("--worker-id is for the embedded store only, as a cluster's store numbers the workers: leave it out"))
		}
		config.WorkerID = new(read(r, "worker-id", 0, parseWorkerID))
		config.Spares, config.OnRollback = 0, coordinator.PolicyContinue
	}
	config.Name = read(r, "name", config.Name, parseText)
	config.Layout, config.EpochChosen = r.layout(), r.IsSet("epoch")
	config.Datacenter = read(r, "datacenter", config.Datacenter, parseNumber)
	config.Workers = read(r, "workers", config.Workers, parseNumber)
	config.Spares = read(r, "spares", config.Spares, parseNumber)
	config.Lease = read(r, "lease", config.Lease, parseDuration)
	config.Heartbeat = read(r, "heartbeat", min(config.Heartbeat, config.Lease/3), parseDuration)
	config.RollbackWait = read(r, "rollback-wait", config.RollbackWait, parseDuration)
	config.OnRollback = coordinator.Policy(read(r, "on-rollback", string(config.OnRollback), parseText))
	config.MaxClockAhead = r.maxClockAhead()
	config.FailoverGrace = r.failoverGrace()
	config.DataDir = r.dataDir()
	config.ForgetCluster = read(r, "forget-cluster", "", parseText)
	config.Log = r.logger()
	r.refuse(config.Validate())
	return config
}

func parseWorkerID(text string) (int64, error) {
	if text != "ordinal" {
		return parseNumber[int64](text)
	}
	host, err := os.Hostname()
	if err != nil {
		return 0, err
	}
	return ordinalOf(host)
}

// ordinalPattern looks at the first label only, since a pod's host name may be fully qualified.
var ordinalPattern = regexp.MustCompile(`^[^.]*?([0-9]+)(\.|$)`)

func ordinalOf(host string) (int64, error) {
	match := ordinalPattern.FindStringSubmatch(host)
	if match == nil {
		return 0, fmt.Errorf("the host's name %q does not end in a number, as firn-0 does: give the number itself", host)
	}
	return parseNumber[int64](match[1])
}
