package main

import (
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

// timeFormat is RFC 3339 in milliseconds, the precision of an ID.
const timeFormat = "2006-01-02T15:04:05.000Z07:00"

func logFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("log-level", "info", "the least `LEVEL` to log: debug, info, warn or error"),
		switchFlag("access-log", "log every request"),
	}
}

// logger writes to stderr: for people on a terminal, and as JSON otherwise.
func (r *flagReader) logger() zerolog.Logger {
	zerolog.TimeFieldFormat = timeFormat
	var out io.Writer = os.Stderr
	if term.IsTerminal(int(os.Stderr.Fd())) {
		out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: "15:04:05.000", NoColor: os.Getenv("NO_COLOR") != ""}
	}
	level := read(r, "log-level", zerolog.InfoLevel, parseLevel)
	return zerolog.New(&sheddingWriter{out: out}).Level(level).With().Timestamp().Logger()
}

func parseLevel(text string) (zerolog.Level, error) {
	level, err := zerolog.ParseLevel(text)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return 0, fmt.Errorf("%.40q is not a level: want debug, info, warn or error", text)
	}
	return level, nil
}
