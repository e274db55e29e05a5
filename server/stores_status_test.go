package server

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/segment"
)

func databaseDown() *coordinator.DatabaseHealth {
	return &coordinator.DatabaseHealth{Store: "postgres://db/firn", Errors: 4, WriteTime: 1500 * time.Microsecond, Silence: 3 * time.Minute}
}

func TestOnlyWaitsForAStoreAreTimed(t *testing.T) {
	store := stocked(t)
	must(t, store.CreateTag(t.Context(), segment.Tag{Name: "roomy", Next: 1, Step: 1000, Delta: 1}))
	s := store.serve(t)
	counts := func() map[string]int {
		var status struct {
			StoreWaits struct {
				Families []struct {
					Family string
					Count  int
				}
			}
		}
		must(t, json.Unmarshal([]byte(s.do("GET /status").wantOK().body), &status))
		counts := map[string]int{}
		for _, times := range status.StoreWaits.Families {
			counts[times.Family] = times.Count
		}
		return counts
	}
	s.do("GET /seq/roomy").wantOK()
	code := s.upload("POST /codes/link", "value").line()
	before := counts()

	store.on("Claim", func(context.Context) error {
		time.Sleep(2 * time.Millisecond)
		return context.DeadlineExceeded
	})
	s.do("POST /once/pay/1").wantStatus(503)
	for _, line := range []string{"GET /id", "GET /seq/roomy", "GET /seq/roomy?count=5", "GET /codes/link/" + code} {
		s.do(line).wantOK()
	}
	if after := counts(); before["counters"] == 0 || after["counters"] != before["counters"] || after["codes"] != before["codes"]+1 {
		t.Errorf("buffered values and one look-up turned the waits %v into %v", before, after)
	}
	const name = "\nfirn_store_wait_duration_seconds"
	wantParts(t, s.do("GET /metrics").body, name+`_bucket{family="keys",le="0.001"} 0`, name+`_bucket{family="keys",le="+Inf"} 1`,
		name+`_count{family="keys"} 1`, name+`_count{family="leases"} 0`)
}

func TestTheDatabaseShowsInStatusAndMetrics(t *testing.T) {
	backend := stocked(t).backend(t)
	backend.Database = databaseDown
	s := bind(t).runOn(backend)
	wantParts(t, s.do("GET /status").wantOK().body,
		`"database":{"store":"postgres://db/firn","connected":false,"errors":4,"writeMs":1.5,"silentMs":180000}`)
	wantParts(t, s.do("GET /metrics").wantOK().body,
		"\nfirn_database_connected 0\n", "\nfirn_database_errors_total 4\n", "\nfirn_database_write_seconds 0.0015\n")
	s.awaitMetric("firn_code_spaces 4") // spaces may be in ZooKeeper, so they are still read
}
