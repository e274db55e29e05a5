//go:build unix

package harness

import (
	"encoding/json"
	"strings"
	"sync"
)

// maxLogBytes bounds what is kept of a process that floods its log.
const maxLogBytes = 16 << 20

// LogLine is one line of a node's stderr. One that is not JSON has only Text.
type LogLine struct {
	Text    string `json:"-"`
	Level   string
	Message string
	Address string
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.text.Len() < maxLogBytes {
		b.text.Write(p)
	}
	return len(p), nil
}

// lines returns the lines that are complete.
func (b *logBuffer) lines() []LogLine {
	b.mu.Lock()
	text := b.text.String()
	b.mu.Unlock()
	var lines []LogLine
	for raw := range strings.Lines(text) {
		if raw, complete := strings.CutSuffix(raw, "\n"); complete {
			line := LogLine{Text: raw}
			_ = json.Unmarshal([]byte(raw), &line) // a fatal error or a panic is plain text
			lines = append(lines, line)
		}
	}
	return lines
}
