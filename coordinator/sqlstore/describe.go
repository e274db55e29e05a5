package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

func (b baseStore) Describe(ctx context.Context) (description base.Description, err error) {
	probe, err := b.store.probeIncarnation(ctx)
	if err == nil {
		err = b.store.commit(ctx, reading, func(t *transaction) error {
			description = t.dialect.describe(t)
			return nil
		})
	}
	if err != nil {
		return base.Description{}, b.store.explain(err)
	}
	description.Risks = append(description.Risks, probe.risks...)
	return description, nil
}

// selectSettings runs a query for names and values, and returns them as a list and by name.
func selectSettings(t *transaction, query string) (list []base.Setting, byName map[string]string) {
	byName = map[string]string{}
	t.each(func(rows *sql.Rows) error {
		var setting base.Setting
		err := rows.Scan(&setting.Name, &setting.Value)
		list, byName[setting.Name] = append(list, setting), setting.Value
		return err
	}, query)
	slices.SortFunc(list, func(a, b base.Setting) int { return strings.Compare(a.Name, b.Name) })
	return list, byName
}

func describeSQLite(t *transaction) base.Description {
	settings, _ := selectSettings(t, "SELECT 'journal_mode', journal_mode FROM pragma_journal_mode UNION ALL "+
		"SELECT 'synchronous', CASE synchronous WHEN 2 THEN 'full' ELSE synchronous END FROM pragma_synchronous")
	return base.Description{Settings: settings}
}

// describePostgres gives synchronous_commit as it is in firn's own transactions.
func describePostgres(t *transaction) base.Description {
	settings, value := selectSettings(t,
		"SELECT name, setting FROM pg_settings WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit', 'synchronous_standby_names')")
	var risks []string
	for _, name := range []string{"fsync", "full_page_writes"} {
		if value[name] == "off" {
			risks = append(risks, fmt.Sprintf("PostgreSQL has %s off, so a power cut can lose or damage commits: set %[1]s on", name))
		}
	}
	// Where standbys are hidden from this user, there may be some.
	_, hasStandbys := t.number("SELECT 1 WHERE NOT has_table_privilege('pg_stat_replication', 'SELECT')")
	if !hasStandbys {
		_, hasStandbys = t.number("SELECT 1 FROM pg_stat_replication LIMIT 1")
	}
	if hasStandbys && value["synchronous_standby_names"] == "" {
		risks = append(risks, "PostgreSQL waits for no standby, so promoting one can lose commits: set synchronous_standby_names, and promote only those")
	}
	return base.Description{Settings: settings, Risks: risks}
}

// minSemiSyncTimeout is the least timeout of semi-synchronous replication that counts as never reached.
const minSemiSyncTimeout = 24 * time.Hour

func describeMySQL(t *transaction) base.Description {
	settings, value := selectSettings(t, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ("+
		"'innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog', 'group_replication_group_name', 'wsrep_on', "+
		"'rpl_semi_sync_master_enabled', 'rpl_semi_sync_master_wait_point', 'rpl_semi_sync_master_timeout', "+
		"'rpl_semi_sync_source_enabled', 'rpl_semi_sync_source_wait_point', 'rpl_semi_sync_source_timeout')")
	risks := mysqlRisks(value)
	t.each(func(rows *sql.Rows) error {
		var table, engine string
		err := rows.Scan(&table, &engine)
		risks = append(risks, fmt.Sprintf("MySQL keeps %s in %s, so a crash can lose writes: run ALTER TABLE %[1]s ENGINE=InnoDB", table, engine))
		return err
	}, "SELECT table_name, engine FROM information_schema.tables WHERE table_schema = DATABASE() AND engine <> 'InnoDB' "+
		"AND (table_name = 'leaf_alloc' OR LEFT(table_name, 5) = 'firn_')")
	var created sql.NullInt64
	if t.row(func(rows *sql.Rows) error { return rows.Scan(&created) }, mysqlCreationTime) && !created.Valid {
		risks = append(risks, "MySQL does not tell when a table was created, so firn may not notice a restored dump: recover the store after a restore (docs/guides/failover.md)")
	}
	return base.Description{Settings: settings, Risks: risks}
}

func mysqlRisks(value map[string]string) (risks []string) {
	add := func(name, effect, safe string) {
		risks = append(risks, fmt.Sprintf("MySQL has %s %s, so %s: set %[1]s %[4]s", name, value[name], effect, safe))
	}
	// MariaDB's 3 flushes even more often than 1.
	if flush := value["innodb_flush_log_at_trx_commit"]; flush == "0" || flush == "2" {
		add("innodb_flush_log_at_trx_commit", "a power cut can lose the latest commits", "1")
	}
	if value["log_bin"] != "ON" {
		return risks
	}
	if value["sync_binlog"] != "1" {
		add("sync_binlog", "a power cut can lose the latest commits", "1")
	}
	semiSync := "rpl_semi_sync_master_"
	if value["rpl_semi_sync_source_enabled"] != "" { // its name since MySQL 8.0.26
		semiSync = "rpl_semi_sync_source_"
	}
	if value[semiSync+"enabled"] != "ON" {
		if value["group_replication_group_name"] == "" && value["wsrep_on"] != "ON" {
			risks = append(risks, "MySQL waits for no replica, so promoting one can lose commits: "+
				"if it has replicas, use Group Replication or semi-synchronous replication")
		}
		return risks
	}
	if value[semiSync+"wait_point"] != "AFTER_SYNC" {
		add(semiSync+"wait_point", "a commit can be read before a replica has it", "AFTER_SYNC")
	}
	if ms, err := strconv.ParseInt(value[semiSync+"timeout"], 10, 64); err == nil && ms < minSemiSyncTimeout.Milliseconds() {
		add(semiSync+"timeout", "replication turns asynchronous when a replica is away", fmt.Sprint(minSemiSyncTimeout.Milliseconds(), " or more"))
	}
	return risks
}
