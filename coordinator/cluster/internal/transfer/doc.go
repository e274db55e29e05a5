// Package transfer copies what a cluster keeps: to a file, from a file, or to other stores.
//
// A copy has two halves. Stored codes, the rows of books and idempotency keys are streamed. The rest of
// each store is a part, which is small and is held in memory.
//
//	export.go  reads the rows, then the parts, and writes them in the format of format.go.
//	import.go  reads that format, and fills empty stores (fill.go).
//	move.go    does both without the file, between sealing the old stores and opening the new.
//	merge.go   is a move to stores that have a cluster of their own.
//
// # What must be written before what
//
//   - A store is closed to nodes before any of a copy is in it, and opened after all of it is.
//   - A move seals the old stores before it reads what it copies.
//   - The old stores name their one successor (receipt.go) before that grants anything of theirs.
//
// Every step can be repeated, so running the same command again finishes an interrupted one.
//
// # The format of an export
//
// It is lines of JSON, each an object with one of these keys. Bytes are base64, and times are Unix ms.
//
//	firnExport  the version, first
//	code        a stored code: space, number, ends, revoked, value
//	entry       a row of a book
//	key         an idempotency key that has not expired
//	store       starts each store, ZooKeeper first: kind, fence, pins, identity, nextWorker
//	worker      of that store, a record as it is. One that was missing becomes one that is never free
//	space, tag  a definition with its secret key; a counter
//	record      an item under serials/ or retired/
//	sha256      of all the bytes before this last line. It shows damage, and is no signature
//
// Counters are read after the rows, so no code lies above its counter. Memory does not grow with the rows,
// except that a merge keeps a hash of each of the old store's idempotency keys. On SQL, a command that stalls
// as a move's fence rises can commit up to 10 s later, and is copied only if that is before the comparison.
package transfer
