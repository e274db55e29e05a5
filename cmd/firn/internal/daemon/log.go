package daemon

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
)

// NewLogger writes to stderr: for people on a terminal, and as JSON otherwise.
func NewLogger(level zerolog.Level) zerolog.Logger {
	zerolog.TimeFieldFormat = cli.TimeFormat
	zerolog.ErrorMarshalFunc = func(err error) any {
		if err == nil {
			return nil
		}
		return advice.Explain(err)
	}
	var out io.Writer = os.Stderr
	if term.IsTerminal(int(os.Stderr.Fd())) {
		out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: "15:04:05.000", NoColor: os.Getenv("NO_COLOR") != ""}
	}
	return zerolog.New(&droppingWriter{out: out}).Level(level).With().Timestamp().Logger()
}

// maxLogWait bounds the time that logging a line takes, since the caller may hold a lock that requests need.
const maxLogWait = 250 * time.Millisecond

// droppingWriter writes each line before it returns, as long as the log's reader keeps up. While
// that is stuck, as behind a full pipe or Ctrl-S, it drops lines, and afterwards says how many.
type droppingWriter struct {
	out io.Writer

	mu      sync.Mutex
	stuck   chan struct{} // closed when the write that took over maxLogWait ends
	dropped int
}

func (w *droppingWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stuck != nil {
		select {
		case <-w.stuck:
		default:
			w.dropped++
			return len(line), nil
		}
	}

	text, dropped, done := bytes.Clone(line), w.dropped, make(chan struct{})
	w.stuck, w.dropped = nil, 0
	go func() {
		defer close(done)
		if dropped > 0 {
			fmt.Fprintf(w.out, `{"level":"warn","lines":%d,"time":%q,"message":"dropped log lines while nothing read them"}`+"\n",
				dropped, time.Now().Format(cli.TimeFormat))
		}
		_, _ = w.out.Write(text) // there is nowhere left to report it
	}()
	select {
	case <-done:
	case <-time.After(maxLogWait):
		w.stuck = done
	}
	return len(line), nil
}
