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
package transfer
