package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/snowflake"
)

func layoutFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("layout", "default", "the ID's `LAYOUT`: "+strings.Join(snowflake.Presets(), ", ")+
			", or fields such as "+snowflake.DefaultLayout().String()),
		valueFlag("epoch", "the layout's", "the `TIME` of tick 0: a date (UTC), RFC 3339 or Unix ms"),
		valueFlag("unit", "the layout's", "the `DURATION` of a tick"),
	}
}

func (r *flagReader) layout() snowflake.Layout {
	layout := read(r, "layout", snowflake.DefaultLayout(), snowflake.ParseLayout)
	layout = read(r, "epoch", layout, func(text string) (snowflake.Layout, error) {
		epoch, err := parseTime(text)
		if err != nil {
			return layout, err
		}
		return layout.WithEpoch(epoch)
	})
	return read(r, "unit", layout, func(text string) (snowflake.Layout, error) {
		unit, err := parseDuration(text)
		if err != nil {
			return layout, err
		}
		return layout.WithUnit(unit)
	})
}
