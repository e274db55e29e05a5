// Package flags has the groups of flags that several commands share. For each, X declares the flags
// and ReadX turns them into a library's config, recording any usage error in the [cli.Context].
package flags

import (
	"errors"
	"strings"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/snowflake"
)

// Layout declares the flags of an ID's layout.
func Layout() []cli.Flag {
	return []cli.Flag{
		cli.ValueFlag("layout", "default", "the ID's `LAYOUT`: "+strings.Join(snowflake.Presets(), ", ")+
			", or fields such as "+snowflake.DefaultLayout().String()),
		cli.ValueFlag("epoch", "the layout's", "the `TIME` of tick 0: a date (UTC), RFC 3339 or Unix ms"),
		cli.ValueFlag("unit", "the layout's", "the `DURATION` of a tick"),
	}
}

// ReadLayout returns the layout, with its epoch and unit.
func ReadLayout(c *cli.Context) snowflake.Layout {
	layout := cli.Read(c, "layout", snowflake.DefaultLayout(), snowflake.ParseLayout)
	layout = cli.Read(c, "epoch", layout, func(text string) (snowflake.Layout, error) {
		epoch, err := cli.ParseTime(text)
		if err != nil {
			return layout, err
		}
		return layout.WithEpoch(epoch)
	})
	return cli.Read(c, "unit", layout, func(text string) (snowflake.Layout, error) {
		unit, err := cli.ParseDuration(text)
		if err != nil {
			return layout, err
		}
		return layout.WithUnit(unit)
	})
}

// ReadIssuingLayout is [ReadLayout] for a command that issues IDs, which must not guess an epoch.
func ReadIssuingLayout(c *cli.Context) snowflake.Layout {
	if strings.EqualFold(strings.TrimSpace(c.String("layout")), "shardingsphere") && !c.IsSet("epoch") {
		c.Refuse(errors.New("--layout shardingsphere needs --epoch: ShardingSphere counts from midnight of 2016-11-01 in its JVM's zone, " +
			"so give that time with the zone's offset on that day, such as 2016-11-01T00:00:00+08:00"))
	}
	return ReadLayout(c)
}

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
