//go:build unix

// Command chaos puts real firn processes and a real ZooKeeper ensemble under load and faults, and
// checks every ID that they give for duplicates. scripts/chaos.sh runs it.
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

func main() {
	opts := options{progress: os.Stderr}
	flag.DurationVar(&opts.duration, "duration", 10*time.Minute, "how long to inject faults")
	flag.Uint64Var(&opts.seed, "seed", 0, "the seed of the faults (default: a random one)")
	flag.BoolVar(&opts.verbose, "verbose", false, "print each fault as it begins")
	flag.Parse()
	if flag.NArg() > 0 || opts.duration < time.Second || opts.duration > maxDuration {
		fmt.Fprintf(os.Stderr, "chaos: want flags only, and a --duration from 1s to %s\n", maxDuration)
		os.Exit(2)
	}
	if opts.seed == 0 {
		opts.seed = 1 + rand.Uint64N(1e9)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	result, err := run(ctx, opts)
	stop()
	if result != nil {
		result.print(os.Stdout)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "chaos: seed %d did not pass: %v\n", opts.seed, err)
		os.Exit(1)
	}
	fmt.Printf("\nSeed %d passed: no duplicate, no cluster_lost, and every node served after the faults.\n", opts.seed)
}
