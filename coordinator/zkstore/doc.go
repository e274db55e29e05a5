// Package zkstore keeps a cluster's worker records, counters and code spaces in ZooKeeper:
//
//	<root>/config                    the cluster's identity, with the format of itself and of the records
//	<root>/forever/<label>-<number>  one persistent-sequential znode per worker
//	<root>/tags/<tag>                {"format":1,"next":1001,"step":1000,"delta":1,"remainder":0,"strict":false}
//	<root>/codes/<space>             one code space's definition
//	<root>/pins/<key>                {"format":1,"value":"here"}
//	<root>/state/<key>               one item of the key-value table: "1:", which is the format, and the value
//
// A record's key is the name of its znode. Stray znodes under forever are ignored, and each uses up a
// number. The store uses no ephemeral nodes and no watches.
//
// A tag's next is the least number not yet reserved. If its znode is deleted and created again while a
// node is writing it, the old tag can overwrite the new one, and that write then fails with an error
// that says so. To read 200 tags or more at once, the store opens a second, short connection.
//
// A key of the table is split at its first slash, so holders/a is state/@holders/a. Further slashes,
// spaces, quotes, %, @ and a leading dot are percent-encoded.
//
// With a password, every znode that the store creates is the user's, missing parents of the root too.
// ZooKeeper accepts any password, so the store tests its own against the ACL of config before it creates
// anything. A server gets 3 s for the connection, the handshake and authentication together.
package zkstore
