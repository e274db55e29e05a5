package storetest

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
)

var mysqlReplication = replication{
	install: func(r *Replica, program string) error { return installMariaDB(r.Database, program) },
	follow: func(r *Replica) error {
		// The dump also says from where in the primary's binary log to go on.
		dump := filepath.Join(r.dir, "seed.sql")
		if err := r.runTool(mariaDBClient(r.primary, "mariadb-dump", "--all-databases", "--ignore-database=mysql",
			"--single-transaction", "--master-data", "--result-file="+dump)); err != nil {
			return err
		}
		_, port, _ := net.SplitHostPort(r.link.Addr())
		if err := r.admin(fmt.Sprintf("CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=%s, MASTER_USER='firn', "+
			"MASTER_PASSWORD='%s', MASTER_CONNECT_RETRY=1, MASTER_USE_GTID=no", port, r.password)); err != nil {
			return err
		}
		if err := r.runScript(mariaDBClient(r.Database, "mariadb"), dump); err != nil {
			return err
		}
		return r.admin("START SLAVE")
	},
	catchUp: func(r *Replica) error { return r.awaitPrimaryPosition("Relay_Master_Log_File", "Exec_Master_Log_Pos") },
	promote: func(r *Replica) error { return r.admin("STOP SLAVE", "RESET SLAVE ALL") },
}

// HoldBacklog makes a MariaDB replica go on receiving the primary's writes without applying them.
// It takes writes of its own all the while, as a new primary of MySQL's Group Replication does.
func (r *Replica) HoldBacklog() error {
	if r.engine != mysqlEngine {
		return errors.New("only a MariaDB replica can hold a backlog")
	}
	return r.admin("STOP SLAVE SQL_THREAD")
}

// AwaitBacklog waits until the backlog has all that the primary acknowledged before the call.
func (r *Replica) AwaitBacklog() error {
	return r.awaitPrimaryPosition("Master_Log_File", "Read_Master_Log_Pos")
}

// ApplyBacklog applies what was held, and ends replication. The primary may be gone. Where the
// replica has written the same row meanwhile, the backlog's row wins.
func (r *Replica) ApplyBacklog() error {
	if err := r.admin("STOP SLAVE IO_THREAD", "SET GLOBAL slave_exec_mode = IDEMPOTENT", "START SLAVE SQL_THREAD"); err != nil {
		return err
	}
	err := waitFor("the backlog to be applied", func() (bool, error) {
		status, err := r.slaveStatus()
		return status["Slave_SQL_Running_State"] == "Slave has read all relay log; waiting for more updates", err
	})
	if err != nil {
		return r.explain("applying the backlog of", err)
	}
	return r.Promote()
}

// awaitPrimaryPosition waits until two columns of the replica's status reach the end of the primary's binary log.
func (r *Replica) awaitPrimaryPosition(fileColumn, offsetColumn string) error {
	end, err := r.primary.queryRow("SHOW MASTER STATUS")
	if err != nil {
		return err
	}
	endOffset, err := strconv.Atoi(end["Position"])
	if err != nil {
		return err
	}
	return waitFor("the end of the binary log", func() (bool, error) {
		status, err := r.slaveStatus()
		if err != nil {
			return false, err
		}
		offset, err := strconv.Atoi(status[offsetColumn])
		return status[fileColumn] > end["File"] || (status[fileColumn] == end["File"] && offset >= endOffset), err
	})
}

func (r *Replica) slaveStatus() (map[string]string, error) {
	status, err := r.queryRow("SHOW SLAVE STATUS")
	if status["Last_SQL_Error"] != "" {
		return nil, errors.New(status["Last_SQL_Error"])
	}
	return status, err
}
