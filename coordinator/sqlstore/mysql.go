package sqlstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/firn-id/firn/coordinator/internal/base"
)

var mysqlDialect = &dialect{
	words: strings.NewReplacer(
		"{bytes}", "LONGBLOB", "{name}", "VARBINARY(255)", "{touched}", "ON UPDATE CURRENT_TIMESTAMP",
		"{engine}", "ENGINE=InnoDB", "{lock}", "FOR UPDATE", "{tag}", "CONVERT(biz_tag USING utf8mb4)",
		"{long_key}", fmt.Sprintf("VARBINARY(%d)", base.MaxRowNameBytes),
		// INSERT IGNORE would hide other errors too.
		"{key}", "VARBINARY(255)", "{ascii}", "VARBINARY(255)", "{if_new}", "ON DUPLICATE KEY UPDATE data = data",
		// UNIX_TIMESTAMP(NOW()) is ambiguous for an hour a year in a zone with summer time.
		"{now_ms}", "TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)) DIV 1000",
	),
	begin:       func(access) []string { return []string{"START TRANSACTION"} },
	incarnation: mysqlIncarnation,
	describe:    describeMySQL,
	classify: func(err error) failure {
		if cause, ok := errors.AsType[*mysql.MySQLError](err); ok {
			return mysqlFailures[cause.Number]
		}
		return otherFailure
	},
}

var mysqlFailures = map[uint16]failure{
	1020: lostRace, // the record has changed since it was read
	1050: lostRace, // the table exists
	1062: lostRace, // duplicate key
	1205: lostRace, // lock wait timeout
	1213: lostRace, // deadlock
	1412: lostRace, // the table's definition has changed
	1146: missingTable,
	1142: denied,   // on a table
	1143: denied,   // on a column
	1290: readOnly, // read_only or super_read_only
	1792: readOnly, // the transaction
	1836: readOnly, // innodb_read_only
	3989: readOnly, // the database
}

// mysqlIncarnation tells another server by its ID, and a restored dump by when firn_schema was
// created. MariaDB has no server_uuid, and skips comments that are meant for MySQL 5.7 and later.
var mysqlIncarnation = incarnationDialect{
	standby:      "@@global.read_only",
	parts:        []incarnationPart{{label: "server", sql: "COALESCE(/*!50700 @@global.server_uuid, */ @@global.server_id)"}},
	creationTime: mysqlCreationTime,
}

// mysqlCreationTime runs in UTC, since a local time can stand for two moments: MariaDB obeys the
// first comment and MySQL the second. A table that the server failed to open has no engine.
const mysqlCreationTime = "/*M! SET STATEMENT time_zone = '+00:00' FOR */ " +
	"SELECT /*+ SET_VAR(time_zone = '+00:00') */ FLOOR(UNIX_TIMESTAMP(create_time)) FROM information_schema.tables " +
	"WHERE table_schema = DATABASE() AND table_name = 'firn_schema' AND engine IS NOT NULL"

func openMySQL(address *url.URL, tlsConfig *tls.Config) (*Store, error) {
	if !isDatabaseName(databaseOf(address)) {
		return nil, errNoDatabase
	}
	if strings.Contains(address.Host, ",") {
		return nil, errors.New("a MySQL URL takes one host")
	}
	host, err := url.PathUnescape(address.Hostname())
	if err != nil || host == "" {
		return nil, errors.New("it names no host")
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(address.Port(), "3306"))
	config.DBName, config.User = databaseOf(address), address.User.Username()
	config.Passwd, _ = address.User.Password()
	settings := map[string]*string{"user": &config.User, "password": &config.Passwd, "tls": &config.TLSConfig}
	for name, values := range address.Query() {
		if settings[name] == nil {
			return nil, errors.New("the only parameters for MySQL are tls, user and password")
		}
		*settings[name] = values[0]
	}
	if tlsConfig != nil {
		if err := checkTLSParameter(address, "tls", "true"); err != nil {
			return nil, err
		}
		config.TLS = tlsConfig.Clone() // the driver fills in the server's name
	}
	config.Timeout, config.ReadTimeout, config.WriteTimeout = connectTimeout, maxWait, maxWait
	config.Logger = &mysql.NopLogger{}
	config.InterpolateParams = true // one round trip for a statement instead of two
	config.Params = map[string]string{
		"innodb_lock_wait_timeout": strconv.Itoa(lockTimeoutSeconds),
		"lock_wait_timeout":        strconv.Itoa(lockTimeoutSeconds),
		// MySQL has no such limit for transactions alone, so idle connections end too.
		"wait_timeout": strconv.Itoa(mysqlSilenceSeconds),
		// Limits that are meant for people at a prompt would refuse firn's statements, or cut its lists short.
		"sql_safe_updates": "0",
		"sql_big_selects":  "1",
		"sql_select_limit": strconv.FormatUint(math.MaxUint64, 10),
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errors.New("tls must be true, false, skip-verify or preferred")
	}
	db := sql.OpenDB(mysqlConnector{connector})
	db.SetConnMaxIdleTime(mysqlSilenceSeconds * time.Second / 2)
	return serverStore(db, mysqlDialect, url.URL{Scheme: "mysql", Host: config.Addr, Path: address.Path}), nil
}

// mysqlConnector sets the isolation level once for each connection. MySQL and MariaDB have no
// variable for it in common, so it cannot be among the driver's parameters.
type mysqlConnector struct{ driver.Connector }

func (c mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
