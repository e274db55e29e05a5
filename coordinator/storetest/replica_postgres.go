package storetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

var postgresReplication = replication{
	install: func(r *Replica, program string) error {
		if os.Geteuid() == 0 {
			if err := os.Chown(r.dir, nobody, nobody); err != nil {
				return err
			}
		}
		source := r.engine.adminURL(r.primary)
		source.Host = r.link.Addr()
		return r.runTool(unprivileged(r.Database, filepath.Join(filepath.Dir(program), "pg_basebackup"),
			"--dbname", source.String(), "--pgdata", r.dataDir(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"))
	},
	catchUp: func(r *Replica) error {
		written, err := r.primary.queryRow("SELECT pg_current_wal_flush_lsn()::text AS position")
		if err != nil {
			return err
		}
		return r.awaitTrue(fmt.Sprintf("pg_last_wal_replay_lsn() >= '%s'", written["position"]))
	},
	promote: func(r *Replica) error {
		if err := r.admin("SELECT pg_promote(wait => false)"); err != nil {
			return err
		}
		return r.awaitTrue("NOT pg_is_in_recovery()")
	},
}

// MakeSynchronous makes a PostgreSQL primary's commits wait for this standby. From then on they
// hang while the standby is down, as between its Kill and Start.
func (r *Replica) MakeSynchronous() error {
	if r.engine != postgresEngine {
		return errors.New("only a PostgreSQL replica can be made synchronous")
	}
	if err := r.primary.admin("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()"); err != nil {
		return err
	}
	return r.primary.awaitTrue("EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
}

// awaitTrue waits until a condition holds on a PostgreSQL server.
func (d *Database) awaitTrue(condition string) error {
	return waitFor(condition, func() (bool, error) {
		row, err := d.queryRow("SELECT (" + condition + ")::text AS holds")
		return row["holds"] == "true", err
	})
}
