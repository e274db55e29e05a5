//go:build unix

// Command chaos puts real firn processes and a real ZooKeeper ensemble under load and faults, and
// checks every ID that they give for duplicates. With --failovers it fails over and restores
// PostgreSQL, MariaDB and Redis instead, and checks counters and codes too. scripts/chaos.sh runs it.
//
// The seed fixes the order, targets and lengths of the faults. How they interleave with the
// processes' own work is up to the machine, so a seed makes a failure likelier, not certain.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// maxDuration bounds memory: the record of IDs grows by about 40 MB an hour.
const maxDuration = 12 * time.Hour

// maxFailovers bounds memory too: the record of codes grows by about 1 MB a failover.
const maxFailovers = 500

func main() {
	opts := options{progress: os.Stderr}
	flag.DurationVar(&opts.duration, "duration", 10*time.Minute, "how long to inject faults")
	flag.IntVar(&opts.failovers, "failovers", 0, "promote this many database replicas, with restores in between, in place of the other faults")
	flag.Uint64Var(&opts.seed, "seed", 0, "the seed of the faults (default: a random one)")
	flag.BoolVar(&opts.verbose, "verbose", false, "print each fault as it begins")
	flag.Parse()
	if flag.NArg() > 0 || opts.duration < time.Second || opts.duration > maxDuration || opts.failovers < 0 || opts.failovers > maxFailovers {
		fmt.Fprintf(os.Stderr, "chaos: want flags only, a --duration from 1s to %s, and up to %d --failovers\n", maxDuration, maxFailovers)
		os.Exit(2)
	}
	if opts.seed == 0 {
		opts.seed = 1 + rand.Uint64N(1e9)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	shown, err := runAndPrint(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "chaos: seed %d did not pass: %v\n", opts.seed, err)
		os.Exit(1)
	}
	fmt.Printf("\nSeed %d passed: %s.\n", opts.seed, shown)
}

// runAndPrint returns what the run has shown if it passed.
func runAndPrint(ctx context.Context, opts options) (shown string, err error) {
	if opts.failovers > 0 {
		tallies, err := runFailovers(ctx, opts)
		printFailovers(os.Stdout, tallies)
		return "no repeat, no failed /id on a running node, and every node resumed unaided", err
	}
	result, err := run(ctx, opts)
	if result != nil {
		result.print(os.Stdout)
	}
	return "no duplicate, no cluster_lost, and every node served after the faults", err
}
