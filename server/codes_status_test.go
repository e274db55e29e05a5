package server

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/shortcode"
)

type codesReport struct {
	Spaces, Crowded int
	Error           any
	Top             []struct {
		Name, Capacity string
		Reserved       int64 `json:",string"`
	}
}

func (s *testServer) codesStatus() codesReport {
	s.t.Helper()
	var status struct{ Codes *codesReport }
	must(s.t, json.Unmarshal([]byte(s.do("GET /status").wantOK().body), &status))
	return *status.Codes
}

func TestUsage(t *testing.T) {
	store := stocked(t)
	for i := range listedSpaces {
		must(t, shortcode.CreateSpace(t.Context(), store, space(fmt.Sprint("z", i), shortcode.KindIssued, 4)))
	}
	s := bind(t)
	s.limits.readingMaxAge = 0
	s.runOn(store.backend(t)).do("POST /codes/tiny?count=24000").wantOK()
	for _, line := range []string{`firn_code_space_crowded{space="tiny"} 1`, `firn_code_space_used_ratio{space="link"} 0`, "firn_code_spaces_crowded 1"} {
		s.awaitMetric(line)
	}
	got := s.codesStatus()
	if got.Spaces != listedSpaces+4 || len(got.Top) != listedSpaces || got.Top[0].Name != "tiny" || got.Top[0].Capacity != "32768" || got.Top[0].Reserved < 24000 {
		t.Fatalf("got %+v", got)
	}
	if shown := s.do("GET /status").body + s.do("GET /metrics").body; strings.Contains(shown, spaceKey) || strings.Contains(shown, hex.EncodeToString([]byte(spaceKey))) {
		t.Fatalf("the key shows in %s", shown)
	}

	store.fail("TagNames", errors.New("denied"))
	storetest.Eventually(t, "the failure shows", func() bool { return s.codesStatus().Error != nil })
	thaw := make(chan struct{})
	defer close(thaw)
	var readings atomic.Int64
	store.on("TagNames", func(context.Context) error { readings.Add(1); <-thaw; return nil })
	storetest.Eventually(t, "a reading stalls", func() bool { return s.codesStatus().Crowded == 1 && readings.Load() > 0 })
	if got := s.codesStatus(); got.Crowded != 1 || readings.Load() != 1 {
		t.Fatalf("got %+v after %d readings", got, readings.Load())
	}
}

func TestUsageIsReadOnDemand(t *testing.T) {
	store := stocked(t)
	var readings atomic.Int64
	store.on("TagNames", func(context.Context) error { readings.Add(1); return nil })
	s := bind(t)
	s.limits.readingMaxAge = time.Hour
	s.runOn(store.backend(t)).do("GET /id").wantOK()
	unasked := readings.Load()
	s.awaitMetric("firn_code_spaces 4")
	if s.codesStatus(); unasked != 0 || readings.Load() != 1 {
		t.Fatalf("%d readings unasked, and %d in all", unasked, readings.Load())
	}
}
