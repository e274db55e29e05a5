package transfer

import (
	"context"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

const (
	callTimeout = 30 * time.Second
)

// Store is one of firn's stores.
type Store interface {
	placement.LeaseStore
	placement.CounterStore
	fence.Store
}

// Stores are those of one cluster. One of the two may be nil.
type Stores struct{ ZooKeeper, Database Store }

// all returns the store of the leases first.
func (s Stores) all() (all []Store) {
	for _, store := range []Store{s.ZooKeeper, s.Database} {
		if store != nil {
			all = append(all, store)
		}
	}
	return all
}

func (s Stores) addresses() (addresses []string) {
	for _, store := range s.all() {
		addresses = append(addresses, store.Address())
	}
	return addresses
}

func (s Stores) String() string { return strings.Join(s.addresses(), " and ") }

// Options are what a caller chooses. Neither function may be nil.
type Options struct {
	// Grace is the least that a move waits for a node that does not answer its seal.
	Grace      time.Duration
	OnProgress func(step string, done, total int64)
	OnNotice   func(message string)
}

// Report is cluster.CopyReport, which describes its fields.
type Report struct {
	Workers, Tags, Spaces, Codes, Keys int64
	Entries                            int64
	Stores                             []string
	AlreadyDone, Merged, Fenced        bool
}

func (r Report) rows() int64 { return r.Codes + r.Entries + r.Keys }

// kind is zooKeeperKind or databaseKind.
type kind string

const (
	zooKeeperKind kind = "zookeeper"
	databaseKind  kind = "database"
)

func kindOf(store Store) kind {
	if _, ok := store.Base().(base.Rows); ok {
		return databaseKind
	}
	return zooKeeperKind
}

// do bounds one call to a store.
func do(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

// ask is do for a call with an answer.
func ask[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

func listWorkers(ctx context.Context, store Store) (coordinator.Snapshot, error) {
	return ask(ctx, func(ctx context.Context) (coordinator.Snapshot, error) { return store.List(ctx, "") })
}
