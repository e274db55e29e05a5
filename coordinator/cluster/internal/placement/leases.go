package placement

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/remedy"
)

// ErrLeasedElsewhere is a [coordinator.ErrIncompatible]: the node's peers lease from another store.
var ErrLeasedElsewhere = fmt.Errorf("%w", coordinator.ErrIncompatible)

const leasesPrefix = "leases-"

// leasesKey is per datacenter, as datacenters number their workers apart and may share a database.
func leasesKey(datacenter int64) string { return fmt.Sprint(leasesPrefix, datacenter) }

// PinLeasesToZooKeeper records in the database that the datacenter leases from this ZooKeeper
// cluster. If it leases elsewhere, the error wraps [ErrLeasedElsewhere].
func PinLeasesToZooKeeper(ctx context.Context, zooKeeper, database Pinner, datacenter int64) error {
	// Reading first lets a node be refused while its ZooKeeper is down, and leave no trace there.
	place, err := database.Pin(ctx, leasesKey(datacenter), "")
	if err == nil && place == "" {
		if place, err = placeOf(ctx, zooKeeperKind, zooKeeper); err == nil {
			place, err = database.Pin(ctx, leasesKey(datacenter), place)
		}
	}
	if err != nil {
		return err
	}
	if !strings.HasPrefix(place, zooKeeperKind) {
		return leasedElsewhere(database, datacenter, place, remedy.DropZooKeeper)
	}
	if same, err := isAt(ctx, place, zooKeeperKind, zooKeeper); same || err != nil {
		return err
	}
	return leasedElsewhere(database, datacenter, place, remedy.ChangeZooKeeper, zooKeeper.Address())
}

func leasedElsewhere(database Pinner, datacenter int64, place string, action remedy.Action, args ...any) error {
	explain := func(source, fix string) error {
		return fmt.Errorf("%w: the nodes that use %s lease their workers from %s, and this one would repeat their IDs; %s; if they are gone for good, clear the pin %s (%s)",
			ErrLeasedElsewhere, database.Address(), source, fix, leasesKey(datacenter), manual)
	}
	switch {
	case place == here:
		return remedy.Attach(explain("that database", string(action)), action, args...)
	case strings.HasPrefix(place, zooKeeperKind):
		return remedy.Attach(explain("a ZooKeeper cluster", string(action)), action, args...)
	}
	return explain(fmt.Sprintf("%.60q", place), "upgrade firn")
}

// LeaseStore is a database that can hold leases.
type LeaseStore interface {
	coordinator.Store
	Pinner
}

// LeasesInDatabase returns the database as a store that pins the datacenter's leases to itself before
// it first writes an identity or a record. If they are pinned elsewhere, those writes fail with an
// error that wraps [ErrLeasedElsewhere]. A node that resumes from its journal thus need not
// wait for the database, and one that is refused for its settings pins nothing.
func LeasesInDatabase(database LeaseStore, datacenter int64) coordinator.NumberedStore {
	return &leases{LeaseStore: database, datacenter: datacenter}
}

type leases struct {
	LeaseStore
	datacenter int64
	pinned     atomic.Bool
}

func (l *leases) pin(ctx context.Context) error {
	if l.pinned.Load() {
		return nil
	}
	place, err := l.Pin(ctx, leasesKey(l.datacenter), here)
	if err != nil {
		return err
	}
	if place != here {
		return leasedElsewhere(l, l.datacenter, place, remedy.AddZooKeeper)
	}
	l.pinned.Store(true)
	return nil
}

func (l *leases) Init(ctx context.Context, identity func(parent int64) []byte) error {
	if err := l.pin(ctx); err != nil {
		return err
	}
	return l.LeaseStore.Init(ctx, identity)
}

func (l *leases) Create(ctx context.Context, label string, data []byte, limit int64) (coordinator.Entry, error) {
	if err := l.pin(ctx); err != nil {
		return coordinator.Entry{}, err
	}
	return l.LeaseStore.Create(ctx, label, data, limit)
}

func (l *leases) CreateAt(ctx context.Context, worker int64, data []byte) (coordinator.Entry, error) {
	numbered, ok := l.LeaseStore.(coordinator.NumberedStore)
	if !ok {
		return coordinator.Entry{}, errors.ErrUnsupported
	}
	if err := l.pin(ctx); err != nil {
		return coordinator.Entry{}, err
	}
	return numbered.CreateAt(ctx, worker, data)
}

func (l *leases) Swap(ctx context.Context, entries []coordinator.Entry) (int64, error) {
	if err := l.pin(ctx); err != nil {
		return 0, err
	}
	return l.LeaseStore.Swap(ctx, entries)
}
