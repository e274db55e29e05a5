package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// casesOf returns one section of the cases that the clients of all languages share.
func casesOf[T any](t *testing.T, section string) (cases []T) {
	t.Helper()
	var sections map[string]json.RawMessage
	text, err := os.ReadFile("../../clients/cases.json")
	if err == nil {
		err = errors.Join(json.Unmarshal(text, &sections), json.Unmarshal(sections[section], &cases))
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases of %s: %v", len(cases), section, err)
	}
	return cases
}

type setClock struct{ nowMs int64 }

func (c *setClock) UnixMilli() int64     { return c.nowMs }
func (*setClock) Elapsed() time.Duration { return 0 }
func (*setClock) Sleep(time.Duration)    { panic("no case lets time pass") }

func TestSharedPresets(t *testing.T) {
	type preset struct {
		Name, Fields    string
		EpochMs, UnitMs int64
	}
	var want []preset
	for _, name := range snowflake.Presets() {
		layout, err := snowflake.ParseLayout(name)
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, preset{name, layout.String(), layout.Epoch().UnixMilli(), layout.Unit().Milliseconds()})
	}
	if got := casesOf[preset](t, "presets"); !slices.Equal(got, want) {
		t.Errorf("the cases have\n%v\nand the library\n%v", got, want)
	}
}

func TestSharedLayouts(t *testing.T) {
	for _, c := range casesOf[struct {
		Layout                               layoutSpec
		TimeMs, Datacenter, Worker, Sequence int64
		ID                                   snowflake.ID
	}](t, "layouts") {
		layout, err := c.Layout.parse()
		got, _ := layout.Decode(c.ID)
		if want := (snowflake.Parts{Time: time.UnixMilli(c.TimeMs).UTC(), Datacenter: c.Datacenter, Worker: c.Worker, Sequence: c.Sequence}); got != want {
			t.Errorf("%d: got %+v, %v", c.ID, got, err)
		}
	}
}

func TestSharedWindows(t *testing.T) {
	for _, c := range casesOf[struct {
		Name   string
		Lease  lease
		Steps  []struct{ ClockMs, TimeMs, CeilingMs int64 }
		MarkMs int64
	}](t, "windows") {
		clock, last := new(setClock), snowflake.ID(0)
		layout, _ := c.Lease.Layout.parse()
		w, err := newLeasedWorker(c.Lease, 0, clock)
		if err != nil {
			t.Fatal(err)
		}
		for i, step := range c.Steps {
			if clock.nowMs = step.ClockMs; step.CeilingMs != 0 {
				_ = w.extend(step.CeilingMs)
				continue
			}
			id, err := w.generator.Next()
			parts, _ := layout.Decode(id)
			if step.TimeMs == 0 && !errors.Is(err, snowflake.ErrNoWindow) || step.TimeMs != 0 && (id <= last || parts.Time.UnixMilli() != step.TimeMs) {
				t.Errorf("%s, step %d: got %+v, %v", c.Name, i, parts, err)
			}
			last = max(last, id)
		}
		if got := w.stop(); got != c.MarkMs {
			t.Errorf("%s: the mark is %d", c.Name, got)
		}
	}
}

func TestSharedErrors(t *testing.T) {
	for _, c := range casesOf[struct {
		Name, Body, RetryAfter, Code string
		Status                       int
		RetryAfterMs                 int64
		Retried                      bool
	}](t, "errors") {
		answer := func(*http.Request) (*http.Response, error) {
			return reply(c.Status, c.RetryAfter, strings.NewReader(c.Body))
		}
		play(t, Config{URLs: alone, MaxAttempts: 1}, answer, func(s scene) {
			_, err := s.client.Next(s.Context())
			if got, ok := errors.AsType[*Error](err); !ok || got.Code != c.Code || got.RetryAfter.Milliseconds() != c.RetryAfterMs || got.final() == c.Retried {
				s.Errorf("%s: got %v", c.Name, err)
			}
		})
	}
}

func TestSharedBatches(t *testing.T) {
	for _, c := range casesOf[struct {
		Name, Body string
		Count      int
		IDs        []snowflake.ID
	}](t, "batches") {
		got := make([]snowflake.ID, c.Count)
		if err := parseIDs(got, []byte(c.Body)); (err == nil) != (c.IDs != nil) || err == nil && !slices.Equal(got, c.IDs) {
			t.Errorf("%s: got %v, %v", c.Name, got, err)
		}
	}
}

// scripted gives the answers of a case in turn, and repeats the last.
func scripted(answers []string) fault {
	var asked atomic.Int64
	return func(r *http.Request) (*http.Response, error) {
		turn, body := asked.Load(), "ready\n"
		if r.URL.Path == "/ids" {
			body = fmt.Sprintln(asked.Add(1))
		}
		word, retryAfter, _ := strings.Cut(answers[min(int(turn), len(answers)-1)], " ")
		switch word {
		case "ok":
			return reply(200, "", strings.NewReader(body))
		case "cut":
			return reply(200, "", iotest.TimeoutReader(strings.NewReader("1")))
		case "down":
			return down(r)
		case "frozen":
			return frozen(r)
		}
		status, _ := strconv.Atoi(word)
		return refusing(status, "some_code", retryAfter)(r)
	}
}

func TestSharedRetries(t *testing.T) {
	for _, c := range casesOf[struct {
		Name     string
		Nodes    [][]string
		Calls    int
		Succeeds bool
		Asked    []int
	}](t, "retries") {
		play(t, Config{URLs: pair[:len(c.Nodes)]}, nil, func(s scene) {
			for i, answers := range c.Nodes {
				s.faults[string(rune('a'+i))] = scripted(answers)
			}
			for range c.Calls {
				if _, err := s.client.Next(s.Context()); (err == nil) != c.Succeeds {
					s.Errorf("%s: %v", c.Name, err)
				}
			}
			for i, want := range c.Asked {
				s.expectAsked(string(rune('a'+i))+"/ids", want)
			}
		})
	}
}
