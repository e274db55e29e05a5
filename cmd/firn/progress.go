package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// progressBar keeps one line of a terminal up to date. With no terminal it prints nothing.
type progressBar struct {
	terminal io.Writer
	drawnAt  time.Time
}

func newProgressBar() *progressBar {
	if !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return &progressBar{}
	}
	return &progressBar{terminal: os.Stderr}
}

// show draws the bar, or only the label if the fraction is negative: a pipe has no known size.
func (p *progressBar) show(label string, fraction float64) {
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

func (p *progressBar) erase() {
	if !p.drawnAt.IsZero() {
		fmt.Fprint(p.terminal, "\r\x1b[K")
		p.drawnAt = time.Time{}
	}
}
