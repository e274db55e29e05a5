//go:build unix

package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

func (c trio) testNames(t *testing.T) {
	n := c.nodes[0]
	wantAnswer(t, n, "/seq/orders", http.StatusNotFound, "firn tag create orders")
	tag(t, c.store, "create", "orders")
	wantValues(t, n, "orders", 1, 2, 3)
	wantOneComplaint(t, tryTag(t, c.store, "create", "Orders"), 1, "exists")
	wantAnswer(t, n, "/seq/Orders", http.StatusNotFound)
	for name, escaped := range map[string]string{"a/b": "a%2Fb", `o'r"s`: "o%27r%22s", "订单": "%E8%AE%A2%E5%8D%95", "orders" + " ": "orders%20"} {
		wantOneComplaint(t, tryTag(t, c.store, "create", name), 2, "ASCII letters")
		wantAnswer(t, n, "/seq/"+escaped, http.StatusBadRequest, "ASCII letters")
	}
	if listed := tag(t, c.store, "list", "--json"); strings.Count(listed, "\n") != 1 {
		t.Errorf("want one tag, got %s", listed)
	}
}

func (c trio) testStrict(t *testing.T) {
	tag(t, c.store, "create", "strict", "--strict", "--delta", "3", "--remainder", "2")
	for i := range int64(9) {
		wantValues(t, c.nodes[i%3], "strict", 2+3*i)
	}
}

func (c trio) testOverflow(t *testing.T) {
	tag(t, c.store, "create", "full", "--start", fmt.Sprint(int64(math.MaxInt64-2)))
	wantValues(t, c.nodes[0], "full", math.MaxInt64-2, math.MaxInt64-1)
	for _, n := range c.nodes {
		wantAnswer(t, n, "/seq/full", http.StatusConflict, "run out")
	}
}

// testMovedBack fences the store, and so comes last.
func (c trio) testMovedBack(t *testing.T) {
	n, peer := c.nodes[0], c.nodes[1]
	tag(t, c.store, "create", "restored", "--step", "100")
	wantValues(t, n, "restored", 1)
	must(t, openSource(t, c.store).UpdateTag(bounded(t), "restored", func(segment.Tag) (int64, error) { return 1, nil }))

	if refusal := wantAnswer(t, n, "/seq/restored?count=1000", http.StatusServiceUnavailable); refusal.Code != "store_fenced" {
		t.Errorf("got %+v", refusal)
	}
	n.awaitLog("moved backwards")
	n.fetch(10)
	// No node serves the range again: not the peer that never held it, nor the node from its buffer.
	for _, asked := range []*node{peer, n} {
		if got := awaitValue(t, asked, "restored"); got < 101+10*100 {
			t.Errorf("%s gave %d, which is not ten steps past what was reserved", asked.Name, got)
		}
	}
}

func (c trio) testLoad(t *testing.T) {
	const callers, valuesEach = 200, 500
	tag(t, c.store, "create", "load", "--step", "10")
	taken := make([][]int64, callers)
	var requests atomic.Int64
	// ask takes 1 to 19 values, so that some batches exceed the step.
	ask := func(caller, most int) error {
		got, err := values(t, c.nodes[caller%3], "load", min(int(requests.Add(1)%19)+1, most))
		taken[caller] = append(taken[caller], got...)
		return err
	}
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for len(taken[caller]) < valuesEach {
				if err := ask(caller, valuesEach-len(taken[caller])); err != nil || !slices.IsSorted(taken[caller]) {
					t.Errorf("caller %d got %v, %v", caller, taken[caller], err)
					return
				}
			}
		})
	}
	running.Wait()

	// Each node in turn is killed among requests, which may fail now.
	for _, victim := range c.nodes {
		var stop atomic.Bool
		goal := requests.Load() + 100
		for caller := range 6 {
			running.Go(func() {
				for !stop.Load() {
					if ask(caller, valuesEach) != nil {
						return
					}
				}
			})
		}
		err := storetest.Until(bounded(t), func() error {
			if left := goal - requests.Load(); left > 0 {
				return fmt.Errorf("want %d more requests", left)
			}
			return nil
		})
		victim.kill()
		stop.Store(true)
		running.Wait()
		must(t, err)
		victim.start()
	}
	for caller := range callers {
		must(t, ask(caller, valuesEach))
	}

	all := slices.Sorted(slices.Values(slices.Concat(taken...)))
	if total, unique := len(all), len(slices.Compact(all)); total <= callers*valuesEach || unique != total {
		t.Errorf("%d of %d values are unique", unique, total)
	}
}

// testGap drives the step to its limit, and kills the node just after it has fetched ahead.
func (c trio) testGap(t *testing.T) {
	const batch, maxStep = 100_000, 1_000_000
	n, source := c.nodes[0], openSource(t, c.store)
	tag(t, c.store, "create", "gap", "--step", "250000")
	var last int64
	for range 40 {
		body, err := n.Get(t.Context(), fmt.Sprint("/seq/gap?count=", batch))
		must(t, err)
		last, err = strconv.ParseInt(string(body[strings.LastIndexByte(string(body[:len(body)-1]), '\n')+1:len(body)-1]), 10, 64)
		must(t, err)
		stored, err := segment.Read(bounded(t), source, "gap")
		must(t, err)
		if stored.Next-last > maxStep*18/10 {
			break
		}
	}
	n.kill()
	n.start()
	gap := awaitValue(t, n, "gap") - last - 1
	if gap < 0 || gap >= 2*maxStep {
		t.Errorf("want a gap from 0 to %d", 2*maxStep)
	}
	t.Logf("the gap after kill -9 is %d", gap)
}
