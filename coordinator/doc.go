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
// # Where things are
//
// A request goes from node.go to the generator, and reaches issue.go only when the generator
// stalls. A heartbeat is heartbeat.go, then claim.go and release.go. A lease to an
// application is loan.go and loancall.go. The rules that they apply are
// plain functions of values, in record.go, pool.go and identity.go. Time, the store and the journal
// are reached only through interfaces, and only node.go starts a goroutine, so the tests can run
// the whole protocol under a deterministic simulation.
package coordinator
