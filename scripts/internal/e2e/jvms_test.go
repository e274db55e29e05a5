//go:build unix

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/snowflake"
)

var jvmChurn = flag.Duration("jvms", 0, "run TestTwentyJVMsOnSixteenWorkers, with faults for this long (2m is enough); needs a JDK")

const (
	jvmLayout = "time:41,worker:4,seq:12"
	jvmLease  = 10 * time.Second
	// pastTheCeiling is long enough for a lease to lapse and for another JVM to take its worker.
	pastTheCeiling = 2 * jvmLease
)

// jvmHost runs one JVM at a time, and reaches each node through a proxy of its own.
type jvmHost struct {
	*jvm
	links []*storetest.Proxy
	ended []*jvm
}

// jvmFaults each return once they are undone. After some, the JVM has ended.
var jvmFaults = []struct {
	name  string
	apply func(*jvmHost)
}{
	{"kill -9", func(h *jvmHost) { h.kill() }},
	{"SIGSTOP past the ceiling", func(h *jvmHost) {
		_ = h.command.Process.Signal(syscall.SIGSTOP)
		time.Sleep(pastTheCeiling)
		_ = h.command.Process.Signal(syscall.SIGCONT)
	}},
	{"clock back an hour", func(h *jvmHost) { h.stepClock(-time.Hour) }},
	{"lost replies", func(h *jvmHost) { h.breakLinks((*storetest.Proxy).DropReplies) }},
	{"clean stop with the clock ahead", func(h *jvmHost) {
		h.setClockError(2 * time.Second) // so that its mark matters to the next holder
		time.Sleep(time.Second)
		_ = h.stdin.Close()
		select {
		case <-h.exited:
		case <-time.After(patience):
		}
	}},
	{"clock ahead an hour", func(h *jvmHost) { h.stepClock(time.Hour) }},
	{"cut off past the ceiling", func(h *jvmHost) { h.breakLinks((*storetest.Proxy).Cut) }},
}

func (h *jvmHost) stepClock(by time.Duration) {
	h.setClockError(by)
	time.Sleep(3 * time.Second)
	h.setClockError(0)
}

func (h *jvmHost) breakLinks(fault func(*storetest.Proxy)) {
	for _, link := range h.links {
		fault(link)
		defer link.Heal()
	}
	time.Sleep(pastTheCeiling)
}

// ensureRunning starts a JVM if there is none, or if the last has ended.
func (h *jvmHost) ensureRunning(classes string) error {
	if h.jvm != nil {
		select {
		case <-h.exited:
			h.ended = append(h.ended, h.jvm)
		default:
			return nil
		}
	}
	var urls []string
	for _, link := range h.links {
		urls = append(urls, link.Addr())
	}
	var err error
	h.jvm, err = startJVM(classes, urls)
	return err
}

// TestTwentyJVMsOnSixteenWorkers has more JVMs than workers, so that each freed worker is soon taken again.
func TestTwentyJVMsOnSixteenWorkers(t *testing.T) {
	if *jvmChurn == 0 {
		t.Skip("run it with -jvms 2m")
	}
	classes, pair := compileJava(t), storetest.NewPair(t, storetest.StartPostgres)
	// After a loss, the workers that were leased stay reserved for --lease and --max-clock-ahead together.
	flags := slices.Concat(databaseOf(t, pair), timingFlags(6*time.Second),
		[]string{"--layout", jvmLayout, "--lease", jvmLease.String(), "--max-clock-ahead", "5s", "--spares", "0"})
	nodes := []*node{newNode(t, "a", flags...).start(), newNode(t, "b", flags...).start()}
	hosts := make([]*jvmHost, 20)
	for i := range hosts {
		hosts[i] = &jvmHost{links: []*storetest.Proxy{
			storetest.NewProxy(t, nodes[i%2].Address()), storetest.NewProxy(t, nodes[1-i%2].Address()),
		}}
		must(t, hosts[i].ensureRunning(classes))
	}
	defer wantUniqueAcrossJVMs(t, hosts)

	var failoverErr error
	var failover sync.WaitGroup
	failover.Go(func() {
		time.Sleep(*jvmChurn / 2)
		failoverErr = pair.BeginLoss()
		time.Sleep(3 * time.Second) // the takes, renewals and releases of this span are lost
		failoverErr = errors.Join(failoverErr, pair.Failover())
	})
	churn(t, hosts, classes)
	failover.Wait()
	must(t, failoverErr)
	for _, n := range nodes {
		n.awaitNotice()
		n.awaitFence("open")
	}

	holders := awaitHolders(t, hosts, 12) // the three quarters of the pool that applications may have
	for _, n := range nodes {
		n.kill()
	}
	wantServiceUntilTheCeiling(t, holders)
}

// churn gives each JVM that holds a worker one fault after another.
func churn(t *testing.T, hosts []*jvmHost, classes string) {
	ctx := within(t, *jvmChurn)
	var mu sync.Mutex
	applied := map[string]int{}
	var running sync.WaitGroup
	for i, h := range hosts {
		running.Go(func() {
			for turn := i; storetest.Until(ctx, h.issuesAnother()) == nil && ctx.Err() == nil; turn++ {
				time.Sleep(2 * time.Second)
				fault := jvmFaults[turn%len(jvmFaults)]
				fault.apply(h)
				mu.Lock()
				applied[fault.name]++
				mu.Unlock()
				if err := h.ensureRunning(classes); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	t.Logf("faults: %v", applied)
	if len(applied) < len(jvmFaults) {
		t.Error("not every fault was applied")
	}
}

// awaitHolders returns the JVMs that are issuing, once they are so many.
func awaitHolders(t *testing.T, hosts []*jvmHost, count int) (holders []*jvm) {
	must(t, storetest.Until(within(t, 2*patience), func() error {
		var checks []func() error
		for _, h := range hosts {
			checks = append(checks, h.issuesAnother())
		}
		time.Sleep(time.Second)
		var idle error
		holders = nil
		for i, h := range hosts {
			if err := checks[i](); err != nil {
				idle = errors.Join(idle, err)
			} else {
				holders = append(holders, h.jvm)
			}
		}
		if len(holders) != count {
			return fmt.Errorf("%d JVMs issue, want %d: %w", len(holders), count, idle)
		}
		return nil
	}))
	return holders
}

// wantServiceUntilTheCeiling demands that each JVM issues on, and fails only past its ceiling, with the reason.
func wantServiceUntilTheCeiling(t *testing.T, holders []*jvm) {
	ctx := bounded(t)
	var watching sync.WaitGroup
	for _, j := range holders {
		watching.Go(func() {
			var failure jvmFailure
			err := errors.Join(storetest.Until(ctx, j.issuesAnother()), storetest.Until(ctx, func() error {
				if _, failure = j.state(); failure.message == "" {
					return errors.New("a JVM issues past its ceiling")
				}
				return nil
			}))
			if err != nil || failure.code != "lease_expired" || failure.pastCeiling < 0 || !strings.Contains(failure.message, "no firn node could serve") {
				t.Errorf("with every node down: %v, %+v", err, failure)
			}
		})
	}
	watching.Wait()
}

// wantUniqueAcrossJVMs ends the JVMs, and checks all that they issued.
func wantUniqueAcrossJVMs(t *testing.T, hosts []*jvmHost) {
	var all []snowflake.ID
	var issuers [][]snowflake.ID
	for _, h := range hosts {
		if h.jvm != nil {
			h.kill()
			h.ended = append(h.ended, h.jvm)
		}
		for _, j := range h.ended {
			ids, _ := j.state()
			if len(ids) > 0 {
				all, issuers = append(all, ids...), append(issuers, ids)
			}
			if !slices.IsSorted(ids) {
				t.Errorf("the IDs of JVM %d do not rise", j.command.Process.Pid)
			}
		}
	}
	slices.Sort(all)
	total := len(all)
	repeats := total - len(slices.Compact(all))
	t.Logf("%d JVMs issued %d IDs, with %d repeats", len(issuers), total, repeats)
	if repeats > 0 {
		t.Error("IDs were issued twice")
	}
	wantOneHolderAtATime(t, issuers)
}

// wantOneHolderAtATime finds the cause of repeated IDs even if no two JVMs met in one millisecond. A lease
// lasts seconds, so no other JVM can rightly use a worker between two IDs that are less than a second apart.
func wantOneHolderAtATime(t *testing.T, issuers [][]snowflake.ID) {
	layout, err := snowflake.ParseLayout(jvmLayout)
	must(t, err)
	type use struct {
		issuer int
		at     time.Time
	}
	byWorker := map[int64][]use{}
	for issuer, ids := range issuers {
		for _, id := range ids {
			parts, err := layout.Decode(id)
			must(t, err)
			byWorker[parts.Worker] = append(byWorker[parts.Worker], use{issuer, parts.Time})
		}
	}
	for worker, uses := range byWorker {
		slices.SortFunc(uses, func(a, b use) int { return a.at.Compare(b.at) })
		lastAt := map[int]time.Time{}
		for i, u := range uses {
			if i > 0 && uses[i-1].issuer != u.issuer && u.at.Sub(lastAt[u.issuer]) < time.Second {
				t.Errorf("two JVMs shared worker %d at %s", worker, u.at)
				break
			}
			lastAt[u.issuer] = u.at
		}
	}
}
