package client

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
)

// fenced is a node that is ready, as it has a worker, and grants nothing.
func fenced(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/readyz" {
		return reply(200, "", strings.NewReader("ready\n"))
	}
	return refusing(503, "store_fenced", "1")(r)
}

func TestAFenceIsWaitedOutWithoutAHotLoop(t *testing.T) {
	const lasts = time.Minute
	play(t, Config{URLs: pair}, fenced, func(s scene) {
		s.faults["b"] = fenced
		config := Config{URLs: pair, Transport: s.network}
		counter, err := NewCounter(CounterConfig{Config: config, Tag: "order", HoldRange: true})
		if err != nil {
			s.Fatal(err)
		}
		defer counter.Close()
		for began := time.Now(); time.Since(began) < lasts; time.Sleep(time.Millisecond) {
			_, err := counter.Next(s.Context())
			if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != "store_fenced" || !errors.Is(err, ErrUnavailable) {
				s.Fatal(err)
			}
		}
		for _, route := range []string{"a/range/order", "b/range/order"} {
			if asked := len(s.settled(route)); asked < 10 || asked > int(lasts/time.Second)+5 {
				s.Errorf("%s was asked %d times in %s, with a Retry-After of a second", route, asked, lasts)
			}
		}
	})
}

func TestAFencedClaimRunsNoWork(t *testing.T) {
	play(t, Config{URLs: alone}, fenced, func(s scene) {
		once, err := NewOnce(OnceConfig{Config: Config{URLs: alone, Transport: s.network}, Scope: "pay"})
		if err != nil {
			s.Fatal(err)
		}
		defer once.Close()
		_, err = once.Do(s.Context(), "1", time.Minute, func(context.Context) (string, error) {
			s.Error("the work ran")
			return "", nil
		})
		if !errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnknownOutcome) {
			s.Fatal(err)
		}
	})
}
