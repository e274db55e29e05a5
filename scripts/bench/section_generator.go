package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	bwmarrin "github.com/bwmarrin/snowflake"
	"github.com/sony/sonyflake"
	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/pkg/snowflake"
)

// measureGenerator compares generators in this process. With a 21-bit sequence the code is the
// limit, not the layout; sonyflake's layout is fixed, and caps it at 25,600 IDs a second.
func measureGenerator(ctx context.Context, r *rig, out *report) error {
	layout, err := snowflake.ParseLayout("time:41,worker:1,seq:21")
	if err != nil {
		return err
	}
	bwmarrin.NodeBits, bwmarrin.StepBits = 1, 21
	generator, firnErr := snowflake.NewFixed(snowflake.Config{Layout: layout}, 0)
	node, nodeErr := bwmarrin.NewNode(0)
	flake, flakeErr := sonyflake.New(sonyflake.Settings{MachineID: func() (uint16, error) { return 0, nil }})
	if err := errors.Join(firnErr, nodeErr, flakeErr); err != nil {
		return err
	}
	firn := func() error { _, err := generator.Next(); return err }
	peer := func() error { node.Generate(); return nil }
	sony := func() error { _, err := flake.NextID(); return err }

	// A quarter of a round is millions of calls.
	duration := time.Duration(r.seconds) * time.Second / 4
	outcomes, err := interleave(ctx, r.rounds,
		calls(firn, 1, duration), calls(peer, 1, duration), calls(firn, 2, duration), calls(peer, 2, duration), calls(sony, 1, duration))
	if err != nil {
		return err
	}
	firn1, peer1, firn2, peer2, sony1 := outcomes[0].perSecond, outcomes[1].perSecond, outcomes[2].perSecond, outcomes[3].perSecond, outcomes[4].perSecond
	out.ratio("Generator, one goroutine, IDs/s", firn1, "bwmarrin", peer1, atLeast(3))
	out.ratio("Generator, two goroutines, IDs/s", firn2, "bwmarrin", peer2, atLeast(3))
	out.ratio("Generator, one goroutine, IDs/s", firn1, "sonyflake, at its cap", sony1, target{})
	out.chart("In process with a 21-bit sequence, in IDs a second",
		bar{"firn, one goroutine", firn1}, bar{"firn, two goroutines", firn2},
		bar{"bwmarrin/snowflake, one goroutine", peer1}, bar{"bwmarrin/snowflake, two goroutines", peer2})

	for _, pattern := range []struct {
		what  string
		pause func(time.Duration)
	}{
		{"under load", func(time.Duration) {}},
		{"first ID after a sleep", time.Sleep},
		{"first ID after other work", spin},
	} {
		lagsMs, err := lags(generator, layout, pattern.pause, time.Duration(r.rounds)*duration)
		if err != nil {
			return err
		}
		out.figure("Clock minus ID time, "+pattern.what+", p99 in ms", lagsMs.quantile(0.99), atMost(2))
	}
	return nil
}

// calls measures how often some goroutines together can call next.
func calls(next func() error, goroutines int, duration time.Duration) trial {
	return func() (sample, error) {
		const callsPerLook = 1024 // at the clock, which costs more than a call
		var total atomic.Int64
		var group errgroup.Group
		start := time.Now()
		for range goroutines {
			group.Go(func() error {
				var count int64
				for ; time.Since(start) < duration; count += callsPerLook {
					for range callsPerLook {
						if err := next(); err != nil {
							return err
						}
					}
				}
				total.Add(count)
				return nil
			})
		}
		err := group.Wait()
		return sample{perSecond: float64(total.Load()) / time.Since(start).Seconds()}, err
	}
}

// lags issues bursts of IDs with a pause after each, and returns how far the time of the next ID
// lay outside its call. An ID's time is rounded down, so an exact generator shows up to 1 ms.
func lags(generator *snowflake.Generator, layout snowflake.Layout, pause func(time.Duration), duration time.Duration) (series, error) {
	var lagsMs series
	for start := time.Now(); time.Since(start) < duration; {
		// Random lengths keep the samples from falling in step with the generator's clock readings.
		for range 5000 + rand.N(20_000) {
			if _, err := generator.Next(); err != nil {
				return nil, err
			}
		}
		pause(2*time.Millisecond + rand.N(3*time.Millisecond))
		before := time.Now()
		id, nextErr := generator.Next()
		after := time.Now()
		parts, decodeErr := layout.Decode(id)
		if err := errors.Join(nextErr, decodeErr); err != nil {
			return nil, err
		}
		lagsMs = append(lagsMs, max(before.Sub(parts.Time), parts.Time.Sub(after), 0).Seconds()*1e3)
	}
	return lagsMs, nil
}

// spin keeps the goroutine on its thread, where a sleep would let Go run the timers that are due.
func spin(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
		continue
	}
}
