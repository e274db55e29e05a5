// Package once makes operations safe to retry, by recording the ID of each.
//
//   - A [Table] records the ID inside the caller's own SQL transaction, so that the effect and the
//     record commit together. Use it whenever the effect is in that database.
//   - A [Keeper] claims and finishes keys in a [Ledger], for effects that lie elsewhere. If the
//     caller dies between its effect and its finish, the effect may be repeated.
//   - A [Window] remembers finished IDs in memory, in front of either, and spares them reads.
//
// The package imports no database driver.
package once
