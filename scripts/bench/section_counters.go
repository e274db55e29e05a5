package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/zkstore" //nolint:depguard // a program, like cmd, chooses its store
	"github.com/firn-id/firn/pkg/segment"
)

const (
	activeTags  = 10_000
	defaultStep = 1000
	// wideStep lasts longer than a write to the store takes, at any rate that a process can reach.
	wideStep = 100_000_000
)

// measureCounters finds what a counter costs over HTTP, in process, and in memory.
func measureCounters(ctx context.Context, r *rig, out *report) error {
	return errors.Join(measureSeq(ctx, r, out), measureCounterInProcess(ctx, r, out), measureManyTags(ctx, r, out))
}

func measureSeq(ctx context.Context, r *rig, out *report) error {
	store := r.zkFlags("/" + r.newName())
	node, nodeErr := r.startNode(ctx, store...)
	limitServer, limitErr := r.startPeer(ctx, peerLimit)
	if err := errors.Join(nodeErr, limitErr); err != nil {
		return err
	}
	// Starting at the limit's constant makes the two answers the same size.
	constant, err := get(limitServer.url("/id"))
	if err != nil {
		return err
	}
	if err := r.administer(ctx, store, "tag", "create", "order", "--start", strings.TrimSpace(constant)); err != nil {
		return err
	}
	outcomes, err := interleave(ctx, r.rounds,
		r.wrk(ctx, node.url("/seq/order"), usualConnections), r.wrk(ctx, limitServer.url("/seq/order"), usualConnections))
	if err != nil {
		return err
	}
	out.ratio("`/seq/{tag}`, requests/s", outcomes[0].perSecond, "the limit", outcomes[1].perSecond, atLeast(0.95))
	return nil
}

func measureCounterInProcess(ctx context.Context, r *rig, out *report) (err error) {
	// Each call makes many, or the cost of the call itself would hide the difference.
	const valuesPerCall = 64
	store, err := zkstore.Open(zkstore.Config{Servers: r.zooKeeper.Addr(), Root: "/" + r.newName()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	allocator := segment.NewAllocator(store, segment.Config{})
	defer allocator.Close()

	var bare atomic.Int64
	duration := time.Duration(r.seconds) * time.Second / 4
	trials := []trial{calls(func() error {
		for range valuesPerCall {
			bare.Add(1)
		}
		return nil
	}, 1, duration)}
	for _, step := range []int64{defaultStep, wideStep} {
		name := r.newName()
		if err := store.CreateTag(ctx, segment.Tag{Name: name, Step: step, Delta: 1}); err != nil {
			return err
		}
		counter, err := allocator.Counter(ctx, name)
		if err != nil {
			return err
		}
		trials = append(trials, calls(func() error {
			for range valuesPerCall {
				if _, err := counter.Next(ctx); err != nil {
					return err
				}
			}
			return nil
		}, 1, duration))
	}
	outcomes, err := interleave(ctx, r.rounds, trials...)
	if err != nil {
		return err
	}
	costNs := func(o outcome) (ns series) {
		for _, rate := range o.perSecond {
			ns = append(ns, 1e9/(rate*valuesPerCall))
		}
		return ns
	}
	out.ratio("Counter in process, default step, ns a value", costNs(outcomes[1]), "an atomic add", costNs(outcomes[0]), atMost(2))
	out.ratio("The same with a step of 100 M, ns a value", costNs(outcomes[2]), "an atomic add", costNs(outcomes[0]), atMost(2))
	return nil
}

func measureManyTags(ctx context.Context, r *rig, out *report) error {
	root := "/" + r.newName()
	if err := r.createManyTags(ctx, root); err != nil {
		return err
	}
	node, err := r.startNode(ctx, r.zkFlags(root)...)
	if err != nil {
		return err
	}
	// Most of a step, so that each tag also fetches a range ahead.
	if err := forEachTag(ctx, func(name string) error {
		_, err := get(node.url("/seq/" + name + "?count=" + strconv.Itoa(defaultStep*9/10)))
		return err
	}); err != nil {
		return err
	}
	peakMB, err := node.memoryMB("VmHWM")
	if err != nil {
		return err
	}
	out.figure("10,000 active tags, peak MB resident", peakMB, atMost(50))
	return nil
}

// createManyTags copies the znode of one tag. Creating each would take minutes, as that reads the
// names of all the others.
func (r *rig) createManyTags(ctx context.Context, root string) error {
	if err := r.administer(ctx, r.zkFlags(root), "tag", "create", "model"); err != nil {
		return err
	}
	conn, _, err := zk.Connect([]string{r.zooKeeper.Addr()}, time.Minute, zk.WithLogInfo(false))
	if err != nil {
		return err
	}
	defer conn.Close()
	model, _, err := conn.Get(root + "/tags/model")
	if err != nil {
		return err
	}
	return forEachTag(ctx, func(name string) error {
		_, err := conn.Create(root+"/tags/"+name, model, 0, zk.WorldACL(zk.PermAll))
		return err
	})
}

// forEachTag stops at the first error.
func forEachTag(ctx context.Context, use func(name string) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(usualConnections)
	for i := 0; i < activeTags && running.Err() == nil; i++ {
		group.Go(func() error { return use("tag" + strconv.Itoa(i)) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}
