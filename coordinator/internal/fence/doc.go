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
// # Timing and margins
//
// A holder checks in every 500 ms in a small cluster, and once a heartbeat from 15 nodes up or on SQLite. A
// clean stop takes it off the roll, and so do its peers after some seconds of silence. A newcomer waits about
// 2 s at most for a peer. Behind a fence, holders go on issuing IDs and renewing workers, and serve buffered
// values unless the store may have granted something before the fence rose.
//
// The fence lifts at once if the whole roll has signed and nothing is missing. Otherwise it waits for the
// grace, in which holders that the store never heard of can come. Then workers are granted again, with three
// margins. Those of a holder that has not signed are reserved for a full lease. Those that claims would have
// taken next sit out a lease: up to eight new numbers, and the free records (eight, or half as many as there
// are unused numbers if that is more). And no new window starts before the fence rose. Other grants resume:
//
//   - if the whole roll has signed and under five minutes are lost: every counter skips a margin;
//   - if nothing is missing, but a note may have lost its end in a power cut: a strict counter skips a step;
//   - if no node was running when the store's history ends, and the last to stop signs with nothing missing.
//
// In any other case the store is in doubt, until the last signature comes or an operator recovers it.
//
// A note is synced before a range is used; for a strict counter once a step, and for a worker once in an
// eighth of the lease. It also has the definitions in use, and the latest 3 MB or more of reused codes and
// redemptions. A note that cannot be written is erased, and a restart then cannot sign.
//
// Time and the store are reached only through interfaces, and only run.go starts a goroutine, so
// the coordinator's simulation runs this package as it is.
package fence
