package sqlstore

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/firn-id/firn/coordinator/internal/dial"
)

// postgresRace leaves time for a third host within the two seconds that a node gives a call.
var postgresRace = dial.Race[driver.Conn]{HeadStart: 400 * time.Millisecond, Discard: func(conn driver.Conn) { _ = conn.Close() }}

// postgresConnector finds the primary among a URL's hosts and their addresses. pgx would try them
// one after another, and wait on a silent one until the caller's deadline.
type postgresConnector struct {
	config *pgx.ConnConfig
	hosts  []*postgresHost
}

func (c *postgresConnector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

// Connect settles for a read-only server only if no other answers. That still serves TinyidTags.
func (c *postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	var standby atomic.Pointer[stdlib.Conn]
	primary, err := c.race(ctx, func(ctx context.Context, config pgx.ConnConfig) (driver.Conn, error) {
		conn, isReadOnly, err := connectPostgres(ctx, config)
		if err != nil || !isReadOnly {
			return conn, err
		}
		if !standby.CompareAndSwap(nil, conn) {
			_ = conn.Close()
		}
		return nil, errStandby
	})
	if conn := standby.Load(); conn != nil {
		if err != nil && ctx.Err() == nil {
			return conn, nil
		}
		_ = conn.Close()
	}
	return primary, err
}

// race calls open with a config for each address of each host, until one succeeds.
func (c *postgresConnector) race(ctx context.Context, open func(context.Context, pgx.ConnConfig) (driver.Conn, error)) (driver.Conn, error) {
	return postgresRace.FirstOrOnly(ctx, c.hostNames(), func(ctx context.Context, i int) (driver.Conn, error) {
		host := c.hosts[i]
		ips, err := c.lookUp(ctx, host)
		if err != nil {
			return nil, err
		}
		return postgresRace.FirstOrOnly(ctx, ips, func(ctx context.Context, i int) (driver.Conn, error) {
			config, first := *c.config, host.ways[0]
			config.Host, config.Port, config.TLSConfig, config.Fallbacks = first.Host, first.Port, first.TLSConfig, host.ways[1:]
			config.LookupFunc = func(context.Context, string) ([]string, error) { return ips[i : i+1], nil }
			return open(ctx, config)
		})
	})
}

func (c *postgresConnector) hostNames() (names []string) {
	for _, host := range c.hosts {
		names = append(names, host.String())
	}
	return names
}

// lookUp returns a host's IP addresses, or the folder of its socket.
func (c *postgresConnector) lookUp(ctx context.Context, host *postgresHost) ([]string, error) {
	if host.ip != "" {
		return []string{host.ip}, nil
	}
	name := host.ways[0].Host
	if network, _ := pgconn.NetworkAddress(name, 0); network == "unix" {
		return []string{name}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.ConnectTimeout)
	defer cancel()
	return c.config.LookupFunc(ctx, name)
}

// connectPostgres connects to one server, or to a pooler such as PgBouncer.
//
// A pooler may run each transaction on another connection, where pgx's named prepared statements
// are missing. Unnamed ones work, but are planned anew each time, so only a pooler gets those. It
// shows by the process ID that it announces, which it makes up.
func connectPostgres(ctx context.Context, config pgx.ConnConfig) (conn *stdlib.Conn, isReadOnly bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	opened, err := stdlib.GetConnector(config).Connect(ctx)
	if err != nil {
		return nil, false, err
	}
	conn = opened.(*stdlib.Conn)
	var processID int64
	const query = "SELECT pg_backend_pid(), current_setting('transaction_read_only') = 'on'"
	if err := conn.Conn().QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&processID, &isReadOnly); err != nil {
		return nil, false, errors.Join(err, conn.Close())
	}
	if isPooler := processID != int64(conn.Conn().PgConn().PID()); isPooler && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		_ = conn.Close() // the mode of an open connection cannot be changed
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		return connectPostgres(ctx, config)
	}
	return conn, isReadOnly, nil
}
