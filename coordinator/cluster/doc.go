// Package cluster is firn without HTTP: it opens a cluster's stores, decides which holds what, and
// runs a node on them that repeats no value when a store fails over, is restored or is moved.
//
// [Open] returns the [Stores], which are also what an operator's commands work on. [Stores.Join]
// starts a [Node], which issues IDs, counter values and codes, and keeps idempotency keys.
package cluster
