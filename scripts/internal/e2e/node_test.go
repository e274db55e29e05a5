//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// node is a harness.Node that fails its test on an error, and remembers every ID that it gave.
type node struct {
	*harness.Node
	t      *testing.T
	issued []snowflake.ID
}

func newNode(t *testing.T, name string, flags ...string) *node {
	t.Helper()
	host, err := harness.NewNode(binary(t), t.TempDir(), name, flags...)
	must(t, err)
	n := &node{Node: host, t: t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s:\n%s", name, strings.Join(n.logged(""), "\n"))
		}
		must(t, host.Close())
	})
	return n
}

func (n *node) start() *node {
	n.t.Helper()
	must(n.t, n.Start(bounded(n.t)))
	must(n.t, n.WaitReady(bounded(n.t)))
	return n
}

func (n *node) stop() { n.t.Helper(); must(n.t, n.Stop(bounded(n.t))) }
func (n *node) kill() { n.t.Helper(); must(n.t, n.Kill(bounded(n.t))) }

// fetch gets IDs, and returns the worker of the last.
func (n *node) fetch(count int) (worker int64) {
	n.t.Helper()
	ids, err := n.IDs(n.t.Context(), count)
	must(n.t, err)
	n.issued = append(n.issued, ids...)
	parts, err := snowflake.DefaultLayout().Decode(ids[count-1])
	must(n.t, err)
	return parts.Worker
}

// keepAsking requests IDs one after another. The function that it returns stops that, and fails
// the test if a request failed. Do not call fetch in between.
func (n *node) keepAsking() (finish func()) {
	stop, failure := make(chan struct{}), make(chan error, 1)
	go func() {
		pace := time.NewTicker(2 * time.Millisecond)
		defer pace.Stop()
		for stopped := false; ; {
			ids, err := n.IDs(n.t.Context(), 1)
			n.issued = append(n.issued, ids...)
			if err != nil || stopped {
				failure <- err
				return
			}
			select {
			case <-stop:
				stopped = true
			case <-pace.C:
			}
		}
	}()
	return func() {
		n.t.Helper()
		close(stop)
		must(n.t, <-failure)
	}
}

// wantRefusal demands a 503 with the code and Retry-After, from /id and from /readyz.
func (n *node) wantRefusal(code string) {
	n.t.Helper()
	for _, path := range []string{"/id", "/readyz"} {
		body, err := n.Get(n.t.Context(), path)
		refusal, ok := errors.AsType[*harness.Refusal](err)
		if !ok || refusal.HTTPStatus != http.StatusServiceUnavailable || refusal.Code != code || refusal.RetryAfter == "" {
			n.t.Fatalf("%s gave %q, %v; want 503 %s with Retry-After", path, body, err, code)
		}
	}
}

// awaitStatus returns the first status that meets the condition.
func (n *node) awaitStatus(want string, condition func(harness.Status) bool) (status harness.Status) {
	n.t.Helper()
	must(n.t, storetest.Until(bounded(n.t), func() (err error) {
		if status, err = n.Status(n.t.Context()); err == nil && !condition(status) {
			err = fmt.Errorf("want %s, but the status is %+v", want, status)
		}
		return err
	}))
	return status
}

func (n *node) awaitSpare() int64 {
	n.t.Helper()
	return n.awaitStatus("a spare", func(s harness.Status) bool { return len(s.Spares) == 1 }).Spares[0]
}

// logged returns the lines of the log that have the word.
func (n *node) logged(word string) (lines []string) {
	for _, line := range n.Log() {
		if strings.Contains(line.Text, word) {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// wantOrderBreaks demands that the node's IDs rose, but for so many places.
func (n *node) wantOrderBreaks(want int) {
	n.t.Helper()
	breaks := 0
	for i := 1; i < len(n.issued); i++ {
		if n.issued[i] <= n.issued[i-1] {
			breaks++
		}
	}
	if breaks != want {
		n.t.Errorf("the order of %s's %d IDs broke %d times, want %d", n.Name, len(n.issued), breaks, want)
	}
}

// wantUnique returns how many IDs the nodes gave.
func wantUnique(t *testing.T, nodes ...*node) int {
	t.Helper()
	var all []snowflake.ID
	for _, n := range nodes {
		all = append(all, n.issued...)
	}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i] == all[i-1] {
			t.Fatalf("%s was issued twice", all[i])
		}
	}
	return len(all)
}
