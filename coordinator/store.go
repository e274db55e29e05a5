package coordinator

import (
	"context"
	"errors"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// Store keeps worker records and the cluster's identity. It treats both as opaque bytes: every
// decision is the coordinator's, and uniqueness needs nothing of a store but that Swap is atomic
// and that what it acknowledged stays written.
//
// Methods are safe for concurrent use and return when their context ends. An error that is not
// named below means that the outcome is unknown: a write may have landed, or may land later.
type Store interface {
	// Address names the store and its root, without secrets. It is the same for every spelling
	// of one configuration, such as servers listed in another order.
	Address() string

	// Now makes a small write and returns the store's time of it, in Unix ms. It works on an
	// empty store. A Read or List that follows sees every write acknowledged before the call.
	Now(ctx context.Context) (int64, error)

	// Init creates the parent of the records if it is missing, then stores identity(parent)
	// unless that is nil or an identity is there already. Losing that race is no error.
	Init(ctx context.Context, identity func(parent int64) []byte) error

	// Read returns the records with the given keys, leaving out those that do not exist. It
	// catches up with the store's leader first, never goes behind a write of this Store's own, and
	// works on an empty store.
	Read(ctx context.Context, keys []string) (Snapshot, error)

	// List is Read for every record, in ascending order of worker. A record that cannot be
	// fetched, or whose number is not provably its own, comes with nil Data. Given a label, a
	// store may save work by leaving out records that were not created with it.
	List(ctx context.Context, label string) (Snapshot, error)

	// Create adds a record under a number that Create has never given out and no record has. The
	// label is any text, and may show in the key. If the number would be limit or more, nothing
	// stays behind and the error is ErrPoolFull. Create never makes a missing parent.
	Create(ctx context.Context, label string, data []byte, limit int64) (Entry, error)

	// Swap replaces the Data of all the entries in one write, provided that each still has the
	// given Version, and raises each Version by one. Otherwise it changes nothing and returns
	// ErrConflict. It returns the store's time of the write, in Unix ms.
	Swap(ctx context.Context, entries []Entry) (int64, error)
}

// NumberedStore is a Store that can also create the record of a chosen worker, which
// [Config.WorkerID] needs.
type NumberedStore interface {
	Store

	// CreateAt adds the record of the given worker, or returns ErrConflict if there is one.
	CreateAt(ctx context.Context, worker int64, data []byte) (Entry, error)
}

// Entry is one stored worker record.
type Entry struct {
	Key     string // how the store finds the record again
	Worker  int64
	Version int64 // rises with every write to the record
	Data    []byte
}

// Snapshot is the answer to a Read or List.
type Snapshot struct {
	// Identity is what Init stored, or nil. It is read before the entries.
	Identity []byte
	Entries  []Entry
	// Parent differs for each creation of the records' parent, and is 0 while there is none. It
	// is read after the entries, so that it vouches for them.
	Parent int64
	// NextWorker is the least number that Create may yet give out. It never falls under one Parent.
	NextWorker int64
}

// Errors that a Store returns, wrapped or not, when it is sure that nothing was written.
var (
	ErrConflict = errors.New("the record has changed or is gone")
	ErrPoolFull = errors.New("every worker number is used up")
	// ErrIncompatible means that no retry can help: the store holds a format, or the cluster has
	// settings, that this node cannot work with.
	ErrIncompatible = base.ErrIncompatible
)
