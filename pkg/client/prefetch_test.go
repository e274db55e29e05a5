package client

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

func TestPrefetchedIDsAreFreshAndRise(t *testing.T) {
	const maxAge = time.Second
	for _, latency := range []time.Duration{0, maxAge / 3, 2 * maxAge} {
		play(t, Config{URLs: alone, PrefetchMaxAge: maxAge}, nil, func(s scene) {
			s.latency = latency
			var last time.Time
			for _, gap := range []time.Duration{0, 7 * time.Millisecond, 333 * time.Millisecond, 0, time.Minute} {
				for range 100 {
					time.Sleep(gap)
					start := time.Now()
					made := time.Unix(0, int64(s.next()))
					if start.Sub(made) > maxAge || !made.After(last) {
						s.Fatalf("latency %s, gap %s: an ID is %s old, and %s after the last", latency, gap, start.Sub(made), made.Sub(last))
					}
					last = made
				}
			}
		})
	}
}

func TestPrefetchFollowsDemand(t *testing.T) {
	play(t, Config{URLs: alone, PrefetchMaxAge: time.Second}, nil, func(s scene) {
		s.expectAsked("a/ids", 0)
		const burst = 20_000
		for range burst {
			s.next()
		}
		requests := len(s.settled("a/ids"))
		if requests > 15 {
			s.Errorf("%d requests for %d IDs", requests, burst)
		}
		// AllocsPerRun rounds down, so the whole loop is its one run.
		if allocations := testing.AllocsPerRun(1, func() {
			for range 100 {
				_, _ = s.client.Next(s.Context())
			}
		}); allocations > 0 {
			s.Errorf("%v allocations", allocations)
		}
		time.Sleep(time.Hour)
		s.expectAsked("a/ids", requests)

		trickle := func() (issued int) {
			for range 20 {
				s.next()
				time.Sleep(time.Minute)
			}
			s.settled("a/ids")
			return s.issued
		}
		before := trickle()
		if burnt := trickle() - before; burnt > 20*2*minBatchCount {
			s.Errorf("20 rare calls took %d IDs", burnt)
		}

		s.next()
		s.client.Close()
		if id, err := s.client.Next(s.Context()); !errors.Is(err, ErrClosed) {
			s.Errorf("after Close: %d, %v", id, err)
		}
	})
}

func TestPrefetchReportsAnOutageAndRecovers(t *testing.T) {
	play(t, Config{URLs: alone, PrefetchMaxAge: time.Second}, down, func(s scene) {
		if id, err := s.client.Next(s.Context()); id != 0 || !errors.Is(err, ErrUnavailable) {
			s.Fatalf("%d, %v", id, err)
		}
		s.faults["a"] = nil
		s.next()
	})
}

func TestAPipelineRisesThoughARequestIsOvertaken(t *testing.T) {
	play(t, Config{URLs: alone}, nil, func(s scene) {
		s.faults["a"] = func(r *http.Request) (*http.Response, error) {
			s.faults["a"] = nil
			httptrace.ContextClientTrace(r.Context()).GotFirstResponseByte()
			time.Sleep(time.Second)
			return nil, errors.New("cut off")
		}
		ids := make([]snowflake.ID, maxBatchCount+1)
		start := time.Now()
		sentAt, err := s.client.fetchPipelined(ids)
		if err != nil || !sentAt.Equal(start) || ids[0] == 0 || !slices.IsSorted(ids) {
			s.Errorf("%v; sent after %s; first %d; sorted: %t", err, sentAt.Sub(start), ids[0], slices.IsSorted(ids))
		}
	})
}
