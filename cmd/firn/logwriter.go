package main

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

// logPatience is how long a line may hold up its writer, which may hold a lock that requests need.
const logPatience = 250 * time.Millisecond

// sheddingWriter writes each line before it returns, as long as the log's reader keeps up. While
// that is stuck, as behind a full pipe or Ctrl-S, it drops lines, and afterwards says how many.
type sheddingWriter struct {
	out io.Writer

	mu      sync.Mutex
	stuck   chan struct{} // closed when the write that ran out of patience ends
	dropped int
}

func (w *sheddingWriter) Write(line []byte) (int, error) {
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
				dropped, time.Now().Format(timeFormat))
		}
		_, _ = w.out.Write(text) // there is nowhere left to report it
	}()
	select {
	case <-done:
	case <-time.After(logPatience):
		w.stuck = done
	}
	return len(line), nil
}
