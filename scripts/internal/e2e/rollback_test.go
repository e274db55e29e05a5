//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// wantRollbacks demands that /status, /metrics and the log each show so many, the last with the words.
func (n *node) wantRollbacks(want int, words ...string) {
	n.t.Helper()
	must(n.t, storetest.Until(bounded(n.t), func() error {
		status, err := n.Status(n.t.Context())
		if err != nil {
			return err
		}
		metric, err := n.Metric(n.t.Context(), "firn_rollbacks_total")
		if err != nil {
			return err
		}
		lines := n.logged(`"message":"clock rollback"`)
		if status.Rollbacks != int64(want) || metric != float64(want) || len(lines) != want {
			return fmt.Errorf("want %d rollbacks; /status has %d, /metrics %v and the log %d", want, status.Rollbacks, metric, len(lines))
		}
		if want == 0 {
			return nil
		}
		return lacks(lines[want-1], words...)
	}))
}

func (n *node) wantWorker(want int64) {
	n.t.Helper()
	if got := n.fetch(1000); got != want {
		n.t.Fatalf("%s issues from worker %d, want %d", n.Name, got, want)
	}
}

func TestRollbackWhileRunning(t *testing.T) {
	c := newCluster(t, 1)

	c.run("3ms is waited out", func(t *testing.T, c cluster) {
		n := c.start("web")
		worker := n.fetch(1)
		// The node sees so small a step only if the next request comes within it.
		must(t, storetest.Until(bounded(t), func() error {
			n.fetch(1)
			n.StepClock(-3 * time.Millisecond)
			n.wantWorker(worker)
			status, err := n.Status(t.Context())
			if err == nil && status.Rollbacks == 0 {
				return fmt.Errorf("no rollback seen: %+v", status)
			}
			return err
		}))
		n.wantRollbacks(1, "wait")
		n.wantOrderBreaks(0)
	})

	for _, step := range []time.Duration{time.Second, time.Hour} {
		c.run(step.String()+" moves to the spare", func(t *testing.T, c cluster) {
			n := c.start("web")
			used := []int64{n.fetch(1000)}
			for round := 1; round <= 2; round++ {
				spare := n.awaitStatus("a new spare", func(s harness.Status) bool {
					return len(s.Spares) == 1 && !slices.Contains(used, s.Spares[0])
				}).Spares[0]
				used = append(used, spare)
				finish := n.keepAsking()
				n.StepClock(-step)
				n.wantRollbacks(round, "spare")
				finish()
				n.wantWorker(spare)
				n.wantOrderBreaks(round)
			}
			wantUnique(t, n)
		})
	}

	c.run("continue keeps worker and order", func(_ *testing.T, c cluster) {
		n := c.start("web", "--on-rollback", "continue")
		worker := n.fetch(1000)
		n.StepClock(-time.Hour)
		n.fetch(100_000)
		n.wantWorker(worker)
		n.wantRollbacks(1, "continu")
		n.StepClock(time.Hour)
		n.wantWorker(worker)
		n.wantOrderBreaks(0)
	})

	c.run("reject refuses until the clock is back", func(_ *testing.T, c cluster) {
		n := c.start("web", "--on-rollback", "reject")
		worker := n.fetch(1000)
		n.StepClock(-time.Hour)
		n.wantRefusal("clock_rollback")
		n.wantRollbacks(1, "reject")
		n.StepClock(time.Hour)
		n.wantWorker(worker)
		n.wantOrderBreaks(0)
	})
}

func TestRollbackFoundAtRestart(t *testing.T) {
	c := newCluster(t, 1)
	for signal, end := range map[string]func(*node){"SIGTERM": (*node).stop, "SIGKILL": (*node).kill} {
		for _, step := range []time.Duration{time.Second, time.Hour} {
			c.run(fmt.Sprintf("%s and %s moves to the spare", signal, step), func(t *testing.T, c cluster) {
				n := c.start("web")
				spare, began := n.awaitSpare(), time.Now()
				n.fetch(1000)
				end(n)
				n.StepClock(-step)
				n.start().fetch(1000)
				wantUnique(t, n)
				if took := time.Since(began); took > step/2 {
					t.Skipf("the restart took %s, which may have made up for the step", took)
				}
				n.wantWorker(spare)
				n.wantRollbacks(1, "spare")
			})
		}

		c.run(signal+" and continue", func(_ *testing.T, c cluster) {
			n := c.start("web", "--on-rollback", "continue")
			worker := n.fetch(1000)
			end(n)
			n.StepClock(-time.Hour)
			n.start().wantWorker(worker)
			n.wantRollbacks(1, "continu")
			n.wantOrderBreaks(0)
		})

		c.run(signal+" and reject", func(t *testing.T, c cluster) {
			n := c.start("web", "--on-rollback", "reject")
			worker := n.fetch(1000)
			end(n)
			n.StepClock(-time.Hour)
			must(t, n.Start(bounded(t)))
			n.awaitStatus("a worker", func(s harness.Status) bool { return len(s.Workers) > 0 }) // the rollback is seen before the take
			n.wantRollbacks(1, "reject")
			n.wantRefusal("clock_rollback")
			n.StepClock(time.Hour)
			n.wantWorker(worker)
			n.wantOrderBreaks(0)
		})
	}
}

func TestRollbackTypedIntoTheZnode(t *testing.T) {
	c := newCluster(t, 1)
	setAnHourAhead := func(c cluster, worker int64) {
		path, future := c.pathOf(worker), fmt.Sprintf(`"timestamp":%d`, time.Now().Add(time.Hour).UnixMilli())
		c.zkCli("set", path, regexp.MustCompile(`"timestamp":\d+`).ReplaceAllString(c.zkCli("get", path), future))
	}

	for signal, end := range map[string]func(*node){"SIGTERM": (*node).stop, "SIGKILL": (*node).kill} {
		c.run("after "+signal, func(t *testing.T, c cluster) {
			n := c.start("web")
			worker, spare := n.fetch(1000), n.awaitSpare()
			end(n)
			setAnHourAhead(c, worker)
			finish := n.start().keepAsking()
			n.wantRollbacks(1, "spare")
			finish()
			n.wantWorker(spare)
			wantUnique(t, n)
		})
	}

	c.run("while running", func(t *testing.T, c cluster) {
		n := c.start("web")
		worker, spare := n.fetch(1000), n.awaitSpare()
		finish := n.keepAsking()
		setAnHourAhead(c, worker)
		n.awaitStatus("a rollback", func(s harness.Status) bool { return s.Rollbacks > 0 })
		finish()
		n.wantWorker(spare)
		n.wantRollbacks(1, "spare")
		wantUnique(t, n)
	})
}
