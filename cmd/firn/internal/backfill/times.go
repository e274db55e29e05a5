package backfill

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones are known also in an image that has no files
)

// Reading says how to read the times that leave something open.
type Reading struct {
	// Zone is that of times without one. If it is nil, they are refused.
	Zone *time.Location
	// DateOrder is "dmy" or "mdy" for a date such as 03/04/2024, or "" to refuse one that could be either.
	DateOrder string
	// RepeatedHour is "first" or "second" for a time that the zone's clocks showed twice, or "" to refuse it.
	RepeatedHour string
}

var (
	written = regexp.MustCompile(`^(\d{1,4})([-/.年])(\d{1,2})[-/.月](\d{1,4})日?` + // the date
		`(?:(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?:[ \x{202f}]?([AaPp])[Mm])?` + // the time of day
		` ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$`)
	compact = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d))?$`)
	unix    = regexp.MustCompile(`^(\d{9,10})(?:\.(\d{1,9})|(\d{3}|\d{6}|\d{9}))?$`)
	offset  = regexp.MustCompile(`^([+-](?:0\d|1[0-4])):?([0-5]\d)?$`)

	errNoTime = errors.New("want a time such as 2024-03-04 10:15:00, 2024-03-04T10:15:00.250+08:00, or Unix seconds or ms, with every digit")
	errNoZone = errors.New("it has no zone; name the one that it was written in, as in --tz Asia/Shanghai or --tz UTC")
)

// ParseZone reads a zone's name, or an offset from UTC.
func ParseZone(text string) (*time.Location, error) {
	if parts := offset.FindStringSubmatch(text); parts != nil {
		return time.FixedZone(text, number(parts[1])*3600+number(text[:1]+"0"+parts[2])*60), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" || text == "Local" {
		return nil, fmt.Errorf("%.40q is not a zone: want one such as UTC, Europe/Berlin or +08:00", text)
	}
	return zone, nil
}

// number reads digits that a pattern has matched. None are 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func millis(fraction string) int { return number((fraction + "000")[:3]) }

// parse returns a cell's time in Unix ms.
func (r Reading) parse(text string) (int64, error) {
	if p := unix.FindStringSubmatch(text); p != nil {
		return int64(number(p[1]))*1000 + int64(millis(p[2]+p[3])), nil
	}
	if p := compact.FindStringSubmatch(text); p != nil {
		return r.instant([...]int{number(p[1]), number(p[2]), number(p[3]), number(p[4]), number(p[5]), number(p[6]), 0}, "")
	}
	p := written.FindStringSubmatch(text)
	if p == nil {
		return 0, errNoTime
	}
	year, month, day, err := r.date(p[1], p[3], p[4], p[2])
	if err != nil {
		return 0, err
	}
	hour := number(p[5])
	if half := strings.ToLower(p[9]); half != "" && (hour < 1 || hour > 12) {
		return 0, errNoTime
	} else if half == "a" {
		hour %= 12
	} else if half == "p" {
		hour = hour%12 + 12
	}
	return r.instant([...]int{year, month, day, hour, number(p[6]), number(p[7]), millis(p[8])}, p[10])
}

func (r Reading) date(first, second, third, separator string) (year, month, day int, err error) {
	a, b, c := number(first), number(second), number(third)
	switch {
	case len(first) == 4:
		return a, b, c, nil
	case len(third) != 4:
		return 0, 0, 0, errors.New("it is ambiguous without a year of four digits; export the times as 2024-03-04 10:15:00")
	case r.DateOrder == "dmy", r.DateOrder == "" && (separator == "." || a > 12 || a == b):
		return c, b, a, nil
	case r.DateOrder == "mdy", b > 12:
		return c, a, b, nil
	}
	return 0, 0, 0, errors.New("it is ambiguous, as the day or the month may be first; give --date-order dmy or mdy")
}

// instant takes a year, month, day, hour, minute, second and millisecond on the clocks of a zone.
func (r Reading) instant(f [7]int, zoneText string) (unixMs int64, err error) {
	wall := time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6]*1e6, time.UTC)
	if int(wall.Month()) != f[1] || wall.Day() != f[2] || f[3] > 23 || f[4] > 59 || f[5] > 59 {
		return 0, errors.New("there is no such date or time")
	}
	zone := r.Zone
	switch zoneText {
	case "":
	case "Z", "UTC", "GMT":
		zone = time.UTC
	default:
		if zone, err = ParseZone(zoneText); err != nil {
			return 0, err
		}
	}
	if zone == nil {
		return 0, errNoZone
	}

	// The offsets of a day before and a day after each give a reading, which holds if it has that offset.
	var readings []int64
	for _, shift := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, assumed := wall.Add(shift).In(zone).Zone()
		at := wall.Add(-time.Duration(assumed) * time.Second)
		if _, actual := at.In(zone).Zone(); actual == assumed {
			readings = append(readings, at.UnixMilli())
		}
	}
	switch {
	case len(readings) == 0:
		return 0, fmt.Errorf("the clocks of %s skipped that time; check --tz", zone)
	case len(readings) == 1 || readings[0] == readings[1] || r.RepeatedHour == "first":
		return readings[0], nil
	case r.RepeatedHour == "second":
		return readings[1], nil
	}
	return 0, fmt.Errorf("it is ambiguous, as the clocks of %s showed it twice; export the times with their offsets, or give --repeated-hour first or second", zone)
}
