package clienttest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/segment"
)

// serveTag runs a real node that has the tag, and returns its address.
func serveTag(t *testing.T, tag segment.Tag) string {
	store, addresses := serveStore(t, "counters")
	must(0, store.CreateTag(t.Context(), tag))
	return addresses[0]
}

func openCounter(t *testing.T, address, tag string, hold bool) *client.Counter {
	config := client.Config{URLs: []string{address}, MaxAttempts: 1}
	c := must(client.NewCounter(client.CounterConfig{Config: config, Tag: tag, HoldRange: hold}))
	t.Cleanup(func() { must(0, c.Close()) })
	return c
}

func TestCounterAsksANode(t *testing.T) {
	address := serveTag(t, segment.Tag{Name: "order", Step: 10, Delta: 1})
	c, values := openCounter(t, address, "order", false), make([]int64, 100_003)
	must(0, c.Fill(t.Context(), values))
	for i, value := range slices.Concat(values, []int64{must(c.Next(t.Context()))}) {
		if value != int64(i) {
			t.Fatalf("value %d is %d", i, value)
		}
	}
	for tag, code := range map[string]string{"nope": "unknown_tag", "../id": "bad_request", "order?": "bad_request"} {
		for _, hold := range []bool{false, true} {
			_, err := openCounter(t, address, tag, hold).Next(t.Context())
			if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != code {
				t.Errorf("%s: got %v, want %s", tag, err, code)
			}
		}
	}
}

func TestHeldRangesAreDense(t *testing.T) {
	address := serveTag(t, segment.Tag{Name: "odd", Step: 50, Delta: 2, Remainder: 1})
	c, values := openCounter(t, address, "odd", true), make([]int64, 4000)
	var callers sync.WaitGroup
	for part := range slices.Chunk(values, 500) {
		callers.Go(func() {
			for i := range part {
				part[i] = must(c.Next(t.Context()))
			}
		})
	}
	callers.Wait()
	slices.Sort(values)
	for i, value := range values {
		if value != int64(2*i+1) {
			t.Fatalf("value %d is %d", i, value)
		}
	}
	must(0, c.Close())
	if _, err := c.Next(t.Context()); !errors.Is(err, client.ErrClosed) {
		t.Fatalf("got %v after Close", err)
	}
}

func TestStrictTagIsNotHeld(t *testing.T) {
	address := serveTag(t, segment.Tag{Name: "invoice", Step: 1000, Delta: 1, Strict: true})
	counters := []*client.Counter{openCounter(t, address, "invoice", true), openCounter(t, address, "invoice", true)}
	for want := range int64(12) {
		if got := must(counters[want/3%2].Next(t.Context())); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	}
}

func TestHeldRangesOutlastBadAnswers(t *testing.T) {
	for _, bad := range []string{
		`{"first":"9","count":2`, `{"count":2,"delta":1}`, `{"first":"9","count":2,"delta":0}`,
		`{"first":"9223372036854775807","count":2,"delta":1}`,
	} {
		answers, askedAhead := make(chan string, 2), make(chan struct{})
		answers <- `{"first":"1","count":2,"delta":1}`
		answers <- `{"first":"7","count":2,"delta":1}`
		node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			text := bad
			select {
			case text = <-answers:
				if len(answers) == 0 {
					close(askedAhead)
				}
			default:
			}
			_, _ = io.WriteString(w, text)
		}))
		t.Cleanup(node.Close)
		c := openCounter(t, node.URL, "order", true)
		for _, want := range []int64{1, 2, 7, 8} {
			if got := must(c.Next(t.Context())); got != want {
				t.Fatalf("got %d, want %d", got, want)
			}
			<-askedAhead
		}
		if value, err := c.Next(context.Background()); !errors.Is(err, client.ErrBadAnswer) {
			t.Errorf("%s: got %d, %v", bad, value, err)
		}
	}
}
