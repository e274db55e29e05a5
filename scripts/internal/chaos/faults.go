//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// A lane injects one fault at a time. Lanes run side by side, so faults of different lanes overlap.
type lane struct {
	maxPause time.Duration
	faults   []fault
}

// A fault begins, calls strike.hold, and heals what it did.
type fault struct {
	name    string
	maxHold time.Duration
	inject  func(context.Context, strike) error
}

// strike is one occurrence of a fault.
type strike struct {
	node *node
	zk   *storetest.ZooKeeper
	rng  *rand.Rand
	hold func()
}

// A brief fault ends within a lease. A long one may outlast it.
const brief, long = lease / 4, lease * 3 / 2

var lanes = []lane{
	{2 * time.Second, []fault{
		{"kill -9", brief, restart((*harness.Node).Kill)},
		{"kill -9, long absence", long, restart((*harness.Node).Kill)},
		{"kill -9, journal deleted", brief, restart(killAndDeleteJournal)},
		{"kill -9, new name", brief, renamed(restart((*harness.Node).Kill))},
		{"SIGTERM", brief, restart((*harness.Node).Stop)},
		{"SIGTERM, new name", brief, renamed(restart((*harness.Node).Stop))},
		{"SIGSTOP", long, freezeNode},
	}},
	{3 * time.Second, []fault{
		{"connections cut", long, breakLinks((*storetest.Proxy).Cut)},
		{"connections blackholed", long, breakLinks((*storetest.Proxy).Blackhole)},
		{"replies dropped", long, breakLinks((*storetest.Proxy).DropReplies)},
	}},
	{2 * time.Second, []fault{
		{"clock back, up to 10ms", brief, stepClock(-10 * time.Millisecond)},
		{"clock back, up to 3s", lease, stepClock(-3 * time.Second)},
		{"clock back, up to 1h", lease, stepClock(-time.Hour)},
		{"clock forward, up to 3s", lease, stepClock(3 * time.Second)},
		{"clock forward, up to 1h", lease, stepClock(time.Hour)},
	}},
	{16 * time.Second, []fault{
		{"leader killed", long, killServers(1)},
		{"leader frozen", long, freezeLeader},
		{"quorum lost", long, killServers(2)},
	}},
}

// inject goes through the lane's faults in shuffled rounds, so that none is left out by chance.
// When the context ends, the fault at hand is healed early.
func (e *experiment) inject(ctx context.Context, l lane, rng *rand.Rand) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
	for {
		for _, i := range rng.Perm(len(l.faults)) {
			f := l.faults[i]
			target, hold := e.nodes[rng.IntN(len(e.nodes))], upTo(f.maxHold)
			if !sleep(ctx, upTo(l.maxPause)) {
				return
			}
			healing, cancel := context.WithTimeout(context.WithoutCancel(ctx), hold+patience)
			err := f.inject(healing, strike{target, e.zk, rng, func() {
				e.tally.injected(f.name)
				if e.verbose {
					fmt.Fprintf(e.progress, "%s %s for %s (node drawn: %s)\n",
						time.Now().Format("15:04:05.000"), f.name, hold.Round(time.Millisecond), target.Name)
				}
				sleep(ctx, hold)
			}})
			cancel()
			if err != nil {
				e.fail(fmt.Errorf("%s: %w", f.name, err))
				return
			}
		}
	}
}

func restart(end func(*harness.Node, context.Context) error) func(context.Context, strike) error {
	return func(ctx context.Context, s strike) error {
		if !s.node.Running() {
			return s.node.blame(errors.New("it had ended by itself"))
		}
		if err := end(s.node.Node, ctx); err != nil {
			return s.node.blame(err)
		}
		s.hold()
		return s.node.blame(s.node.Start(ctx, s.node.nameFlag()))
	}
}

// renamed brings the node back as a stranger, like a replaced pod. A node prefers the records last
// held under its own name, so this is what moves worker IDs from one node to another.
func renamed(restart func(context.Context, strike) error) func(context.Context, strike) error {
	return func(ctx context.Context, s strike) error {
		s.node.generation++
		return restart(ctx, s)
	}
}

func killAndDeleteJournal(n *harness.Node, ctx context.Context) error {
	return errors.Join(n.Kill(ctx), os.RemoveAll(n.DataDir()))
}

func freezeNode(_ context.Context, s strike) error {
	if err := s.node.Freeze(); err != nil {
		return s.node.blame(err)
	}
	s.hold()
	return s.node.blame(s.node.Thaw())
}

func breakLinks(breakOne func(*storetest.Proxy)) func(context.Context, strike) error {
	return func(_ context.Context, s strike) error {
		for _, link := range s.node.links {
			breakOne(link)
			defer link.Heal()
		}
		s.hold()
		return nil
	}
}

// stepClock steps by a tenth of the limit or more. Healing is a second step, the other way.
func stepClock(limit time.Duration) func(context.Context, strike) error {
	return func(_ context.Context, s strike) error {
		step := time.Duration(float64(limit) * (0.1 + 0.9*s.rng.Float64()))
		s.node.StepClock(step)
		s.hold()
		s.node.StepClock(-step)
		return nil
	}
}

// killServers kills the leader, and followers to make up the count.
func killServers(count int) func(context.Context, strike) error {
	return func(_ context.Context, s strike) error {
		leader, err := s.zk.Leader()
		if err != nil {
			return err
		}
		leader.Kill()
		killed := 1
		for _, i := range s.rng.Perm(len(s.zk.Servers)) {
			if server := s.zk.Servers[i]; server != leader && killed < count {
				server.Kill()
				killed++
			}
		}
		s.hold()
		return s.zk.Start()
	}
}

func freezeLeader(_ context.Context, s strike) error {
	leader, err := s.zk.Leader()
	if err != nil {
		return err
	}
	if err := leader.Freeze(); err != nil {
		return err
	}
	s.hold()
	return errors.Join(leader.Thaw(), s.zk.Start())
}
