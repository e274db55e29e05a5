package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressBarRedrawsSparinglyAndLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		bar := ProgressBar{terminal: &screen}
		bar.Show("pipe", -1)
		bar.Show("too soon", 0.1)
		time.Sleep(time.Second)
		bar.Show("file", 0.5)
		bar.Erase()
		if want := "\rpipe\x1b[K\r[===============               ]  50% file\x1b[K\r\x1b[K"; screen.String() != want {
			t.Errorf("got %q, want %q", screen.String(), want)
		}
	})
}
