// Package storetest is test support, with no promise of a stable API. It holds the contract suites
// that every store passes ([Run], [RunCounters], [RunCatalog]) or every database ([RunVault],
// [RunLedger]), real servers to run them against ([StartZooKeeper], [StartMySQL], [StartPostgres],
// [StartRedis]), and a proxy that breaks the network to them ([StartProxy]).
//
// The servers can also be made to forget: a [Pair] fails over to its [Replica], and every store can
// be restored from a backup ([Database.Dump], [Database.Backup], [Server.Backup], [BackupSQLite]).
// [Database.FakeClock] lets a database's clock be stepped.
//
// [NewPgBouncer], [NewSentinel] and [Database.NewTLSURL] add what often stands before a server.
//
// Everything listens on loopback only. The Start functions return errors and suit any program;
// the New functions wrap them for tests.
package storetest
