//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

type database struct {
	name     string
	start    func() (*storetest.Database, error)
	hasDumps bool
}

var databases = []database{
	{"PostgreSQL", storetest.StartPostgres, true},
	{"MariaDB", storetest.StartMySQL, true},
	{"Redis", storetest.StartRedis, false},
}

// runFailovers shares the promotions among the databases, which run side by side. It returns a
// tally for each, whether or not there is an error too.
func runFailovers(ctx context.Context, opts options) (tallies []*failoverTally, err error) {
	fmt.Fprintf(opts.progress, "seed %d: building firn, then starting each database with a replica and %d nodes\n", opts.seed, residentNodes)
	dir, err := os.MkdirTemp("", "firn-chaos-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary, err := harness.Build(ctx, dir)
	if err != nil {
		return nil, err
	}

	sites, ctx := errgroup.WithContext(ctx)
	for i, db := range databases[:min(opts.failovers, len(databases))] {
		s := &site{
			options: opts, database: db, binary: binary, dir: dir,
			rng: rand.New(rand.NewPCG(opts.seed, uint64(i))), tally: newFailoverTally(db.name),
		}
		tallies = append(tallies, s.tally)
		share := (opts.failovers + len(databases) - 1 - i) / len(databases)
		sites.Go(func() error {
			if err := errors.Join(s.run(ctx, share), s.close()); err != nil {
				return fmt.Errorf("%s: %w", db.name, err)
			}
			return nil
		})
	}
	err = sites.Wait()
	for _, tally := range tallies {
		err = errors.Join(err, tally.verdict())
	}
	return tallies, err
}

// run goes round the incidents until it has promoted so many replicas, or a value is repeated.
func (s *site) run(ctx context.Context, promotions int) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	for i := 0; promotions > 0 && s.tally.verdict() == nil; i++ {
		next := incidents[i%len(incidents)]
		if next.name == restoredDump && !s.hasDumps {
			continue
		}
		pause, err := s.survive(ctx, next)
		if err != nil {
			return fmt.Errorf("%s: %w", next.name, err)
		}
		if next.promotes {
			promotions--
		}
		s.tally.survived(next.name, pause)
		fmt.Fprintf(s.progress, "%s %-10s %-22s every node served %s later; %d promotions to go\n",
			time.Now().Format("15:04:05"), s.name, next.name+":", pause.Round(time.Millisecond), promotions)
	}
	return nil
}
