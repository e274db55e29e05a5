package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// target is a store that a copy is written to.
type target struct {
	Store
	state fence.State
	// found is what the store held when it was looked at.
	found   part
	hasKeys bool
	// receiptKey names this copy, and receipt exists if an earlier run has begun it here.
	receiptKey string
	receipt    stored[receipt]
}

// lookAt writes nothing.
func lookAt(ctx context.Context, to Stores, copyID string) (targets []*target, _ error) {
	for _, store := range to.all() {
		report, err := inspect(ctx, store)
		if err != nil {
			return nil, err
		}
		if report.Fence.Sealed() {
			return nil, fmt.Errorf("%s has been moved to %s, and is never used again; name an empty store", store.Address(), report.MovedTo)
		}
		t := &target{Store: store, state: report.Fence, receiptKey: receiptPrefix + copyID}
		if t.receipt, err = readKey[receipt](ctx, store, t.receiptKey); err != nil {
			return nil, err
		}
		if t.found, err = readPart(ctx, store); err != nil {
			return nil, err
		}
		if store == to.Database {
			if t.hasKeys, err = keysOf(store).any(ctx); err != nil {
				return nil, err
			}
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// isFilled reports whether an earlier run has finished this copy here, so that the store may be in use.
func (t *target) isFilled() bool { return t.receipt.exists() && !t.state.Filling() }

// canFill reports whether the store is empty, or has only what an interrupted run of this copy wrote.
func (t *target) canFill(want part) bool {
	if t.receipt.exists() {
		return t.state.Filling()
	}
	return t.found.isEmpty() && !t.hasKeys && t.found.Pins.Within(want.Pins)
}

func (t *target) notEmpty() error {
	if t.state.Filling() {
		return fmt.Errorf("%s has part of another import or move; run that one again, or name an empty store", t.Address())
	}
	return fmt.Errorf("%s is not empty; name a new database, or a new ZooKeeper root", t.Address())
}

// write is a writer that fails unless the store is still as begin left it.
func (t *target) write(ctx context.Context, write func(context.Context) error) error {
	return do(t.state.Guard(ctx), write)
}

// begin closes the store to nodes. It writes the pins and the identity at once, as a node would
// write its own whatever the fence says.
func (t *target) begin(ctx context.Context, want part, reason string) (err error) {
	if t.state, err = fence.NewOperator(t.Store).BeginFill(ctx, t.state, want.Heritage, reason); err != nil {
		return err
	}
	if !t.receipt.exists() {
		if err := t.receipt.write(t.state.Guard(ctx), t.Store, t.receiptKey, receipt{ID: fence.NewID()}); err != nil {
			return err
		}
	}
	return t.writeHead(ctx, want)
}

func (t *target) writeHead(ctx context.Context, want part) error {
	for _, key := range slices.Sorted(maps.Keys(want.Pins)) {
		err := t.write(ctx, func(ctx context.Context) error {
			pinned, err := t.Pin(ctx, key, want.Pins[key])
			if err == nil && pinned != want.Pins[key] {
				return t.takenByNode()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if want.Identity == nil {
		return nil
	}
	if err := t.write(ctx, func(ctx context.Context) error { return t.Init(ctx, want.identityUnder) }); err != nil {
		return err
	}
	snapshot, err := listWorkers(ctx, t.Store)
	if err == nil && string(snapshot.Identity) != string(want.identityUnder(snapshot.Parent)) {
		return t.takenByNode()
	}
	return err
}

func (t *target) takenByNode() error {
	return fmt.Errorf("a node began another cluster in %s at the same moment; stop that node, and name an empty store", t.Address())
}

// fill writes a part, and the rows if this is the database.
func (t *target) fill(ctx context.Context, want part, rows rowSource) error {
	err := t.writeHead(ctx, want)
	if err == nil {
		err = writeWorkers(ctx, want, t.Store, t.write)
	}
	if err == nil {
		err = writeCatalog(ctx, want, t.Store, t.write)
	}
	if err == nil && want.Kind == databaseKind {
		err = loadRows(ctx, rows, t.Store, t.write)
	}
	if err != nil {
		return fmt.Errorf("cannot copy to %s: %w", t.Address(), err)
	}
	return nil
}

// finish lets nodes in. If the copy is behind, they find it fenced.
func (t *target) finish(ctx context.Context, want part, reason string, behind bool) error {
	return fence.NewOperator(t.Store).FinishFill(ctx, t.state, want.Heritage, reason, behind)
}

// pinAnew gives rearranged parts the pins that nodes with the new flags would have set.
func pinAnew(ctx context.Context, arranged []part, to Stores) error {
	return do(ctx, func(ctx context.Context) (err error) {
		switch datacenter := arranged[0].identity().Datacenter; {
		case datacenter < 0 || to.Database == nil:
		case to.ZooKeeper == nil:
			err = placement.PinLeasesToDatabase(ctx, to.Database, datacenter)
		default:
			err = placement.PinLeasesToZooKeeper(ctx, to.ZooKeeper, to.Database, datacenter)
		}
		if err != nil || to.ZooKeeper == nil {
			return err
		}
		return pinJobs(ctx, to, len(arranged[len(arranged)-1].tags) > 0)
	})
}

// pinJobs tells ZooKeeper of the database, if there is one, and where the counters are, if there are any.
func pinJobs(ctx context.Context, to Stores, hasCounters bool) (err error) {
	if to.Database != nil {
		err = placement.PinDatabase(ctx, to.ZooKeeper, to.Database)
	}
	if err == nil && hasCounters {
		_, err = placement.PinCounters(ctx, to.ZooKeeper, to.Database)
	}
	return err
}
