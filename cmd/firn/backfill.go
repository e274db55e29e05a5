package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/firn-id/firn/cmd/firn/internal/admin"
	"github.com/firn-id/firn/cmd/firn/internal/backfill"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
)

func backfillCommand() *cli.Command {
	return &cli.Command{
		Name:      "backfill",
		Usage:     "Give old rows IDs that carry their times",
		ArgsUsage: "[FILE]",
		Description: `Reads times from the file or stdin, in any order, and prints an ID for each, in the same order.
Goes straight to the store, so give the store flags of the nodes. Each run uses up the past of a
worker that nobody has had, and gives other IDs than any earlier run.

Examples:
  firn backfill --tz Asia/Shanghai --column created_at < orders.csv > ids.txt
  psql -Atc 'SELECT created_at FROM orders ORDER BY id' | firn backfill --zk zk1:2181`,
		Flags: append(flags.Stores(),
			cli.ValueFlag("column", "the only one, or created_at", "the `COLUMN` with the times: a header's name, a number from 1, or a JSON key"),
			cli.ValueFlag("tz", "", "the `ZONE` of times that name none, such as UTC, Europe/Berlin or +08:00"),
			cli.ValueFlag("date-order", "", "the `ORDER` of a date such as 03/04/2024: dmy or mdy"),
			cli.ValueFlag("repeated-hour", "", "`WHICH` to take of a time that the clocks showed twice: first or second"),
		),
		Action: runBackfill,
	}
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("%.40q: want %s", text, strings.Join(choices, " or "))
		}
		return text, nil
	}
}

func runBackfill(c *cli.Context) error {
	selector, reading := readColumn(c), backfill.Reading{
		Zone:         cli.Read(c, "tz", nil, backfill.ParseZone),
		DateOrder:    cli.Read(c, "date-order", "", oneOf("dmy", "mdy")),
		RepeatedHour: cli.Read(c, "repeated-hour", "", oneOf("first", "second")),
	}
	if c.NArg() > 1 || c.NArg() == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		c.Refuse(errors.New("backfill needs times, in one file or piped in: firn backfill times.txt"))
	}
	return admin.Run(c, func(stores *cluster.Stores) (err error) {
		name, input, store := "stdin", os.Stdin, stores.Workers()
		if path := c.Args().First(); path != "" && path != "-" {
			if input, err = os.Open(path); err != nil {
				return err
			}
			defer input.Close()
			name = cli.Printable(path)
		}
		job := backfill.Job{Progress: cli.NewProgressBar()}
		err = admin.Call(c.Context, func(ctx context.Context) (err error) {
			job.Past, err = coordinator.ReadPast(ctx, store)
			return err
		})
		if err == nil {
			err = job.Read(name, input, selector, reading)
		}
		if err != nil {
			return err
		}
		workers, err := takeWorkers(c.Context, &job, store)
		if err != nil {
			return err
		}
		cli.Notef("took the past of workers %v in %s", workers, store.Address())
		return job.Write(workers, os.Stdout)
	})
}

func takeWorkers(ctx context.Context, job *backfill.Job, store coordinator.Store) ([]int64, error) {
	needed, err := job.WorkersNeeded()
	workers := make([]int64, needed)
	for i := 0; i < needed && err == nil; i++ {
		err = admin.Call(ctx, func(ctx context.Context) (err error) {
			workers[i], err = job.Past.TakeWorker(ctx, store)
			return err
		})
	}
	return workers, err
}
