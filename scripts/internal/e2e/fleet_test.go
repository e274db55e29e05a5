//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

const (
	shortGrace = 3 * time.Second
	// endlessGrace outlasts any test, so a fence that lifts did not wait for it.
	endlessGrace = time.Hour
	// manyValues is more than a node has buffered, so that asking for it reserves a range.
	manyValues = 5000
	fewValues  = 20
	// wideGap, for `firn store recover`, is more than any test takes from a counter.
	wideGap = "10000000"
)

// fleet is nodes on one store, with a counter and a code space of each kind. It fails the test,
// however that ends, if any value that it took from them was served twice.
type fleet struct {
	t       *testing.T
	store   []string // its flags
	timing  []string // flags for every node
	history *history
}

// newFleet gives its nodes a quick heartbeat and the grace, or for a grace of 0 the defaults.
func newFleet(t *testing.T, grace time.Duration, store ...string) *fleet {
	t.Helper()
	f := &fleet{t: t, store: store, history: newHistory(t)}
	if grace != 0 {
		f.timing = timingFlags(grace)
	}
	tag(t, store, "create", "plain", "--step", "100")
	tag(t, store, "create", "strict", "--strict")
	createSpace(t, store, "invites")
	if f.hasDatabase() {
		createSpace(t, store, "links", "--kind", "stored")
	}
	return f
}

func timingFlags(grace time.Duration) []string {
	if harness.UsesReleased() { // which has no such flag
		return []string{"--heartbeat", "500ms"}
	}
	return []string{"--heartbeat", "500ms", "--failover-grace", grace.String()}
}

func (f *fleet) hasDatabase() bool { return slices.Contains(f.store, "--db") }

// node prepares a node without starting it.
func (f *fleet) node(name string) *node {
	return newNode(f.t, name, slices.Concat(f.store, f.timing, []string{"--code-miss-limit", "none"})...)
}

// linkedNode prepares a node that reaches the store through a proxy of its own.
func (f *fleet) linkedNode(name string) (*node, *storetest.Proxy) {
	linked := *f
	linked.store = slices.Clone(f.store)
	server := f.store[1]
	if f.store[0] == "--db" {
		parsed, err := url.Parse(server)
		must(f.t, err)
		server = parsed.Host
	}
	link := storetest.NewProxy(f.t, server)
	linked.store[1] = strings.Replace(f.store[1], server, link.Addr(), 1)
	return linked.node(name), link
}

// start returns a node that has served every kind of value.
func (f *fleet) start(name string) *node {
	f.t.Helper()
	return f.startServing(f.node(name))
}

func (f *fleet) startServing(n *node) *node {
	f.t.Helper()
	n.start().awaitSpare()
	f.awaitService(n)
	return n
}

// launch starts a node that may not get ready yet, and keeps asking it for values until the test ends.
func (f *fleet) launch(n *node) *node {
	f.t.Helper()
	must(f.t, n.Start(bounded(f.t)))
	f.inBackground(500*time.Millisecond, func() error {
		_ = f.take(n, fewValues) // a refusal is in order; what is served is checked
		return nil
	})
	return n
}

// keepServingIDs asks the nodes for IDs until the test ends, and fails it if one is refused.
func (f *fleet) keepServingIDs(nodes ...*node) {
	for _, n := range nodes {
		f.inBackground(50*time.Millisecond, func() error {
			if err := f.takeIDs(n, 1); err != nil {
				return fmt.Errorf("/id failed on %s, which was running: %w", n.Name, err)
			}
			return nil
		})
	}
}

// inBackground repeats a step until it fails or the test ends. Cleanups run last to first, so it
// ends before the nodes that exist by now do.
func (f *fleet) inBackground(every time.Duration, step func() error) {
	var steps sync.WaitGroup
	steps.Go(func() {
		for ctx := f.t.Context(); ctx.Err() == nil; time.Sleep(every) {
			if err := step(); err != nil && ctx.Err() == nil {
				f.t.Error(err)
				return
			}
		}
	})
	f.t.Cleanup(steps.Wait)
}

func (f *fleet) takeIDs(n *node, count int) error {
	ids, err := n.IDs(f.t.Context(), count)
	f.history.addIDs(n.Name, ids)
	return err
}

// take asks for count values of every kind, also after one is refused. It is safe for concurrent use.
func (f *fleet) take(n *node, count int) error {
	requests := map[string]harness.Request{
		"plain values":  get(fmt.Sprint("/seq/plain?count=", count)),
		"strict values": get(fmt.Sprint("/seq/strict?count=", count)),
		"issued codes":  post(fmt.Sprint("/codes/invites?count=", count), ""),
	}
	if f.hasDatabase() {
		requests["stored codes"] = post("/codes/links?count=5", "https://"+n.Name+".example")
	}
	failures := []error{f.takeIDs(n, count)}
	for kind, request := range requests {
		answer, err := tryAsk(f.t, n, request, http.StatusOK)
		if err == nil {
			f.history.addValues(kind, strings.Fields(string(answer.Body)))
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// reserve makes each node reserve new ranges, and serve from them.
func (f *fleet) reserve(nodes ...*node) {
	f.t.Helper()
	must(f.t, f.untilServing(bounded(f.t), manyValues, nodes...))
}

// awaitService waits until each node serves every kind of value.
func (f *fleet) awaitService(nodes ...*node) {
	f.t.Helper()
	must(f.t, f.untilServing(bounded(f.t), fewValues, nodes...))
}

func (f *fleet) untilServing(ctx context.Context, count int, nodes ...*node) error {
	for _, n := range nodes {
		err := storetest.Until(ctx, func() error {
			err := f.take(n, count)
			if err != nil {
				time.Sleep(200 * time.Millisecond) // these requests are too costly for Until's pace
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s does not serve: %w", n.Name, err)
		}
	}
	return nil
}

// awaitRecovery waits until the nodes serve, also from new ranges, and see no fence.
func (f *fleet) awaitRecovery(nodes ...*node) {
	f.t.Helper()
	f.awaitService(nodes...)
	f.reserve(nodes...)
	for _, n := range nodes {
		n.awaitFence("open")
	}
}

// storeCommand runs `firn store` on the fleet's store.
func (f *fleet) storeCommand(args ...string) result {
	return firn(f.t, nil, slices.Concat([]string{"store"}, args, f.store)...)
}

func (f *fleet) recover(flags ...string) {
	f.t.Helper()
	succeed(f.t, slices.Concat([]string{"store", "recover", "--yes"}, flags, f.store)...)
}

// awaitFence waits until the fence of each of the node's stores is in the state.
func (n *node) awaitFence(state string) harness.Fence {
	n.t.Helper()
	return n.awaitStatus("a store that is "+state, func(s harness.Status) bool {
		return len(s.Fences) > 0 && !slices.ContainsFunc(s.Fences, func(f harness.Fence) bool { return f.State != state })
	}).Fences[0]
}

// awaitNotice waits until the node has seen a fence, or has stopped issuing.
func (n *node) awaitNotice() {
	n.t.Helper()
	n.awaitStatus("it to notice", func(s harness.Status) bool {
		return s.State == "cluster_lost" || slices.ContainsFunc(s.Fences, func(f harness.Fence) bool { return f.Raised > 0 })
	})
}

// awaitState waits until /status has one of the states.
func (n *node) awaitState(states ...string) string {
	n.t.Helper()
	return n.awaitStatus(fmt.Sprint("one of ", states), func(s harness.Status) bool { return slices.Contains(states, s.State) }).State
}

func (n *node) wantMetric(name string, want float64) {
	n.t.Helper()
	must(n.t, storetest.Until(bounded(n.t), func() error {
		got, err := n.Metric(n.t.Context(), name)
		if err == nil && got != want {
			err = fmt.Errorf("%s is %v on %s, want %v", name, got, n.Name, want)
		}
		return err
	}))
}
