package sqlstore

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgresBegin has settings that end with the transaction, as a pooler needs. It overrules
// synchronous_commit only where a commit could be acknowledged and then lost.
var postgresBegin = []string{"BEGIN ISOLATION LEVEL READ COMMITTED", fmt.Sprintf(
	"SELECT set_config('lock_timeout', '%ds', true), set_config('idle_in_transaction_session_timeout', '%ds', true), "+
		"CASE WHEN current_setting('synchronous_commit') IN ('off', 'local', 'remote_write') THEN set_config('synchronous_commit', 'on', true) END",
	lockTimeoutSeconds, postgresSilenceSeconds)}

// postgresByKey makes the planner find each row by its key. A prepared statement would otherwise keep
// the plan that suited its table when that was still small, and read all of it at every call.
const postgresByKey = "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true), " +
	"set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true)"

var postgresDialect = &dialect{
	words: strings.NewReplacer(
		"{bytes}", "BYTEA", "{name}", "TEXT", "{touched}", "", "{engine}", "",
		"{lock}", "FOR UPDATE", "{tag}", `biz_tag COLLATE "C"`,
		"{key}", "BYTEA", "{long_key}", "BYTEA", "{ascii}", `TEXT COLLATE "C"`, "{if_new}", "ON CONFLICT DO NOTHING",
		"{now_ms}", "CAST(FLOOR(date_part('epoch', clock_timestamp()) * 1000) AS BIGINT)",
	),
	numbersArguments: true,
	begin:            func(access) []string { return postgresBegin },
	pipelines:        true,
	incarnation:      postgresIncarnation,
	describe:         describePostgres,
	classify: func(err error) failure {
		if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
			return postgresFailures[cause.Code]
		}
		return otherFailure
	},
}

var postgresFailures = map[string]failure{
	"23505": lostRace, // duplicate key, also in the catalog when two nodes create a table
	"40001": lostRace, // serialization failure
	"40P01": lostRace, // deadlock
	"42710": lostRace, // the table's type exists
	"42P07": lostRace, // the table exists
	"55P03": lostRace, // lock timeout
	"42P01": missingTable,
	"42501": denied,
	"25006": readOnly,
	"0A000": unsupported, // feature not supported
	"42883": unsupported, // no such function
	"55000": unsupported, // not with this wal_level, on some managed servers
}

// postgresIncarnation tells another cluster by its system identifier, a promotion by the timeline,
// and a restored dump by the OID of firn_schema.
var postgresIncarnation = incarnationDialect{
	standby: "pg_is_in_recovery()",
	parts: []incarnationPart{
		{
			label: "system", sql: "(SELECT system_identifier FROM pg_control_system())",
			riskWithout: "PostgreSQL does not tell its system identifier, so firn may not notice that another server took its place: " +
				"grant EXECUTE on pg_control_system(), or recover the store after such a change (docs/guides/failover.md)",
		},
		{
			label: "timeline", sql: "LEFT(pg_walfile_name(pg_current_wal_lsn()), 8)",
			riskWithout: "PostgreSQL does not tell its timeline, so firn may not notice a promotion: " +
				"grant EXECUTE on pg_walfile_name(pg_lsn) and pg_current_wal_lsn(), or recover the store after a failover (docs/guides/failover.md)",
		},
		{label: "table", sql: "tableoid"},
	},
}
