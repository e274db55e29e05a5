package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/coordinator/internal/register"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
)

// NodeConfig sets up a Node.
type NodeConfig struct {
	// IDs also gives the node its name, its data folder and its log. Start from [coordinator.DefaultConfig].
	IDs coordinator.Config
	// Codes sets up the code spaces. Its Vault, Register and Advise are not used.
	Codes shortcode.Config
	// KeyRetention is how long a finished idempotency key is remembered. 0 means [once.DefaultRetention].
	KeyRetention time.Duration
}

// Node is one member of a cluster. While a store is fenced, what needs it fails with an error that
// wraps a [*coordinator.UnavailableError] of code [coordinator.CodeStoreFenced].
type Node struct {
	IDs      *coordinator.Node
	Counters *segment.Allocator
	// Serials serves the tags of business numbers.
	Serials serial.Issuer
	Codes   *shortcode.Service
	// Keys is nil without a database.
	Keys *once.Keeper

	numbers *numbering.Service
	stores  []store
	watches []*fence.Watch // that of the leases first
	failed  chan error
	close   func() error
}

// watchedLeases gives the coordinator the watch that the node's counters and keys share.
type watchedLeases struct {
	coordinator.Store
	watch *fence.Watch
}

func (l watchedLeases) Watch() *fence.Watch { return l.watch }

// watchedNumberedLeases is watchedLeases on a store that can give a chosen worker.
type watchedNumberedLeases struct {
	coordinator.NumberedStore
	watch *fence.Watch
}

func (l watchedNumberedLeases) Watch() *fence.Watch { return l.watch }

// Join starts a node, which the caller must Close. It waits half a second at most for a store: see
// [coordinator.Node.WaitReady] and [Node.Failed].
func (s *Stores) Join(config NodeConfig) (_ *Node, err error) {
	if err := config.IDs.Validate(); err != nil {
		return nil, err
	}
	n := &Node{stores: s.all(), failed: make(chan error, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	stopWatching := func() {}
	n.close = sync.OnceValue(func() error {
		cancel()
		background.Wait()
		return n.shutDown(stopWatching)
	})
	defer func() {
		if err != nil {
			_ = n.close() // it holds nothing yet
		}
	}()

	misplaced := s.checkLeases(ctx, &background, config.IDs)
	if len(misplaced) > 0 {
		return nil, <-misplaced
	}
	left, err := s.findLeftBehind(ctx, cmp.Or(config.IDs.DataDir, s.config.DataDir))
	if err != nil {
		config.IDs.Log.Warn().Err(err).Msg("cannot tell whether the embedded store in the data folder has tags or code spaces that the server lacks")
	}
	if err := n.openServices(s, config, left); err != nil {
		return nil, err
	}
	if len(n.watches) > 1 {
		stopWatching = n.watches[1].Run()
	}
	var leases coordinator.Store = watchedLeases{s.zooKeeper, n.watches[0]}
	if s.zooKeeper == nil {
		leases = watchedNumberedLeases{placement.LeasesInDatabase(s.database, config.IDs.Datacenter), n.watches[0]}
	}
	if n.IDs, err = coordinator.Start(leases, config.IDs); err != nil {
		return nil, err
	}

	background.Go(func() { n.numbers.Run(ctx) })
	background.Go(func() { n.witnessCodes(ctx, config.IDs.Heartbeat, config.IDs.Log) })
	background.Go(func() { s.warnOfRisks(ctx, config.IDs.Log) })
	if s.database != nil {
		background.Go(func() { n.codeSweeper().run(ctx, config.IDs.Log) })
	}
	background.Go(func() { left.warn(ctx, s.catalog(), config.IDs.Log) })
	background.Go(func() {
		select {
		case err := <-n.IDs.Failed():
			n.failed <- err
		case err := <-misplaced:
			n.failed <- err
		case <-ctx.Done():
		}
	})
	return n, nil
}

// openServices sets up all but the IDs. None of it calls a store before it is used.
func (n *Node) openServices(s *Stores, config NodeConfig, left leftBehind) error {
	ids, gates := config.IDs, map[store]gated{}
	for i, opened := range s.all() {
		watch, err := fence.NewWatch(s.forWatch(opened), fence.Settings{
			Name: ids.Name, Job: []string{fence.JobLeases, fence.JobDatabase}[i], DataDir: ids.DataDir,
			Heartbeat: ids.Heartbeat, Grace: ids.FailoverGrace, Reach: ids.Lease + ids.MaxClockAhead,
			OnDrop: n.dropBuffers, Restore: restoreFact(opened), Log: ids.Log,
		})
		if err != nil {
			return err
		}
		n.watches, gates[opened] = append(n.watches, watch), gated{opened, watch, watch}
	}
	catalog, db := s.arrange(func(opened store) gated { return gates[opened] })
	config.Codes.Vault, config.Codes.Advise = db, left.adviseOnSpace
	if config.Codes.Register = nil; db != nil {
		config.Codes.Register = register.NewNode(s.database, gates[s.database].watch, s.databasePinner(), explainFence)
	}
	logChange := logCounterChanges(ids.Log)
	n.Counters = segment.NewAllocator(catalog, segment.Config{OnChange: logChange, Advise: left.adviseOnTag})
	n.numbers = numbering.New(numbering.Config{
		Locate: locator(catalog), Counters: catalog, MaxClockAhead: ids.MaxClockAhead, Now: time.Now,
		ExplainFence: explainFence, OnChange: logChange, Log: ids.Log,
	})
	n.Serials = n.numbers
	n.Codes = shortcode.NewService(catalog, config.Codes)
	if db == nil {
		return nil
	}
	var err error
	n.Keys, err = once.NewKeeper(db, once.KeeperConfig{
		Retention:    config.KeyRetention,
		OnSweepError: func(err error) { ids.Log.Warn().Err(err).Msg("cannot delete expired idempotency keys just now") },
	})
	return err
}

func (n *Node) dropBuffers() {
	n.Counters.Discard()
	n.numbers.Discard()
	n.Codes.Discard()
}

// Fences reports the fence of each store, that of the leases first. It does not wait.
func (n *Node) Fences() []coordinator.Fence {
	fences := make([]coordinator.Fence, len(n.watches))
	for i, watch := range n.watches {
		fences[i] = coordinator.Fence(watch.Status())
	}
	return fences
}

// Database reports the database's health, or nil if the node has none. It does not wait.
func (n *Node) Database() *coordinator.DatabaseHealth {
	last := len(n.stores) - 1
	if _, ok := n.stores[last].(database); !ok {
		return nil
	}
	return new(coordinator.DatabaseHealth(n.watches[last].Health()))
}

// CheckStores makes one small read from each store, and returns the first failure.
func (n *Node) CheckStores(ctx context.Context) error {
	for _, opened := range n.stores {
		if _, err := opened.Base().Get(ctx, "ping"); err != nil && !errors.Is(err, base.ErrNoTable) {
			return err
		}
	}
	return nil
}

// Failed delivers one error, which wraps [coordinator.ErrIncompatible], if the node can never work
// with these stores. The caller should then Close it, as it may be repeating its peers' IDs.
func (n *Node) Failed() <-chan error { return n.failed }

// Close stops the node and gives its workers back, as [coordinator.Node.Close] does. It leaves the
// stores open, and may be called again.
func (n *Node) Close() error { return n.close() }

// shutDown copes with a node that was only partly set up.
func (n *Node) shutDown(stopWatching func()) (err error) {
	if n.Counters != nil {
		n.Counters.Close()
		n.numbers.Close()
		n.Codes.Close()
	}
	if n.Keys != nil {
		n.Keys.Close()
	}
	var leaving sync.WaitGroup
	leaving.Go(stopWatching)
	if n.IDs != nil {
		err = n.IDs.Close()
	}
	leaving.Wait()
	for _, watch := range n.watches {
		_ = watch.Leave(context.Background()) // only closes the note of one that never ran
	}
	return err
}
