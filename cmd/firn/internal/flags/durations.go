package flags

import (
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator"
)

// MaxClockAhead declares --max-clock-ahead.
func MaxClockAhead(usage string) cli.Flag { return cli.ValueFlag("max-clock-ahead", "10m", usage) }

// ReadMaxClockAhead returns --max-clock-ahead.
func ReadMaxClockAhead(c *cli.Context) time.Duration {
	return cli.Read(c, "max-clock-ahead", coordinator.DefaultConfig().MaxClockAhead, cli.ParseDuration)
}

// FailoverGrace declares --failover-grace.
func FailoverGrace() cli.Flag {
	return cli.ValueFlag("failover-grace", "15s", "the `DURATION` that a store which may have lost writes waits for the nodes to reclaim them")
}

// ReadFailoverGrace returns --failover-grace.
func ReadFailoverGrace(c *cli.Context) time.Duration {
	return cli.Read(c, "failover-grace", coordinator.DefaultConfig().FailoverGrace, cli.DurationBetween(time.Second, 24*time.Hour))
}
