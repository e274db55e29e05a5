package daemon

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALogThatNoOneReadsHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		log, began := &droppingWriter{out: pipe}, time.Now()
		for i := range 100 {
			fmt.Fprintln(log, "line", i)
		}
		if waited := time.Since(began); waited != maxLogWait {
			t.Errorf("100 lines took %s of virtual time", waited)
		}

		var got []string
		go func() {
			for lines := bufio.NewScanner(reader); lines.Scan(); {
				got = append(got, lines.Text())
			}
		}()
		synctest.Wait()
		fmt.Fprintln(log, "again")
		pipe.Close()
		synctest.Wait()
		if len(got) != 3 || got[0] != "line 0" || !strings.Contains(got[1], `"lines":99`) || got[2] != "again" {
			t.Errorf("the reader got %q", got)
		}
	})
}
