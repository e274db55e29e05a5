// Package fence keeps a store that has forgotten some of its grants from making them again.
//
// A grant is anything that a process is given for its sole use: a worker's window, a range of a
// counter, an idempotency key. A failover or a restore can drop the record of one. Each process that
// uses a store is a holder, and runs a [Watch] on it:
//
//	checkin.go  It rewrites a key of its own, which puts it on the roll and shows if writes are lost.
//	notice.go   If the store has been replaced or has gone back, it raises a fence, and grants stop.
//	reclaim.go  It writes back what it was granted, and signs the fence.
//	lift.go     Once the signatures allow it, one holder lifts the fence.
//
// # What must be written before what
//
//   - A holder is on the roll, and a peer has checked in since, before it is granted anything. So if
//     the store forgets the holder, it also forgets a write that the peer will miss.
//   - A grant is written under a guard, and so only to the server and generation that the holder knows.
//   - A grant is in the holder's memory and its note before it is used, and is not used at all if
//     a fence came first. So a signature covers everything that the holder will ever hand out.
//   - A holder's grants are back in the store before its signature is.
//
// Time and the store are reached only through interfaces, and only run.go starts a goroutine, so
// the coordinator's simulation runs this package as it is.
package fence
