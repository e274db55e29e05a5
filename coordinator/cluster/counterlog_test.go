package cluster

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/pkg/segment"
)

func TestAnOutageOfManyTagsTakesFewLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder // timers write to it too, so it needs a lock, as a node's log has
		onChange := logCounterChanges(zerolog.New(zerolog.SyncWriter(&out)))
		for i := range 10_000 {
			onChange(fmt.Sprint("tag", i), segment.ErrUnavailable)
		}
		onChange("restored", segment.ErrMovedBack)
		onChange("tag0", nil)
		time.Sleep(tagLogPeriod)
		synctest.Wait()
		onChange("later", segment.ErrUnavailable)

		for _, want := range []string{`"warn","tag":"tag0"`, `"error","tag":"restored"`, `"info","tag":"tag0"`, `"moreTags":9995`, `"tag":"later"`} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the log lacks %s", want)
			}
		}
		if lines := strings.Count(out.String(), "\n"); lines != tagsNamedPerPeriod+4 {
			t.Errorf("the log has %d lines", lines)
		}
	})
}
