package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
)

func workersCommand() *cli.Command {
	return &cli.Command{
		Name:  "workers",
		Usage: "List the worker records in the store",
		Description: `Goes straight to the store, so give the store flags of the nodes.

Examples:
  firn workers
  firn workers --zk zk1:2181 --json`,
		Flags:  append(flags.Stores(), cli.SwitchFlag("json", "print a line of JSON for each worker")),
		Action: listWorkers,
		Subcommands: []*cli.Command{{
			Name:      "reserve",
			Usage:     "Keep worker numbers for a generator outside firn",
			ArgsUsage: "NUMBERS",
			Description: `No node, application or backfill takes them afterwards. Run it before the first node if you can.

Example:
  firn workers reserve 0-40,1023 --zk zk1:2181`,
			Flags:  flags.Stores(),
			Action: reserveWorkers,
		}, {
			Name:      "release",
			Usage:     "Hand a reserved number, or another product's retired worker, to the pool",
			ArgsUsage: "WORKER",
			Description: `Make sure first that its holder has stopped for good: a Leaf node can issue without ZooKeeper.
A record that was written in the last day is watched for 7 s, and refused if it changes.

Example:
  firn workers release 7 --zk zk1:2181 --zk-root /snowflake/orders`,
			Flags:  append(flags.Stores(), flags.MaxClockAhead("the `DURATION` that the old holder's clock may have been ahead")),
			Action: releaseWorker,
		}},
	}
}

// withWorkers runs a job on the store that has the worker records, once that has answered.
func withWorkers(c *cli.Context, timeout time.Duration, job func(context.Context, coordinator.Store) error) error {
	return admin.Run(c, func(stores *cluster.Stores) error {
		ctx, cancel := context.WithTimeout(c.Context, timeout)
		defer cancel()
		if _, err := stores.Workers().Read(ctx, nil); err != nil {
			return advice.ForStore(err)
		}
		return job(ctx, stores.Workers())
	})
}

func listWorkers(c *cli.Context) error {
	return withWorkers(c, admin.Timeout, func(ctx context.Context, store coordinator.Store) error {
		workers, err := coordinator.ListWorkers(ctx, store)
		switch {
		case err != nil:
			return err
		case len(workers) == 0:
			_, err = fmt.Fprintf(os.Stderr, "%s has no worker records\n", store.Address())
			return err
		}
		return report.Workers(workers, c.Bool("json"))
	})
}

func reserveWorkers(c *cli.Context) error {
	workers, err := parseWorkers(strings.Join(c.Args().Slice(), ","))
	c.Refuse(err)
	return admin.RunOrCreate(c, func(stores *cluster.Stores) error {
		store := stores.Workers()
		if err := admin.Call(c.Context, func(ctx context.Context) error { _, err := store.Read(ctx, nil); return err }); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.Context, 5*time.Minute) // it may write thousands of records
		defer cancel()
		if err := coordinator.ReserveWorkers(ctx, store, workers); err != nil {
			return err
		}
		cli.Notef("reserved %s in %s", cli.Counted(int64(len(workers)), "worker"), store.Address())
		return nil
	})
}

// parseWorkers reads numbers and ranges, and returns each number once.
func parseWorkers(text string) (workers []int64, _ error) {
	const most = 8192
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%.40q is not a worker or a range of them: want ones such as 0-40,1023", part)
		} else if int(last-first)+len(workers) >= most {
			return nil, fmt.Errorf("reserve at most %d workers", most)
		}
		for worker := first; worker <= last; worker++ {
			workers = append(workers, int64(worker))
		}
	}
	if len(workers) == 0 {
		return nil, errors.New("workers reserve takes numbers, as in: firn workers reserve 0-40,1023")
	}
	slices.Sort(workers)
	return slices.Compact(workers), nil
}

func releaseWorker(c *cli.Context) error {
	worker, err := cli.ParseNumber[int64](c.Args().First())
	if c.NArg() != 1 || err != nil || worker < 0 {
		c.Refuse(errors.New("workers release takes one worker's number, as in: firn workers release 7"))
	}
	maxClockAhead := flags.ReadMaxClockAhead(c)
	const timeout = 2 * admin.Timeout // the record is watched first
	return withWorkers(c, timeout, func(ctx context.Context, store coordinator.Store) error {
		floor, err := coordinator.ReleaseForeign(ctx, store, worker, maxClockAhead)
		if err != nil {
			return err
		}
		_, err = fmt.Printf("worker %d can be claimed from %s\n", worker, cli.FormatTime(floor))
		return err
	})
}
