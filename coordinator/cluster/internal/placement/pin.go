// Package placement keeps the nodes of a cluster from using two stores for one job, which would
// repeat values. The first use of a job pins its place, and every later use is checked against that.
//
// Counters, stored codes and the ledger are pinned in ZooKeeper, and leases in the database, since each
// is the store that the two sides of a disagreement share. A pin names another store by a random ID
// that is pinned in that store, so a new host name or password changes nothing, and an empty store at
// the old address is not taken for the old one.
package placement

import (
	"context"
	"crypto/rand"
	"strings"
)

// Pinner is a store that keeps values which are written once.
type Pinner interface {
	// Address names the store, without secrets.
	Address() string
	// Pin stores value under key unless the key has one, and returns what it has now. An empty
	// value only reads.
	Pin(ctx context.Context, key, value string) (string, error)
}

const (
	idKey = "id"

	// A place is here, or a kind followed by a store's ID. Any other form is refused, which leaves
	// room for later ones.
	here          = "here"
	databaseKind  = "database:"
	zooKeeperKind = "zookeeper:"

	manual = `see "Which store holds what" in docs/reference/stores.md`
)

// placeOf returns how other stores refer to this one, giving it an ID if it has none.
func placeOf(ctx context.Context, kind string, store Pinner) (string, error) {
	id, err := store.Pin(ctx, idKey, strings.ToLower(rand.Text()))
	return kind + id, err
}

// isAt reports whether a place is this store. It writes nothing.
func isAt(ctx context.Context, place, kind string, store Pinner) (bool, error) {
	id, err := store.Pin(ctx, idKey, "")
	return id != "" && place == kind+id, err
}
