// Package redisstore keeps a cluster's worker records, counters, short codes and idempotency keys in Redis:
//
//	firn:workers              identity, parent, next, touched, and for each worker record:<parent>-<worker>
//	                          and version:<parent>-<worker>
//	firn:tags                 a field per counter, named in lower case:
//	                          {"name":"Orders","next":1001,"step":1000,"delta":1,"remainder":0,"strict":false}
//	firn:book:<tag>           a field per row of the tag's book
//	firn:pins                 a field per pin
//	firn:spaces               a field per code space, with its definition
//	firn:codes:<space>        a field per stored code, named by its number: never:<value>,
//	                          <expiry in Unix ms>:<value> or revoked:
//	firn:ends:<space>         a sorted set of the codes that end, scored by when
//	firn:once:<scope>/<name>  token, fingerprint, holdEnds, and result once it is finished. Its TTL is the
//	                          retention, plus the hold until it is finished; no other key expires
//	firn:state                the format of firn:state:index
//	firn:state:index          a sorted set of the keys of the key-value table, scored by their first six bytes
//	firn:state:item:<key>     version, written (Unix ms) and value of one item of that table
//
// All but the sorted sets are hashes, with their version in the field .format. Every operation on a hash
// is a Lua script that first checks it. Redis evicts a key whole, so a record cannot vanish without the
// identity that vouches for it.
//
// Listing a scope's finished keys scans the whole database. The incarnation is the server's run_id.
// Sentinels are asked twice a second; while none answers, a store keeps the primary that it knows.
package redisstore
