package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/snowflake"
)

// membership is the node's tie to its cluster.
type membership struct {
	cluster    identity // zero until it is resumed from the journal or read from the store
	nextWorker int64    // the highest Snapshot.NextWorker seen
	joined     bool     // the store has confirmed the cluster
	lost       string   // how the cluster was lost, if it was
	// inherited is a predecessor's journal, trusted or not, if it holds a lease that has not ended.
	inherited *journal
	// generation is that of the last fence that the node has written its workers back for.
	generation int64
}

// join founds the cluster or checks that the node fits it. It does nothing after its first success.
func (n *Node) join(ctx context.Context) error {
	var m membership
	if n.locked(func() { m = n.membership }); m.joined {
		return nil
	}
	if m.inherited != nil {
		if err := n.checkInherited(ctx, m.inherited); err != nil {
			return err
		}
	}
	snapshot, err := n.store.Read(ctx, nil)
	if err == nil && snapshot.Identity == nil {
		snapshot, err = n.found(ctx)
	}
	if err != nil {
		return err
	}
	id, err := parseIdentity(snapshot.Identity)
	if err != nil {
		return err
	}
	if mine := n.settings(); id.settings != mine {
		return remedy.Attach(fmt.Errorf("%w: the cluster at %s has %q and this node has %q; use the cluster's settings, or another store or root",
			ErrIncompatible, n.store.Address(), id.settings, mine), remedy.MatchCluster, append(id.values(), mine.values()...)...)
	}
	n.locked(func() {
		// A resumed node keeps the journal's cluster, so that look finds any change since checkInherited.
		if n.cluster.ID == "" {
			n.cluster = id
		}
		n.joined, n.inherited = true, nil
	})
	return nil
}

func (n *Node) found(ctx context.Context) (Snapshot, error) {
	snapshot, err := n.store.List(ctx, "")
	if err != nil {
		return Snapshot{}, err
	}
	besideLeaf := slices.ContainsFunc(snapshot.Entries, func(e Entry) bool {
		_, author := parseRecord(e.Data)
		return author == byOther
	})
	if leaf, _ := snowflake.ParseLayout("leaf"); besideLeaf && snapshot.Identity == nil && n.config.Layout != leaf && !n.config.EpochChosen {
		return Snapshot{}, remedy.Attach(fmt.Errorf("%w: %s holds Leaf's records, and IDs of another layout could collide with Leaf's; use the layout leaf, or choose Leaf's epoch if it was changed",
			ErrIncompatible, n.store.Address()), remedy.UseLeafLayout)
	}
	id := identity{Format: storeFormat, ID: n.newToken(), settings: n.settings()}
	err = n.store.Init(ctx, func(parent int64) []byte {
		founded := id
		founded.Parent = parent
		return founded.encode()
	})
	if err != nil {
		return Snapshot{}, err
	}
	if snapshot, err = n.store.Read(ctx, nil); err == nil && snapshot.Identity == nil {
		err = fmt.Errorf("the new identity cannot be read back yet: %w", ErrConflict)
	}
	return snapshot, err
}

// checkInherited keeps a node out of a store that is not the one on which its predecessor still
// holds a lease: peers that have not noticed the change may be using any worker ID there.
func (n *Node) checkInherited(ctx context.Context, old *journal) error {
	m, keys := memory{cluster: old.Cluster, nextWorker: old.NextWorker, versions: map[string]int64{}}, []string(nil)
	for _, w := range old.Workers {
		if old.Store == n.store.Address() {
			m.versions[w.Key], keys = w.Version, append(keys, w.Key)
		}
	}
	_, lost, gap, err := n.crossCheck(ctx, m, func() (Snapshot, error) { return n.store.Read(ctx, keys) })
	if err != nil {
		return err
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.isWatched() {
		lost = cmp.Or(old.Lost, lost, gap)
	}
	switch {
	case lost == "":
		if gap != "" {
			n.watch.Suspect(gap)
		}
		if n.cluster.ID == "" && n.config.ForgetCluster == old.Cluster.ID {
			n.resumeFrom(old)
		}
	case n.config.ForgetCluster != old.Cluster.ID:
		return n.loseCluster(old.Cluster.ID, lost)
	default:
		n.log.Warn().Str("cluster", old.Cluster.ID).Msg("forgetting a lost cluster, as this node was told to")
		n.membership = membership{}
	}
	return nil
}

// look reads from the store. If that shows the cluster to be lost it stops the node, and if it shows
// the store to be behind it tells the watch and returns errBehind.
func (n *Node) look(ctx context.Context, read func() (Snapshot, error)) (Snapshot, error) {
	m := memory{versions: map[string]int64{}}
	var wasLost bool // a read that began before the loss was found, as a request's may have, does not undo it
	n.locked(func() {
		m.cluster, m.nextWorker, wasLost = n.cluster, n.nextWorker, n.lost != ""
		for _, h := range n.held {
			m.versions[h.key] = h.version
		}
	})
	m.loans = n.notedLoans(m.cluster.ID)
	snapshot, lost, gap, err := n.crossCheck(ctx, m, read)
	if err != nil {
		return Snapshot{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.isWatched() {
		lost = cmp.Or(lost, gap)
	}
	if lost != "" {
		return Snapshot{}, n.loseCluster(m.cluster.ID, lost)
	}
	if wasLost && n.lost != "" && n.halted.Code == CodeClusterLost {
		n.log.Warn().Msg("the cluster is back in the store")
		n.lost, n.halted = "", nil
	}
	if gap != "" {
		n.watch.Suspect(gap)
		return Snapshot{}, errBehind
	}
	n.noteNextWorker(snapshot.NextWorker)
	return snapshot, nil
}

// crossCheck believes a loss or a gap only if it is still there after a write, which no lagging
// replica can acknowledge. An error is never evidence.
func (n *Node) crossCheck(ctx context.Context, m memory, read func() (Snapshot, error)) (_ Snapshot, lost, gap string, _ error) {
	snapshot, err := read()
	if err != nil || m.loss(snapshot) == "" && m.gap(snapshot) == "" {
		return snapshot, "", "", err
	}
	if _, err = n.store.Now(ctx); err == nil {
		snapshot, err = read()
	}
	if err != nil {
		return Snapshot{}, "", "", err
	}
	return snapshot, m.loss(snapshot), m.gap(snapshot), nil
}

// loseCluster stops the node until the same cluster is back, which only a watch can make safe. Were
// it to join another by itself, it could take a worker ID from a peer that has not noticed yet.
// It needs n.mu.
func (n *Node) loseCluster(id, evidence string) error {
	if n.halted != nil && (n.lost == evidence || n.halted.Code != CodeClusterLost) {
		return n.halted
	}
	n.lost = evidence
	n.halt(unavailable(CodeClusterLost,
		"cluster %s is lost: %s; restore the store from a backup, or else stop all its nodes, see \"After a wipe\" in docs/reference/recovery.md, and start them with the order to forget it",
		id, evidence).with(remedy.ForgetCluster, id))
	if n.watch != nil {
		n.watch.Refuse(n.halted)
	}
	if len(n.held) > 0 {
		_ = n.saveJournal() // an older journal leads a restart to the same evidence
	}
	n.log.Error().Str("code", string(CodeClusterLost)).AnErr(remedy.LogKey, n.halted.remedy).Msg(n.halted.Message)
	return n.halted
}

// noteNextWorker needs n.mu.
func (n *Node) noteNextWorker(next int64) {
	if used := min(next, n.config.Layout.Workers()) - n.nextWorker; used > 0 {
		n.pool.freeWorkers = max(n.pool.freeWorkers-used, 0)
	}
	n.nextWorker = max(n.nextWorker, next)
}

func (n *Node) settings() settings { return settingsOf(n.config.Layout, n.config.Datacenter) }
