// Package once makes operations safe to retry, by recording the ID of each.
//
//   - A [Table] records the ID inside the caller's own SQL transaction, so that the effect and the
//     record commit together. Use it whenever the effect is in that database.
//   - A [Keeper] claims and finishes keys in a [Ledger], for effects that lie elsewhere. If the
//     caller dies between its effect and its finish, the effect may be repeated.
//   - A [Window] remembers finished IDs in memory, in front of either, and spares them reads.
//
// A Table keeps its keys until they are purged, and has no results; a Keeper's results have up to 64 KiB.
// On SQLite, give a Table's database a busy_timeout, so that writers wait for each other. On MySQL, the
// caller's own tables must be transactional.
//
// A Window answers misses from memory when IDs mostly rise; with random IDs, most go to its fallback once
// any has expired. A Roaring bitmap spends a container on every ID that has no neighbours, so a Window gives
// one only to a region of 65,536 numbers that holds 64 IDs or more, and keeps the others in a flat table.
// The package's benchmarks compare its memory with a map's and a plain bitmap's.
//
// The package imports no database driver.
package once
