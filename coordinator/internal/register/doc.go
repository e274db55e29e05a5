// Package register keeps what happens to short codes after they are made: redemptions, chosen names,
// revocations by a command, and batches.
//
// Each space can have two books (rows.go). Its records are in the database, under a tag of their own
// that every write locks, so that one redemption wins. Its batches are in the book of its counter, so
// that numbers are reserved and put in their batch in one write.
//
//	records.go  Reading and writing records.
//	node.go     A node's shortcode.Register.
//	command.go  A command's access to a space, to issue (issue.go), list (list.go) and revoke (revoke.go) in bulk.
//
// # After a loss
//
// A node notes the records that it writes, and writes them back behind a fence. A command keeps no
// note, so it hands out nothing until a node has noted how far it has reserved (witness.go).
package register
