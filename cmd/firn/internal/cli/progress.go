package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// ProgressBar keeps one line of a terminal up to date. With no terminal it prints nothing.
type ProgressBar struct {
	terminal io.Writer
	drawnAt  time.Time
}

// NewProgressBar returns a bar on stderr.
func NewProgressBar() *ProgressBar {
	if !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return &ProgressBar{}
	}
	return &ProgressBar{terminal: os.Stderr}
}

// NewProgressBarBesideOutput is NewProgressBar for a command that prints as it goes. It shows nothing
// if that output goes to a terminal.
func NewProgressBarBesideOutput() *ProgressBar {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return &ProgressBar{}
	}
	return NewProgressBar()
}

// Show draws the bar, or only the label if the fraction is negative: a pipe has no known size.
func (p *ProgressBar) Show(label string, fraction float64) {
	const width, interval = 30, 100 * time.Millisecond
	if p.terminal == nil || time.Since(p.drawnAt) < interval {
		return
	}
	if fraction = min(fraction, 1); fraction >= 0 {
		label = fmt.Sprintf("[%-*s] %3.0f%% %s", width, strings.Repeat("=", int(fraction*width)), fraction*100, label)
	}
	fmt.Fprint(p.terminal, "\r", label, "\x1b[K")
	p.drawnAt = time.Now()
}

// Erase clears the line, and lets the next Show draw at once.
func (p *ProgressBar) Erase() {
	if !p.drawnAt.IsZero() {
		fmt.Fprint(p.terminal, "\r\x1b[K")
		p.drawnAt = time.Time{}
	}
}
