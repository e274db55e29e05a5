//go:build unix

package e2e

import (
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/firn-id/firn/pkg/snowflake"
)

// history is all that some nodes have served. It is safe for concurrent use.
type history struct {
	t *testing.T

	mu     sync.Mutex
	values map[string][]int64 // by kind
	uses   map[workerUse]idSpan
}

type workerUse struct {
	worker int64
	node   string
}

type idSpan struct{ least, greatest snowflake.ID }

// newHistory returns a history that is checked when the test ends.
func newHistory(t *testing.T) *history {
	h := &history{t: t, values: map[string][]int64{}, uses: map[workerUse]idSpan{}}
	t.Cleanup(func() {
		h.wantNoRepeats()
		h.wantNoSharedWorker()
	})
	return h
}

// addValues takes numbers or codes. Both are letters and digits, so they are kept as numbers in base 36.
func (h *history) addValues(kind string, values []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, value := range values {
		number, err := strconv.ParseInt(value, 36, 64)
		if err != nil {
			h.t.Errorf("one of the %s is %q", kind, value)
		}
		h.values[kind] = append(h.values[kind], number)
	}
}

func (h *history) addIDs(node string, ids []snowflake.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range ids {
		h.values["IDs"] = append(h.values["IDs"], int64(id))
		parts, err := snowflake.DefaultLayout().Decode(id)
		if err != nil {
			h.t.Error(err)
		}
		use := workerUse{parts.Worker, node}
		span, known := h.uses[use]
		if !known {
			span.least = id
		}
		h.uses[use] = idSpan{min(span.least, id), max(span.greatest, id)}
	}
}

func (h *history) wantNoRepeats() {
	for kind, values := range h.values {
		slices.Sort(values)
		if repeats := len(values) - len(slices.Compact(values)); repeats > 0 {
			h.t.Errorf("%d of %d %s were repeats", repeats, len(values), kind)
		}
	}
}

// wantNoSharedWorker finds the cause of repeated IDs even if no two requests met in one millisecond.
func (h *history) wantNoSharedWorker() {
	for a, first := range h.uses {
		for b, second := range h.uses {
			if a.worker == b.worker && a.node < b.node && first.least <= second.greatest && second.least <= first.greatest {
				h.t.Errorf("%s and %s issued from worker %d at the same time", a.node, b.node, a.worker)
			}
		}
	}
}
