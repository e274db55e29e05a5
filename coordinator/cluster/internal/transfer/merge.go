package transfer

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// merge is a move of all but the workers into stores that are in use, and which it leaves
// open. Nodes serve a tag or a space as soon as it is there, so those go in last.
type merge struct {
	*move
	// home is the store of the new cluster's counters.
	home Store
}

// planMerge is for when a target is not empty.
func (m *move) planMerge(ctx context.Context, notEmpty *target) (run func(context.Context) error, _ error) {
	if len(m.left.all()) < len(m.from.all()) {
		return nil, notEmpty.notEmpty()
	}
	for _, t := range m.targets {
		if t.isFilling() || slices.ContainsFunc(m.sources, func(s *source) bool { return s.state.Store == t.state.Store }) ||
			t.found.Identity != nil && t.found.identity().Cluster == m.parts[0].identity().Cluster {
			return nil, t.notEmpty()
		}
		if err := guarded(t.Store)(ctx, func(context.Context) error { return nil }); err != nil {
			return nil, err
		}
	}
	found, err := readCluster(ctx, m.to)
	if err != nil {
		return nil, err
	}
	g := merge{m, m.to.Database}
	if m.to.Database == nil || found[0].Pins.CountersHere() {
		g.home = m.to.ZooKeeper
	}
	m.report.Merged = true
	if m.isCommitted() { // so the tags that it finds may be its own
		return g.run, nil
	}
	catalog, err := g.catalog()
	if err != nil {
		return nil, err
	}
	if name := clash(partOf(found, kindOf(g.home)), catalog); name != "" {
		return nil, fmt.Errorf(`%s is in the new store too, and may have given the same values in both; see "Moving a store" in docs/reference/recovery.md`, name)
	}
	if err := checkRoom(g.home, partOf(found, kindOf(g.home)), catalog); err != nil {
		return nil, err
	}
	if m.targets[0].receipt.exists() { // so the keys that it finds may be its own
		return g.run, nil
	}
	return g.run, g.checkNoSharedKey(ctx)
}

// guarded returns the writer for a store that is in use. It fails while that is fenced.
func guarded(store Store) writer {
	operator := fence.NewOperator(store)
	return func(ctx context.Context, write func(context.Context) error) error {
		return do(ctx, func(ctx context.Context) error { return operator.Do(ctx, fence.NeedGrant, write) })
	}
}

func (g merge) catalog() (part, error) {
	catalog, err := joinCatalogs(g.parts)
	if err != nil {
		return part{}, err
	}
	return catalog, checkTagsFit(catalog, g.home)
}

func (g merge) run(ctx context.Context) error {
	if first := g.targets[0]; !first.receipt.exists() {
		if err := first.receipt.write(ctx, first.Store, first.receiptKey, receipt{ID: fence.NewID(), Merge: true}); err != nil {
			return err
		}
	}
	if err := g.seal(ctx); err != nil {
		return err
	}
	if g.report.Fenced {
		return errors.New("the old store has lost writes, so its counters may be behind; move it to an empty store, and recover that first")
	}
	if g.to.ZooKeeper != nil {
		if err := do(ctx, func(ctx context.Context) error { return pinJobs(ctx, g.to, true) }); err != nil {
			return err
		}
	}
	// After the commit the codes may be in use, and are never written again.
	if !g.isCommitted() {
		if err := untilSame(func() error { return g.copyRows(ctx) }); err != nil {
			return err
		}
		if err := g.commit(ctx); err != nil {
			return err
		}
	}
	return untilSame(func() error { return g.copyCatalog(ctx) })
}

// copyRows keeps any key that the new database has.
func (g merge) copyRows(ctx context.Context) error {
	began := time.Now()
	if _, err := g.reread(ctx); err != nil || g.left.Database == nil || g.to.Database == nil {
		return err
	}
	shared, err := g.sharedKeys(ctx)
	if err != nil {
		return err
	}
	rows := rowsOf(g.left.Database, g.owners).counted(&g.report, g.Options, "copying", 0)
	missing := func(ctx context.Context, visit func(row) error) error {
		return rows(ctx, func(r row) error {
			if r.isKey() && shared.has(r.key) {
				return nil
			}
			return visit(r)
		})
	}
	if err := loadRows(ctx, missing, g.to.Database, guarded(g.to.Database)); err != nil {
		return err
	}

	settled, err := settledKeys(ctx, time.Since(began), g.left.Database, g.to.Database)
	if err == nil {
		err = g.compareRows(ctx, ownedRows(g.left.Database, g.owners), ownedRows(g.to.Database, g.owners), settled)
	}
	if err == nil {
		shared, err = g.sharedKeys(ctx)
	}
	if err != nil {
		return err
	}
	return keysOf(g.left.Database)(ctx, func(r row) error {
		if settled(r.key) && !shared.has(r.key) {
			return fmt.Errorf("%w in the idempotency keys", errDiffers)
		}
		return nil
	})
}

func (g merge) copyCatalog(ctx context.Context) error {
	var catalog part
	for _, step := range []func() error{
		func() error { return fence.NewOperator(g.home).InheritLoss(ctx, catalog.Heritage.LossMs) },
		func() error { return writeCatalog(ctx, catalog, g.home, guarded(g.home)) },
		func() error { return compareWith(ctx, catalog, g.home) },
	} {
		err := g.read(ctx)
		if err == nil {
			catalog, err = g.catalog()
		}
		if err == nil {
			err = step()
		}
		if err != nil {
			return err
		}
	}
	g.report.count(catalog)
	return nil
}

// keySet holds idempotency keys by a hash of their names.
type keySet map[uint64]bool

var keySeed = maphash.MakeSeed()

func hashOf(key base.Key) uint64 { return maphash.String(keySeed, key.Scope+"/"+key.Name) }

func (s keySet) has(key base.Key) bool { return s[hashOf(key)] }

// sharedKeys returns the keys that both databases have. Its memory grows with those of the old one.
func (g merge) sharedKeys(ctx context.Context) (keySet, error) {
	shared := keySet{}
	err := keysOf(g.left.Database)(ctx, func(r row) error {
		shared[hashOf(r.key)] = false
		return nil
	})
	if err != nil || len(shared) == 0 {
		return shared, err
	}
	return shared, keysOf(g.to.Database)(ctx, func(r row) error {
		if _, old := shared[hashOf(r.key)]; old {
			shared[hashOf(r.key)] = true
		}
		return nil
	})
}

func (g merge) checkNoSharedKey(ctx context.Context) error {
	shared, err := g.sharedKeys(ctx)
	if err != nil {
		return err
	}
	return keysOf(g.left.Database)(ctx, func(r row) error {
		if r.key.Finished && shared.has(r.key) {
			return fmt.Errorf(`idempotency key %.60q of scope %s is in the new store too, so its operation may have run twice; run this again after %s, or see "Moving a store" in docs/reference/recovery.md`,
				r.key.Name, r.key.Scope, formatTime(r.key.ExpiresMs))
		}
		return nil
	})
}
