package server

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
)

// manyWorkers describes records that were renewed a minute ago.
func manyWorkers(count int) []coordinator.WorkerInfo {
	workers, now := make([]coordinator.WorkerInfo, count), time.Now()
	for i := range workers {
		workers[i] = coordinator.WorkerInfo{
			Worker: int64(i), Holder: strings.Repeat("é", 1000), State: "active",
			RenewedAt: now.Add(-time.Minute), ReservedUntil: now.Add(time.Hour), ClockSkew: -time.Second,
		}
	}
	return workers
}

func fixedWorkers(workers []coordinator.WorkerInfo) func(context.Context) ([]coordinator.WorkerInfo, error) {
	return func(context.Context) ([]coordinator.WorkerInfo, error) { return workers, nil }
}

type workersReport struct {
	Records int
	Workers []workerReport
}

type workerReport struct {
	Worker                                    int64
	Holder, Role                              string
	HeartbeatAgeMs, ClockSkewMs, LeaseSeconds *int64
}

func (s *testServer) awaitWorkers() (report workersReport) {
	s.t.Helper()
	storetest.Eventually(s.t, "the workers are listed", func() bool {
		got := s.do("GET /workers")
		return got.status == 200 && json.Unmarshal([]byte(got.body), &report) == nil
	})
	return report
}

func TestWorkersAreBoundedAndCached(t *testing.T) {
	workers := manyWorkers(listedWorkers + 1)
	workers[1] = coordinator.WorkerInfo{Worker: 1, IP: "10.0.0.5", Port: "8080", State: "foreign"}
	var readings atomic.Int64
	s := bind(t)
	s.limits.readingMaxAge = time.Hour
	got := s.runOn(Backend{IDs: startNode(t), Workers: func(context.Context) ([]coordinator.WorkerInfo, error) {
		readings.Add(1)
		return workers, nil
	}}).awaitWorkers()
	if s.awaitWorkers(); readings.Load() != 1 || got.Records != len(workers) || len(got.Workers) != listedWorkers {
		t.Fatalf("%d readings, and %d workers of %d", readings.Load(), len(got.Workers), got.Records)
	}
	if w := got.Workers[0]; w.Holder != strings.Repeat("é", maxHolderRunes) || *w.HeartbeatAgeMs < 50_000 || *w.ClockSkewMs != -1000 || *w.LeaseSeconds < 3000 {
		t.Errorf("got %+v", w)
	}
	if w := got.Workers[1]; w != (workerReport{Worker: 1, Holder: "10.0.0.5:8080", Role: "foreign"}) {
		t.Errorf("got %+v", w)
	}
}

func TestWorkersWhileTheStoreFailsAndStalls(t *testing.T) {
	var readings atomic.Int64
	s := bind(t)
	s.limits.readingMaxAge = 0
	s.runOn(Backend{IDs: startNode(t), Workers: func(ctx context.Context) ([]coordinator.WorkerInfo, error) {
		switch readings.Add(1) {
		case 1:
			return nil, errors.New("db7 is down")
		case 2:
			return manyWorkers(3), nil
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	if got := s.do("GET /workers").wantError(503, "store_unavailable", "log"); strings.Contains(got.body, "db7") {
		t.Fatalf("the store's words show in %s", got.body)
	}
	storetest.Eventually(t, "a reading stalls", func() bool { return s.awaitWorkers().Records == 3 && readings.Load() == 3 })
	if got := s.awaitWorkers(); got.Records != 3 || readings.Load() != 3 || !strings.Contains(s.log.String(), "db7") {
		t.Fatalf("got %d records after %d readings, and the log %s", got.Records, readings.Load(), s.log.String())
	}
}
