package once

// Dialect is the kind of database that holds a [Table].
type Dialect int

// The supported databases. MySQL includes MariaDB.
const (
	SQLite Dialect = iota + 1
	MySQL
	PostgreSQL
)

// statements is the SQL that differs between dialects. {table} and {now_ms} are filled in, and ?
// stands for an argument.
type statements struct {
	nowMs  string
	create []string
	record string // changes one row, or none for a repeat
	purge  string
}

const (
	recordInto     = "INTO {table} (scope, name, recorded_ms) VALUES (?, ?, {now_ms})"
	oldestRows     = "FROM {table} WHERE recorded_ms < {now_ms} - ? ORDER BY recorded_ms LIMIT ?"
	standardRecord = "INSERT " + recordInto + " ON CONFLICT (scope, name) DO NOTHING"
	standardPurge  = "DELETE FROM {table} WHERE (scope, name) IN (SELECT scope, name " + oldestRows + ")"
	standardIndex  = "CREATE INDEX IF NOT EXISTS {table}_age ON {table} (recorded_ms)"

	countKey  = "SELECT COUNT(*) FROM {table} WHERE scope = ? AND name = ?"
	listNames = "SELECT name FROM {table} WHERE scope = ? AND name > ? AND recorded_ms >= {now_ms} - ? ORDER BY name LIMIT ?"
)

var dialects = map[Dialect]statements{
	SQLite: {
		nowMs: "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
		create: []string{
			"CREATE TABLE IF NOT EXISTS {table} (scope BLOB NOT NULL, name BLOB NOT NULL, " +
				"recorded_ms INTEGER NOT NULL, PRIMARY KEY (scope, name)) WITHOUT ROWID",
			standardIndex,
		},
		record: standardRecord,
		purge:  standardPurge,
	},
	MySQL: {
		nowMs: "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
		create: []string{
			"CREATE TABLE IF NOT EXISTS {table} (scope VARBINARY(64) NOT NULL, name VARBINARY(255) NOT NULL, " +
				"recorded_ms BIGINT NOT NULL, PRIMARY KEY (scope, name), INDEX (recorded_ms)) ENGINE=InnoDB",
		},
		// ON DUPLICATE KEY UPDATE would count a repeat as a change on a connection with clientFoundRows.
		record: "INSERT IGNORE " + recordInto,
		purge:  "DELETE " + oldestRows,
	},
	PostgreSQL: {
		nowMs: "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
		create: []string{
			"CREATE TABLE IF NOT EXISTS {table} (scope BYTEA NOT NULL, name BYTEA NOT NULL, " +
				"recorded_ms BIGINT NOT NULL, PRIMARY KEY (scope, name))",
			standardIndex,
		},
		record: standardRecord,
		purge:  standardPurge,
	},
}
