package coordinator

import (
	"slices"
	"time"
)

// DatabaseHealth is how a node's check-ins with its database have gone. A check-in is a small durable
// write, made at least once a heartbeat.
type DatabaseHealth struct {
	// Store is the database's address, without its secrets.
	Store string
	// Connected is whether the last check-in succeeded, and Errors how many have failed.
	Connected bool
	Errors    int64
	// WriteTime is how long the last successful one took.
	WriteTime time.Duration
	// Silence is the time since then, or since the node started if none has succeeded.
	Silence time.Duration
}

// Status is a node's state at one moment.
type Status struct {
	Name    string
	Cluster string // the cluster's ID; empty until it is known
	// Unavailable is why the node cannot issue, or nil if it can.
	Unavailable *UnavailableError

	Workers, Spares []int64 // in ascending order, never nil
	// SpareShortage is why the node has fewer spares than it wants, or empty.
	SpareShortage string
	// LeaseLeft is how long the node can go on issuing without the store.
	LeaseLeft time.Duration
	// FreeWorkers is how many workers could be claimed, as of the last look at the pool.
	FreeWorkers int64

	OnRollback   Policy
	Rollbacks    int64
	LastRollback *Rollback // nil if there was none

	StoreConnected bool
	// StoreErrors counts failed heartbeats. StoreCalls and StoreTime are totals over all calls.
	StoreErrors, StoreCalls int64
	StoreTime               time.Duration
	// ClockSkew is how far this node's clock is ahead of the store's.
	ClockSkew time.Duration

	// Fence is that of the store of the leases, or nil if the store can keep none.
	Fence *Fence
	// Collisions has the latest of the CollisionCount workers that were found in another's hands.
	Collisions     []Collision
	CollisionCount int64
}

// Status reports the node's state. It does not wait, and uses no ID up.
func (n *Node) Status() Status {
	refusal := n.refusal()
	n.mu.Lock()
	defer n.mu.Unlock()
	nowMs, latestMs := n.generator.Times()
	status := Status{
		Name:           n.config.Name,
		Cluster:        n.cluster.ID,
		Unavailable:    refusal,
		Workers:        workersOf(n.holdings(stateActive)),
		Spares:         workersOf(n.readySpares()),
		SpareShortage:  n.pool.spareShortage,
		FreeWorkers:    n.pool.freeWorkers,
		OnRollback:     n.config.OnRollback,
		Rollbacks:      n.rollbacks.count,
		StoreConnected: n.contact.connected,
		StoreErrors:    n.contact.errors,
		StoreCalls:     n.storeMeter.calls.Load(),
		StoreTime:      time.Duration(n.storeMeter.nanoseconds.Load()),
		ClockSkew:      duration(n.storeClock.skewMs(n.clock)),
	}
	for _, h := range n.holdings(stateActive) {
		status.LeaseLeft = max(status.LeaseLeft, duration(h.ceilingMs-max(nowMs, latestMs)))
	}
	status.Collisions, status.CollisionCount = slices.Clone(n.collisions), n.collisionCount
	if n.watch != nil {
		status.Fence = new(Fence(n.watch.Status()))
	}
	if n.rollbacks.count > 0 {
		status.LastRollback = new(n.rollbacks.last)
	}
	return status
}

func workersOf(holdings []*holding) []int64 {
	workers := make([]int64, len(holdings))
	for i, h := range holdings {
		workers[i] = h.worker
	}
	slices.Sort(workers)
	return workers
}
