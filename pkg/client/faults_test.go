package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

type fault func(*http.Request) (*http.Response, error)

func reply(status int, retryAfter string, body io.Reader) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {retryAfter}}, Body: io.NopCloser(body)}, nil
}

func refusing(status int, code, retryAfter string) fault {
	return func(*http.Request) (*http.Response, error) {
		return reply(status, retryAfter, strings.NewReader(`{"error":{"code":"`+code+`","message":"why"}}`))
	}
}

func down(*http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
}

func frozen(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// network has the nodes "a" and "b", which work until they are given a fault. An ID is the time at
// which it was made, in Unix ns, or else just above the last.
type network struct {
	mu      sync.Mutex
	faults  map[string]fault
	latency time.Duration
	asked   map[string][]time.Time // by host and path
	last    int64
	issued  int
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	n.mu.Lock()
	n.asked[r.URL.Host+r.URL.Path] = append(n.asked[r.URL.Host+r.URL.Path], time.Now())
	if broken := n.faults[r.URL.Host]; broken != nil {
		n.mu.Unlock()
		return broken(r)
	}
	defer time.Sleep(n.latency)
	defer n.mu.Unlock()
	if r.URL.Path == "/readyz" {
		return reply(200, "", strings.NewReader("ready\n"))
	}
	count, _ := strconv.Atoi(r.URL.Query().Get("count"))
	var text []byte
	for range count {
		n.last = max(n.last+1, time.Now().UnixNano())
		text = append(strconv.AppendInt(text, n.last, 10), '\n')
	}
	n.issued += count
	return reply(200, "", strings.NewReader(string(text)))
}

// settled returns when a route was asked, once background work has come to rest.
func (n *network) settled(route string) []time.Time {
	synctest.Wait()
	return n.asked[route]
}

// scene is a client and its network, on a fake clock.
type scene struct {
	*testing.T
	*network
	client *Client
}

func play(t *testing.T, config Config, faultOfA fault, story func(scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := &network{faults: map[string]fault{"a": faultOfA}, asked: map[string][]time.Time{}}
		config.Transport = n
		c, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		story(scene{t, n, c})
	})
}

func (s scene) next() snowflake.ID {
	s.Helper()
	id, err := s.client.Next(s.Context())
	if err != nil {
		s.Fatal(err)
	}
	return id
}

func (s scene) expectAsked(route string, want int) {
	s.Helper()
	if got := len(s.settled(route)); got != want {
		s.Fatalf("%s was asked %d times, want %d", route, got, want)
	}
}

var alone, pair = []string{"a"}, []string{"a", "b"}

func TestBackoffDoublesWithJitterAndEnds(t *testing.T) {
	play(t, Config{URLs: alone, MaxAttempts: 8, MaxWait: time.Minute}, down, func(s scene) {
		if _, err := s.client.Next(s.Context()); !errors.Is(err, ErrUnavailable) || !errors.As(err, new(*net.OpError)) {
			s.Fatal(err)
		}
		s.expectAsked("a/ids", 8)
		times, jittered := s.settled("a/ids"), false
		for i := range 7 {
			gap, most := times[i+1].Sub(times[i]), min(firstBackoff<<i, maxBackoff)
			if gap < most/2 || gap > most {
				s.Errorf("pause %d took %s, want half to all of %s", i, gap, most)
			}
			jittered = jittered || gap%time.Millisecond != 0
		}
		if !jittered {
			s.Error("no jitter")
		}
	})
}

func TestRetryAfterIsHonouredWithinMaxWait(t *testing.T) {
	play(t, Config{URLs: alone}, refusing(503, "starting", "2"), func(s scene) {
		_, err := s.client.Next(s.Context())
		want := Error{Node: "http://a", Status: 503, Code: "starting", Message: "why", RetryAfter: 2 * time.Second}
		if got, ok := errors.AsType[*Error](err); !ok || *got != want {
			s.Fatal(err)
		}
		s.expectAsked("a/ids", 3)
		if times := s.settled("a/ids"); times[1].Sub(times[0]) < 2*time.Second {
			s.Error(times)
		}
	})
}

func TestAnHourIsNotWaitedForButProbed(t *testing.T) {
	for _, urls := range [][]string{alone, pair} {
		play(t, Config{URLs: urls}, refusing(503, "clock_rollback", "3600"), func(s scene) {
			for range 2 {
				start := time.Now()
				if _, err := s.client.Next(s.Context()); (err == nil) != (len(urls) == 2) || time.Since(start) > 0 {
					s.Fatalf("%v after %s", err, time.Since(start))
				}
				time.Sleep(maxRest / 2)
			}
			s.expectAsked("a/ids", 1)
			s.expectAsked("a/readyz", 0)
			s.faults["a"] = nil
			time.Sleep(time.Second)
			s.next()
			synctest.Wait()
			s.next()
			s.expectAsked("a/ids", 4-len(urls)) // beside b, the first of the two calls only starts the probe
		})
	}
}

func TestAFrozenNodeCostsOneAttempt(t *testing.T) {
	for deadline, want := range map[time.Duration]time.Duration{time.Hour: stallAfter + stallMargin, 600 * time.Millisecond: 300 * time.Millisecond} {
		play(t, Config{URLs: pair}, frozen, func(s scene) {
			var spent time.Duration
			for range 30 {
				ctx, cancel := context.WithTimeout(s.Context(), deadline)
				start := time.Now()
				if _, err := s.client.Next(ctx); err != nil {
					s.Error(err)
				}
				spent += time.Since(start)
				cancel()
				time.Sleep(time.Second)
			}
			if probes := len(s.settled("a/readyz")); spent != want || probes < 2 || probes > 6 {
				s.Errorf("spent %s, want %s; %d probes", spent, want, probes)
			}
		})
	}
}

func TestSlowNodesAreWaitedFor(t *testing.T) {
	play(t, Config{URLs: pair}, nil, func(s scene) {
		s.latency = 2 * time.Second
		s.next()
		s.expectAsked("a/ids", 1)
		s.expectAsked("b/ids", 0)
	})
}

func TestCallsThatCannotBeRepeatedLeaveAFrozenNode(t *testing.T) {
	r := get("/ids?count=1", 100, func(answer) error { return nil })
	r.repeatable, r.leavesTrace = false, true
	for _, deadline := range []time.Duration{50 * time.Millisecond, 3 * time.Second} {
		play(t, Config{URLs: pair}, frozen, func(s scene) {
			for call := range 20 {
				ctx, cancel := context.WithTimeout(s.Context(), deadline)
				if err := s.client.derive(nil).do(ctx, r); call == 0 && !errors.Is(err, ErrUnknownOutcome) || call > 0 && err != nil {
					s.Errorf("deadline %s, call %d: %v", deadline, call, err)
				}
				cancel()
				time.Sleep(time.Second)
			}
		})
	}
}

func TestWhatIsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		fault     fault
		get, post int // requests that reach b
	}{
		"down": {down, 1, 1}, "starting": {refusing(503, "starting", ""), 1, 1},
		"frozen": {frozen, 1, 0}, "500": {refusing(500, "internal", ""), 1, 0},
		"proxy": {refusing(503, "", ""), 1, 0}, "store": {refusing(503, "store_unavailable", ""), 1, 0},
		"408": {refusing(408, "request_timeout", ""), 1, 1}, "proxy 408": {refusing(408, "", ""), 1, 1},
		"400": {refusing(400, "bad_request", ""), 0, 0}, "429": {refusing(429, "slow_down", "1"), 0, 0},
	} {
		for repeatable, want := range map[bool]int{true: c.get, false: c.post} {
			play(t, Config{URLs: pair}, c.fault, func(s scene) {
				r := get("/ids?count=1", 100, func(answer) error { return nil })
				r.repeatable, r.leavesTrace = repeatable, !repeatable
				err := s.client.do(s.Context(), r)
				if got := len(s.settled("b/ids")); got != want || (err == nil) != (want == 1) {
					s.Errorf("%s, repeatable %t: %d requests, %v", name, repeatable, got, err)
				}
			})
		}
	}
}

func TestCancelAndCloseEndACall(t *testing.T) {
	for _, maxAge := range []time.Duration{0, time.Second} {
		for _, broken := range []fault{frozen, refusing(503, "starting", "3")} {
			play(t, Config{URLs: alone, PrefetchMaxAge: maxAge}, broken, func(s scene) {
				start := time.Now()
				ctx, cancel := context.WithCancel(s.Context())
				time.AfterFunc(time.Second, cancel)
				time.AfterFunc(2*time.Second, func() { s.client.Close() })
				_, first := s.client.Next(ctx)
				_, second := s.client.Next(s.Context())
				if !errors.Is(first, context.Canceled) || !errors.Is(second, ErrClosed) || time.Since(start) != 2*time.Second {
					s.Errorf("%v, then %v, after %s", first, second, time.Since(start))
				}
			})
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestABadBodyYieldsNoID(t *testing.T) {
	const good = "12345\n12346\n"
	bodies := []io.Reader{endless{}, io.MultiReader(strings.NewReader(good), iotest.ErrReader(io.ErrUnexpectedEOF))}
	for _, text := range []string{
		good + "12347\n", "12345\n12345\n", "12345\n12344\n", "12345\n1234x\n", "12345\n12346 ", "-1\n2\n", "\n1\n", "<html>",
		"9223372036854775807\n9223372036854775808\n",
	} {
		bodies = append(bodies, strings.NewReader(text))
	}
	for cut := range len(good) {
		bodies = append(bodies, strings.NewReader(good[:cut]))
	}
	for i, body := range bodies {
		play(t, Config{URLs: alone, MaxAttempts: 1}, func(*http.Request) (*http.Response, error) { return reply(200, "", body) }, func(s scene) {
			ids := make([]snowflake.ID, 2)
			if err := s.client.Fill(s.Context(), ids); !errors.Is(err, ErrBadAnswer) || slices.Max(ids) != 0 {
				s.Errorf("body %d: %v, %v", i, ids, err)
			}
		})
	}
}

func TestParseIDsAcrossEveryLength(t *testing.T) {
	want, text := []snowflake.ID{0}, []byte("0\n")
	for power := snowflake.ID(10); power <= 1e18 && power > 0; power *= 10 {
		want = append(want, power-2, power-1, power, power+1, 2*power+1)
	}
	want = append(want, math.MaxInt64-1, math.MaxInt64)
	for _, id := range want[1:] {
		text = fmt.Appendln(text, id)
	}
	got := make([]snowflake.ID, len(want))
	if err := parseIDs(got, text); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadConfigsAreRefusedWithoutTheirSecrets(t *testing.T) {
	configs := []Config{{}, {URLs: alone, MaxWait: -1}, {URLs: alone, MaxAttempts: -1}, {URLs: alone, AttemptTimeout: -1}, {URLs: alone, PrefetchMaxAge: 5}}
	for _, text := range []string{"", "ftp://u:secret@a", "http://u:secret", "http://u:1/secret@a", "a?token=secret", "u:secret%@a"} {
		configs = append(configs, Config{URLs: []string{"a", text}})
	}
	for _, config := range configs {
		if _, err := New(config); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
