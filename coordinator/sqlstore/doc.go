// Package sqlstore keeps a cluster's worker records, counters, pins, short codes and idempotency
// keys in an SQL database. [Open] connects to MySQL, MariaDB or PostgreSQL. [OpenSQLite] opens the
// embedded database, which makes IDs unique among the processes of one host.
//
// Counters are rows of Leaf's table leaf_alloc; all other tables are named firn_*. Each feature
// creates its own tables on first use. A record's key is its worker number.
//
//	firn_schema          the schema's version, which every transaction checks
//	firn_identity        one row: the cluster's identity
//	firn_worker_counter  one row: the next worker number
//	firn_clock           one row: the last reading of the clock
//	firn_workers         a row per record, and a row -1 that shows if the table was emptied
//	leaf_alloc           biz_tag, max_id (the least number not yet reserved) and step; never altered
//	firn_tags            a tag's delta, remainder and strictness; a tag with no row here is plain
//	firn_books           a row of a tag's book, by tag and binary name
//	firn_pins            the pins
//	firn_state           an item of the key-value table, by name: version, written_ms and data
//	firn_spaces          a code space's definition
//	firn_codes           a stored code, by space and number: ends_ms (when it expires or was revoked;
//	                     2^63 - 1 for never), is_revoked and data. It stays until it is reused
//	firn_ledger          an idempotency key, by scope and binary name: token, fingerprint, is_finished,
//	                     hold_ends_ms, expires_ms and data. One that has expired counts as absent
//
// Up to 100 calls of one kind share a transaction. If that fails, or waits 500 ms as for a locked row,
// each call is made again by itself.
//
// A commit that gives up waiting for a synchronous standby can be visible although only the primary has
// it. So a call that finds its work done already writes again, and waits as the first try did.
//
// PostgreSQL's incarnation is its system identifier, its timeline and the OID of firn_schema. MySQL's is
// server_uuid, or server_id on MariaDB, and when firn_schema was created. A standby or a read-only server
// gives an error instead.
package sqlstore
