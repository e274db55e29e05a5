package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressBarRedrawsSparinglyAndLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		bar := progressBar{terminal: &screen}
		bar.show("pipe", -1)
		bar.show("too soon", 0.1)
		time.Sleep(time.Second)
		bar.show("file", 0.5)
		bar.erase()
		if want := "\rpipe\x1b[K\r[===============               ]  50% file\x1b[K\r\x1b[K"; screen.String() != want {
			t.Errorf("got %q, want %q", screen.String(), want)
		}
	})
}
