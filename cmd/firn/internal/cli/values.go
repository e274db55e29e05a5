package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// ParseText takes any text as it is.
func ParseText[T ~string](text string) (T, error) { return T(text), nil }

// ParseNumber reads a decimal number, also with leading zeros.
func ParseNumber[T int | int64](text string) (T, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("%.40q is not a whole decimal number", text)
	case err != nil || int64(T(number)) != number:
		return 0, fmt.Errorf("%.40q is out of range", text)
	}
	return T(number), nil
}

// ParseDuration reads a duration that is not negative.
func ParseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%.40q is not a duration: want one such as 5ms, 30s or 1h", text)
	}
	return duration, nil
}

// DurationBetween returns a parser of durations from least to most, which is in whole hours.
func DurationBetween(least, most time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		duration, err := ParseDuration(text)
		if err == nil && (duration < least || duration > most) {
			err = fmt.Errorf("%.40q is out of range: want %s to %.0fh", text, least, most.Hours())
		}
		return duration, err
	}
}

// ParseTime reads a date (in UTC), an RFC 3339 time or Unix ms.
func ParseTime(text string) (time.Time, error) {
	// Smaller numbers lie before 1973, and are far more likely to be seconds or a year.
	const leastUnixMs, year10000UnixMs = 100_000_000_000, 253_402_300_800_000
	if unixMs, err := strconv.ParseInt(text, 10, 64); err == nil {
		if unixMs != 0 && (unixMs < leastUnixMs || unixMs >= year10000UnixMs) {
			return time.Time{}, fmt.Errorf("%d is not a likely time in Unix milliseconds: want 13 digits or so, or a date such as 2026-01-31", unixMs)
		}
		return time.UnixMilli(unixMs).UTC(), nil
	}
	for _, format := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(format, text); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time: want 2026-01-31, 2026-01-31T12:00:00Z or Unix milliseconds", text)
}

// ParseEnd is ParseTime, but takes a date for its last millisecond.
func ParseEnd(text string) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, 1).Add(-time.Millisecond), nil
	}
	return ParseTime(text)
}

// ratePattern leaves out what else ParseFloat takes: NaN, Inf, hexadecimal and exponents.
var ratePattern = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,6})?$`)

// ParseRate reads a limit, and none as -1. It refuses 0, which could mean no limit or no requests.
func ParseRate(text string) (float64, error) {
	if text == "none" {
		return -1, nil
	}
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || rate == 0 || !ratePattern.MatchString(text) {
		return 0, fmt.Errorf("%.40q is not a limit: want a number above 0 and below a billion, such as 100 or 0.5, or none", text)
	}
	return rate, nil
}
