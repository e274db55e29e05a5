package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
)

const administrationTimeout = 10 * time.Second

func workersCommand() *cli.Command {
	return &cli.Command{
		Name:  "workers",
		Usage: "List the worker records in the store",
		Description: `Goes straight to the store, so give the store flags of the nodes.

Examples:
  firn workers
  firn workers --zk zk1:2181 --json`,
		Flags:  append(storeFlags(), switchFlag("json", "print a line of JSON for each worker")),
		Action: listWorkers,
		Subcommands: []*cli.Command{{
			Name:      "release",
			Usage:     "Hand another product's retired worker to the pool",
			ArgsUsage: "WORKER",
			Description: `Make sure first that its holder has stopped for good: a Leaf node can issue without ZooKeeper.

Example:
  firn workers release 7 --zk zk1:2181 --zk-root /snowflake/orders`,
			Flags:  append(storeFlags(), maxClockAheadFlag("the `DURATION` that the old holder's clock may have been ahead")),
			Action: releaseWorker,
		}},
	}
}

// administerWorkers runs a job on the store that the flags name, unless one of them is wrong.
func administerWorkers(flags *flagReader, job func(context.Context, coordinator.Store) error) error {
	return administer(flags, storeChoice.openExisting, func(stores *cluster.Stores) error {
		ctx, cancel := context.WithTimeout(flags.Context.Context, administrationTimeout)
		defer cancel()
		if _, err := stores.Workers().Read(ctx, nil); err != nil {
			return withStoreAdvice(err)
		}
		return job(ctx, stores.Workers())
	})
}

func withStoreAdvice(err error) error {
	if errors.Is(err, coordinator.ErrIncompatible) { // the store has answered, and the error names the fix
		return err
	}
	return fmt.Errorf("%w; check --zk or --db, and that the store is running", err)
}

func listWorkers(c *cli.Context) error {
	return administerWorkers(&flagReader{Context: c}, func(ctx context.Context, store coordinator.Store) error {
		workers, err := coordinator.ListWorkers(ctx, store)
		switch {
		case err != nil:
			return err
		case len(workers) == 0:
			_, err = fmt.Fprintf(c.App.ErrWriter, "%s has no worker records\n", store.Address())
			return err
		case c.Bool("json"):
			return writeWorkersJSON(c.App.Writer, workers)
		}
		return writeWorkersTable(c.App.Writer, workers, time.Now())
	})
}

func writeWorkersTable(out io.Writer, workers []coordinator.WorkerInfo, now time.Time) error {
	table := newTable(out)
	table.row("WORKER", "STATE", "HOLDER", "ADDRESS", "AGE", "RENEWED", "SKEW", "RESERVED UNTIL")
	for _, w := range workers {
		var address, age, renewed, skew string
		if w.IP != "" {
			address = net.JoinHostPort(w.IP, w.Port)
		}
		if !w.Timestamp.IsZero() {
			age = now.Sub(w.Timestamp).Round(time.Second).String()
		}
		if !w.RenewedAt.IsZero() {
			renewed = now.Sub(w.RenewedAt).Round(time.Second).String()
			skew = w.ClockSkew.Round(time.Millisecond).String()
		}
		table.row(fmt.Sprint(w.Worker), w.State, w.Holder, address, age, renewed, skew, formatTime(w.ReservedUntil))
	}
	return table.Flush()
}

func writeWorkersJSON(out io.Writer, workers []coordinator.WorkerInfo) error {
	encoder := json.NewEncoder(out)
	for _, w := range workers {
		var skewMs *int64
		if !w.RenewedAt.IsZero() {
			skewMs = new(w.ClockSkew.Milliseconds())
		}
		err := encoder.Encode(struct {
			Worker        int64  `json:"worker"`
			State         string `json:"state"`
			Holder        string `json:"holder,omitempty"`
			IP            string `json:"ip,omitempty"`
			Port          string `json:"port,omitempty"`
			Timestamp     string `json:"timestamp,omitempty"`
			ReservedUntil string `json:"reservedUntil,omitempty"`
			RenewedAt     string `json:"renewedAt,omitempty"`
			ClockSkewMs   *int64 `json:"clockSkewMs,omitempty"`
			Key           string `json:"key"`
		}{w.Worker, w.State, w.Holder, w.IP, w.Port, formatTime(w.Timestamp), formatTime(w.ReservedUntil), formatTime(w.RenewedAt), skewMs, w.Key})
		if err != nil {
			return err
		}
	}
	return nil
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(timeFormat)
}

func releaseWorker(c *cli.Context) error {
	flags := flagReader{Context: c}
	worker, err := parseNumber[int64](c.Args().First())
	if c.NArg() != 1 || err != nil || worker < 0 {
		flags.refuse(errors.New("workers release takes one worker's number, as in: firn workers release 7"))
	}
	maxClockAhead := flags.maxClockAhead()
	return administerWorkers(&flags, func(ctx context.Context, store coordinator.Store) error {
		floor, err := coordinator.ReleaseForeign(ctx, store, worker, maxClockAhead)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(c.App.Writer, "worker %d can be claimed from %s\n", worker, formatTime(floor))
		return err
	})
}
