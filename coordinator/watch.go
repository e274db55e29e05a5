package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

// errBehind ends a round that cannot go on until the watch has compared notes with the store.
var errBehind = errors.New("the store may have lost writes")

// Fence is whether a store may grant anything, as one process sees it.
type Fence struct {
	// Store is the store's address.
	Store string
	// State is "open", "fenced" (nodes are reclaiming their grants), "in_doubt" (only workers are
	// granted), "moved" or "unprotected" (the store has no table for a fence).
	State string
	// Reason is the evidence for the present or the last fence, and Advice what to do about it now.
	Reason, Advice string
	RaisedAt       time.Time
	// Raised counts the fences that this process has seen.
	Raised int64
	// Unsigned names the nodes that the fence is waiting for.
	Unsigned []string
	// The writes between these times were found lost. They are zero if none was.
	LostFrom, LostUntil time.Time
	// MovedTo is the address of the store's successor.
	MovedTo string
	// ClockLead is how far the store's clock has stepped forward, or 0.
	ClockLead time.Duration
}

// watchOf returns nil for a store that is not one of firn's own, and so can keep no fence.
func watchOf(store Store, config Config) (*fence.Watch, error) {
	switch store := store.(type) {
	case fence.Watched:
		return store.Watch(), nil
	case fence.Store:
		return fence.NewWatch(store, fence.Settings{
			Name: config.Name, Job: fence.JobLeases, DataDir: config.DataDir, Heartbeat: config.Heartbeat,
			Grace: config.FailoverGrace, Reach: config.Lease + config.MaxClockAhead, Log: config.Log,
		})
	}
	return nil, nil
}

// isWatched reports whether a store that has gone back gets a fence. Otherwise the cluster is lost.
func (n *Node) isWatched() bool { return n.watch != nil && n.watch.Protects() }

// permit does not wait. Any error means that the write is to be left for a later round.
func (n *Node) permit(need fence.Need) (fence.Permit, error) {
	if n.watch == nil {
		return fence.Permit{}, nil
	}
	return n.watch.Permit(need)
}

// guardFailed returns errBehind for a write that the fence's guard refused, and any other error as it is.
func (n *Node) guardFailed(err error) error {
	if n.watch != nil && n.watch.Failed(err) {
		return errBehind
	}
	return err
}

// notConfirmed is for a write that landed, and must be treated as one of unknown outcome.
func (n *Node) notConfirmed(err error) error {
	if _, permitErr := n.permit(fence.NeedWorker); permitErr != nil {
		return errBehind
	}
	return err
}

// whyFenced returns why the fence keeps the node from a kind of write, or nil.
func (n *Node) whyFenced(need fence.Need) *UnavailableError {
	_, err := n.permit(need)
	if fenced, ok := errors.AsType[*fence.FencedError](err); ok {
		return unavailable(CodeStoreFenced, "%s", fenced.Message)
	}
	return nil
}

// notedLoans returns the last loan of each worker that the node, or a predecessor, has made or renewed in a cluster.
func (n *Node) notedLoans(cluster string) map[int64]fence.Claim {
	if n.watch == nil {
		return nil
	}
	return n.watch.Loans(cluster)
}

// leases is the node as its watch sees it.
type leases struct{ *Node }

func (l leases) CheckCluster(ctx context.Context) (id string, err error) {
	err = l.join(ctx)
	if l.locked(func() { id = l.cluster.ID }); err != nil {
		return id, err
	}
	_, err = l.look(ctx, func() (Snapshot, error) {
		if len(l.notedLoans(id)) > 0 { // no heartbeat reads their records
			return l.store.List(ctx, "")
		}
		return l.store.Read(ctx, nil)
	})
	if errors.Is(err, errBehind) {
		err = nil // the watch has been told, and goes on to deal with it
	}
	return id, err
}
