package main

import (
	"context"
	"errors"
	"fmt"
	"os"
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
			Name:      "release",
			Usage:     "Hand another product's retired worker to the pool",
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
