//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestIDsFlowWhileOnceIsFloodedAndTheDatabaseIsFrozen(t *testing.T) {
	const (
		callers     = 3000 // more than may wait for the store
		requests    = 30_000
		ownRoutines = 200 // the node's goroutines that belong to no connection
	)
	db := storetest.NewPostgres(t)
	n := newNode(t, "n", "--db", db.NewURL(t)).start()
	claim(t, n, "/once/pay/before")
	must(t, db.Freeze())
	thaw := func() { must(t, db.Thaw()) }
	defer thaw()

	var sent, shed atomic.Int64
	flood, ctx := errgroup.WithContext(bounded(t))
	for range callers {
		flood.Go(func() error {
			for key := sent.Add(1); key <= requests; key = sent.Add(1) {
				answer, err := n.Do(ctx, post(fmt.Sprint("/once/pay/", key), ""))
				if err != nil {
					return err
				}
				if answer.HTTPStatus != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" {
					return fmt.Errorf("want 503 with Retry-After, got %d %v %s", answer.HTTPStatus, answer.Header, answer.Body)
				}
				if strings.Contains(string(answer.Body), `"overloaded"`) {
					shed.Add(1)
				}
			}
			return nil
		})
	}
	ended := make(chan error, 1)
	go func() { ended <- flood.Wait() }()

	var latencies []time.Duration
	var mostRoutines float64
	for pace := time.Tick(5 * time.Millisecond); len(latencies) == 0 || len(ended) == 0 && sent.Load() < requests; <-pace {
		start := time.Now()
		n.fetch(1)
		latencies = append(latencies, time.Since(start))
		must(t, n.Ready(t.Context()))
		routines, err := n.Metric(t.Context(), "firn_goroutines")
		must(t, err)
		mostRoutines = max(mostRoutines, routines)
	}
	must(t, <-ended)
	// A caller that reconnects may leave an idle worker of the HTTP server behind, for a while.
	if mostRoutines > 2*callers+ownRoutines || shed.Load() < requests/2 {
		t.Errorf("%d callers led to %.0f goroutines, and %d of %d requests were shed", callers, mostRoutines, shed.Load(), requests)
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	must(t, err)
	slices.Sort(latencies)
	t.Logf("%d /id calls: median %s, slowest %s; %d shed; %.0f goroutines at most; %s", len(latencies), latencies[len(latencies)/2],
		latencies[len(latencies)-1], shed.Load(), mostRoutines, regexp.MustCompile(`VmHWM:.*`).Find(status))

	thaw()
	keepAskingFor(t, n, post("/once/pay/after?hold=1ms", ""), http.StatusCreated)
	wantUnique(t, n)
}
