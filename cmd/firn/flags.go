package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

const variablePrefix = "FIRN_"

func variableOf(flag string) []string {
	return []string{variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// unsetEmptyVariables makes an empty FIRN_ variable mean "not given", which is what a template
// that had nothing to fill in intends. urfave/cli would let it override the default.
func unsetEmptyVariables() error {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, variablePrefix) {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// valueFlag declares a flag as text, to be parsed by a flagReader: urfave/cli's own number flags
// read 010 as octal, and its errors name no fix. The default is only shown, not applied.
func valueFlag(name, shownDefault, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, DefaultText: shownDefault, EnvVars: variableOf(name)}
}

func listFlag(name, shownDefault, usage string) cli.Flag {
	usage += "; repeat it, or use commas, for several"
	return &cli.StringSliceFlag{Name: name, Usage: usage, DefaultText: shownDefault, EnvVars: variableOf(name)}
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true, EnvVars: variableOf(name)}
}

// flagReader parses a command's flags and keeps the first usage error, to be checked once.
type flagReader struct {
	*cli.Context
	err error
}

func (r *flagReader) refuse(err error) {
	if r.err == nil && err != nil {
		r.err = usageError{err}
	}
}

// read returns the flag's value, or the fallback if it is not given or is wrong.
func read[T any](r *flagReader, name string, fallback T, parse func(string) (T, error)) T {
	if !r.IsSet(name) {
		return fallback
	}
	text := r.String(name)
	value, err := parse(text)
	if err != nil {
		r.refuse(fmt.Errorf("%s: %w", r.source(name), err))
		return fallback
	}
	return value
}

// source names a flag for an error, with where it was set if that was not the command line.
func (r *flagReader) source(name string) string {
	place, _ := r.Context.Context.Value(placeKey(name)).(string)
	if variable, text := variableOf(name)[0], r.String(name); text != "" && os.Getenv(variable) == text {
		place = variable
	}
	if place == "" {
		return "--" + name
	}
	return fmt.Sprintf("--%s (from %s)", name, place)
}

// parseText refuses empty text, which is usually a shell variable that was not set.
func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("the value is empty: give one, or leave the flag out")
	}
	return text, nil
}

func parseNumber[T int | int64](text string) (T, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("%.40q is not a whole decimal number", text)
	case err != nil || int64(T(number)) != number:
		return 0, fmt.Errorf("%.40q is out of range", text)
	}
	return T(number), nil
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%.40q is not a duration: want one such as 5ms, 30s or 1h", text)
	}
	return duration, nil
}

// parseTime reads a date (in UTC), an RFC 3339 time or Unix ms.
func parseTime(text string) (time.Time, error) {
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
