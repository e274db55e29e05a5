package base

import (
	"context"
	"errors"
)

// Limits of the key-value table.
const (
	// MaxKeyBytes bounds a key, which is printable ASCII. Keys are compared byte for byte.
	MaxKeyBytes   = 255
	MaxValueBytes = 256 << 10
	// MaxPage is the most items that one call may ask for.
	MaxPage = 1000
)

var (
	// ErrChanged means that nothing was written, because the key does not have the given version.
	ErrChanged = errors.New("the key has changed")
	// ErrNoTable means that the table is missing and that this user may not create it.
	ErrNoTable = errors.New("firn's state table is missing and cannot be created")
	// ErrIncompatible is coordinator.ErrIncompatible, for the packages that the coordinator imports.
	ErrIncompatible = errors.New("incompatible with the store")
)

// Provider is implemented by each of firn's stores.
type Provider interface {
	Base() Store
}

// Store is the key-value table. Its methods are safe for concurrent use, linearizable, and return
// when their context ends. A write is durable when it returns. After an error that is not named, a
// write may have landed, or may land later.
type Store interface {
	// Get returns one item for each key, in their order. An item that does not exist has version 0.
	Get(ctx context.Context, keys ...string) (Reading, error)

	// Scan returns, in ascending order, the first limit items whose keys have the prefix and are
	// greater than after. The prefix is empty, or ends at the first slash of its keys.
	Scan(ctx context.Context, prefix, after string, limit int) ([]Item, error)

	// Swap writes the value if the key has the version, which is 0 to create it, and returns the
	// item with a version that is greater by one. Otherwise it returns ErrChanged.
	Swap(ctx context.Context, key string, version int64, value []byte) (Item, error)

	// Delete removes the key if it has the version, and otherwise returns ErrChanged.
	Delete(ctx context.Context, key string, version int64) error

	// Describe reports the server's settings that bear on durability.
	Describe(ctx context.Context) (Description, error)

	// Local reports whether the store is a file on this host, which has no failover.
	Local() bool
}

// Item is a key with its value.
type Item struct {
	Key     string
	Value   []byte
	Version int64
	// WrittenMs is the store's time of the last write, in Unix ms.
	WrittenMs int64
}

// Reading is the answer to a Get.
type Reading struct {
	Items []Item
	// Incarnation names the server and the copy of the data that gave the items. It changes with a
	// promotion or a restored dump, and may change with a restart. It is empty if the store cannot tell.
	Incarnation string
}

// Description is how a server is set up.
type Description struct {
	Settings []Setting
	// Risks are the ways in which the server can forget a write that it acknowledged, each with its fix.
	Risks []string
}

// Setting is one of a server's settings, under the server's own name for it.
type Setting struct{ Name, Value string }
