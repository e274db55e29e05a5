// Package base is what firn's own stores offer beside their exported contracts: a versioned
// key-value table for state that is rarely written, guards that make any call conditional on that
// table, and raw access to stored codes and idempotency keys.
//
// Nothing here is visible to a node of the first release, which may share the store.
//
// # What all stores share
//
// The key-value table holds JSON, each value with its own format:
//
//	fence, holders/<id>, lost/<fence>/<tag>  package fence. An unknown format stops a node, but a holder
//	                                         that has one counts as one that never signs
//	copies/<id>, successor, gap-needed       an import or a move
//	swept/<space>                            the end up to which expired codes have lost their values
//	serials/<name>, retired/<name>           package numbering; a definition has the secret of {scrambled}
//	serial-news                              rewritten after each change of those
//	witness/<space>                          package register
//
// These tags are hidden from users:
//
//	firn.code.<space>            a code space's counter. Its book has the batches
//	firn.code.:records:<space>   its book has the redemptions and chosen names
//	firn.code.:root:<name>       of a tag of business numbers. Its book has the keys and refs
//	firn.code.:<period>:<name>   one period's counter, if that tag is not keyed
package base
