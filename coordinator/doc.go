// Package coordinator leases worker IDs from a [Store] and issues Snowflake IDs on them.
//
// # The invariant
//
// A process issues an ID with worker w and tick t only if all of t lies inside a window
// [floor, ceiling) that an acknowledged compare-and-swap on w's record granted to it, and windows
// on one worker never overlap. Clocks, timeouts, sessions and names bear on availability only.
//
// # What must be written before what
//
//   - A ceiling is acknowledged by the store before anything below it is issued.
//   - A worker's mark in the journal lies above an ID before that ID is issued.
//   - A worker is out of the journal before its release is sent, since a release may land late.
//
// A store that forgets an acknowledged write would break the invariant. Package fence stops its
// grants then, until reclaim.go has written every holder's workers back.
//
// # The protocol
//
// A record's reservedUntil is its holder's ceiling, and timestamp the latest time at which the worker was
// active. A holder also keeps a mark for each worker, which lies above all that it has issued there.
//
//   - Claim. A node looks, in this order, to its journal, a free record last held under its name, any free
//     record, and a new number. An active worker takes the record that was used last, and a spare only one
//     that has been unused for an hour. Once the numbers are used up, or 1,024 have records, both take the
//     one that has been free longest. The claimed records with the lowest floors become the spares.
//   - Free. A record is free once its floor has passed, if it was released or its ceiling has also passed by
//     the store's clock. Unreadable records and other products' are never free.
//   - Take. One swap writes a new random token and a ceiling no lower than the old one. The floor is the
//     greater of the old reservedUntil and timestamp, and never inside a span that the store has lost. The
//     record keeps it as from, and serial counts the takes.
//   - Heartbeat. A node reads the identity and its own records, which settles any write of unknown outcome.
//     Then it moves all its ceilings to a lease ahead in one write. A record with another token is lost, and
//     a spare takes its place. It reads the whole pool when it joins, and then four records a second.
//   - Release. A node drops the worker from its journal, and only then lowers reservedUntil to the mark. If
//     the store does not answer a read first, it sends nothing and keeps the journal.
//
// Where nothing would resume a node's workers after a crash, its lease starts at the failover grace (three
// heartbeats at least) and grows for a minute. That is so without a journal, and with a new one although its
// name has abandoned workers. The workers that one name holds, has abandoned, or has released with a past
// ahead of the store's clock are capped at an eighth of the pool, or twice what it holds if that is more.
//
// A loan to an application uses the same swaps. Its record has lentUntil, the last ceiling granted. Any node
// may have renewed it, so after a loss every running loan is reserved for a full lease; and if a node has not
// signed, so is one that lapsed up to a lease earlier. One that has lapsed is never renewed, as the store may
// have forgotten its next holder. A release with a mark beyond the stored ceiling changes nothing, as a
// renewal may be lost.
//
// # The identity and the data folder
//
// The identity is written once. It has a random ID, the layout, the datacenter, and what identifies the
// records' parent. A node with other settings is refused. While it or that parent is gone or is another
// cluster's, a node grants nothing; it confirms that after a write, so a lagging follower cannot cause it.
//
// A journal, under journals/, is a CRC-32 and one line of JSON in format 1. Its marks are written 100 ms ahead
// of what is issued, and a restart waits that out. It is not synced, so it is trusted only in the same boot,
// in the same file, under its lock, and with the same store and settings. A note, under notes/, is such
// lines, each adding to those before it. An unknown format of either stops the node at start.
//
// # Where things are
//
// A request goes from node.go to the generator, and reaches issue.go only when the generator
// stalls. A heartbeat is heartbeat.go, then claim.go and release.go. A lease to an
// application is loan.go and loancall.go. The rules that they apply are
// plain functions of values, in record.go, pool.go and identity.go. Time, the store and the journal
// are reached only through interfaces, and only node.go starts a goroutine, so the tests can run
// the whole protocol under a deterministic simulation.
package coordinator
