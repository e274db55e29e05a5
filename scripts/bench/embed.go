package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore" //nolint:depguard // a program, like cmd, chooses its store
)

// embedNodes starts nodes in this process one after another, each with a ZooKeeper session of its
// own. Calling leave releases their workers.
func (r *rig) embedNodes(ctx context.Context, root string, count int, config coordinator.Config) (nodes []*coordinator.Node, leave func() error, err error) {
	var closers []func() error
	leave = func() (err error) {
		for _, closeNode := range closers {
			err = errors.Join(err, closeNode())
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for len(nodes) < count {
		store, err := zkstore.Open(zkstore.Config{Servers: r.zooKeeper.Addr(), Root: root})
		if err != nil {
			return nil, nil, errors.Join(err, leave())
		}
		config.Name = r.newName()
		node, err := coordinator.Start(store, config)
		if err != nil {
			return nil, nil, errors.Join(err, store.Close(), leave())
		}
		nodes = append(nodes, node)
		closers = append(closers, node.Close, store.Close)
		if err := awaitWorkers(ctx, node, config.Workers); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("node %d of %d: %w", len(nodes), count, err), leave())
		}
	}
	return nodes, leave, nil
}

// awaitWorkers goes beyond readiness, for which one worker is enough.
func awaitWorkers(ctx context.Context, node *coordinator.Node, workers int) error {
	if err := node.WaitReady(ctx); err != nil {
		return err
	}
	return storetest.Until(ctx, func() error {
		if held := len(node.Status().Workers); held < workers {
			return fmt.Errorf("it holds %d of %d workers", held, workers)
		}
		return nil
	})
}

func distinctWorkers(nodes []*coordinator.Node) int {
	active := map[int64]bool{}
	for _, node := range nodes {
		for _, worker := range node.Status().Workers {
			active[worker] = true
		}
	}
	return len(active)
}
