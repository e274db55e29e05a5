package coordinator

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/snowflake"
)

var (
	simSeed        = flag.Uint64("sim.seed", 0, "replay this seed of the simulation, with a trace")
	simTrace       = flag.Bool("sim.trace", false, "trace the scripted stories")
	simOnlyRepeats = flag.Bool("sim.only-repeats", false, "go on past seeds that fail without a duplicate, as a mutant's may")
	simFirst       = flag.Uint64("sim.first", 1, "the first seed of the simulation")
	simSeeds       = flag.Uint64("sim.seeds", defaultSeeds(), "how many seeds to simulate")
	simFor         = flag.Duration("sim.for", 0, "simulate seeds for this long, instead of -sim.seeds")
)

// defaultSeeds is lower under the race detector, which is slow and has little to find on one thread.
func defaultSeeds() uint64 {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 30
	}
	return 1000
}

func TestSimulation(t *testing.T) {
	if *simSeed != 0 {
		if w := simulate(*simSeed, t.Logf); w.failure != nil {
			t.Fatal(w.failure)
		}
		return
	}
	began := time.Now()
	var started, finished, ids, lent, values, processes, losses, excused atomic.Uint64
	var cores sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		cores.Go(func() {
			for !t.Failed() {
				i := started.Add(1) - 1
				if *simFor == 0 && i >= *simSeeds || *simFor != 0 && time.Since(began) > *simFor {
					return
				}
				w := simulate(*simFirst+i, nil)
				if w.failure != nil && (!*simOnlyRepeats || errors.Is(w.failure, errDuplicate)) {
					t.Errorf("seed %d: %v\nreplay: go test ./coordinator -run TestSimulation$ -sim.seed %[1]d", *simFirst+i, w.failure)
				}
				finished.Add(1)
				ids.Add(uint64(len(w.ids)))
				lent.Add(uint64(w.lentIDs))
				values.Add(uint64(len(w.values)))
				losses.Add(uint64(w.losses))
				excused.Add(uint64(min(w.excused, 1)))
				processes.Add(uint64(len(w.processes)))
			}
		})
	}
	cores.Wait()
	t.Logf("%d seeds, %d processes, %d IDs (%d by applications), %d counter values and %d losses of writes in %s; %d seeds repeated something after breaking an assumption",
		finished.Load(), processes.Load(), ids.Load(), lent.Load(), values.Load(), losses.Load(), time.Since(began).Round(time.Second), excused.Load())
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(8) {
		if a, b := simulate(seed, nil), simulate(seed, func(string, ...any) {}); a.digest != b.digest || a.digest == 0 {
			t.Errorf("seed %d gave %x, then %x", seed, a.digest, b.digest)
		}
	}
}

// safeGap is more than any counter can have moved since any backup.
func (t *trial) safeGap() int64 { return t.store.highest + 1000 }

// trial is one random cluster with random faults.
type trial struct {
	*world
	hosts []*host
	beat  time.Duration // what leases, faults and requests are measured in
	// lossy lets the store lose writes. Its clock and its records are then left alone, and no note is copied.
	lossy, healed bool
	losses        int
}

// simulate runs a cluster under faults, heals them, and demands that every host serves again.
func simulate(seed uint64, trace func(string, ...any)) *trial {
	t := &trial{world: newWorld(seed, snowflake.Layout{})}
	t.trace = trace
	defer t.end()
	apps := max(int(seed%6)-3, 0) * 3 / 2 // none in most seeds, else one or three
	t.buildCluster(min(apps, 1))
	t.odds = faultOdds{
		store: pick(t.world, 0, 0.03, 0.15), staleRead: pick(t.world, 0, 0.3), disk: pick(t.world, 0, 0, 0.05),
		crash: pick(t.world, 0, 0.003, 0.015), clockStep: pick(t.world, 0, 0, 0.002),
	}
	pace := 2 * t.beat
	if t.lossy { // a fence takes many calls, and the grace, to lift
		t.odds.crash, t.odds.store, pace = t.odds.crash/5, t.odds.store/3, t.multiple(t.beat, 3, 8)
	}
	for _, h := range t.hosts {
		t.supervise(h)
	}
	for range apps {
		t.runApp()
	}
	operator := &task{done: true}
	for range 60 {
		t.run(t.upTo(pace))
		if t.store.audit.fence.Phase == fence.InDoubt && operator.done && t.chance(0.5) {
			operator, _ = t.recoverStore(t.hosts[0].config, t.safeGap())
		}
		if !t.store.plain && t.chance(0.06) {
			t.strikeStore()
		} else {
			t.strike(pick(t.world, t.hosts...))
		}
	}

	t.heal()
	healedAt := t.now
	stuck := func(h *host) bool {
		return !slices.ContainsFunc(t.live(h), func(p *process) bool { return p.servedAt > healedAt })
	}
	if !t.runUntil(200*t.beat+time.Minute, func() bool { return !slices.ContainsFunc(t.hosts, stuck) }) {
		for _, p := range t.live(t.hosts[max(slices.IndexFunc(t.hosts, stuck), 0)]) {
			t.fail(fmt.Errorf("%s does not serve after the faults have healed: %w", p, p.node.Ready()))
		}
		t.fail(errors.New("a host has not come back after the faults have healed"))
	}
	if !t.store.plain {
		t.awaitCounters()
	}
	return t
}

// awaitCounters demands that every host counts again, with an operator's help only if a fence asks for it.
func (t *trial) awaitCounters() {
	healedAt := t.now
	stuck := func(h *host) bool {
		return !slices.ContainsFunc(t.live(h), func(p *process) bool { return p.countedAt > healedAt })
	}
	for range 3 {
		t.runUntil(4*t.grace+200*t.beat, func() bool {
			return !slices.ContainsFunc(t.hosts, stuck) || t.store.audit.fence.Phase == fence.InDoubt
		})
		if t.store.audit.fence.Phase != fence.InDoubt {
			break
		}
		operator, _ := t.recoverStore(t.hosts[0].config, t.safeGap())
		t.runUntil(4*t.grace, func() bool { return operator.done })
	}
	if i := slices.IndexFunc(t.hosts, stuck); i >= 0 {
		t.fail(fmt.Errorf("%s gives no counter values after the faults have healed: %+v", t.hosts[i].config.Name, t.store.audit.fence))
	}
}

func (t *trial) buildCluster(leftFree int) {
	unit := t.multiple(time.Millisecond, 1, 25, 100, 100, 1000)
	t.beat = max(unit, 50*time.Millisecond)
	t.layout = simLayout(pick(t.world, 2, 2, 3), unit)
	t.store.plain, t.grace = t.chance(0.1), max(time.Second, t.multiple(t.beat, 8, 20))
	t.lossy = !t.store.plain && t.chance(0.6)
	fixed, room := t.chance(0.1), int(t.layout.Workers())-leftFree
	for i := 0; room > 0 && i < 4 && (i < 2 || t.chance(0.7)); i++ {
		h := t.newHost(fmt.Sprint("host", pick(t.world, i, i, i, 0))) // names may clash
		c := &h.config
		c.Workers, c.Spares = min(pick(t.world, 1, 1, 1, 2), room), pick(t.world, 0, 1, 1)
		c.Spares = min(c.Spares, room-c.Workers)
		c.OnRollback = pick(t.world, PolicySpare, PolicySpare, PolicyContinue, PolicyReject)
		if fixed {
			c.WorkerID, c.Workers, c.Spares, c.OnRollback = new(int64(i)), 1, 0, pick(t.world, PolicyContinue, PolicyReject)
		}
		c.DataDir = pick(t.world, "", "disk", "disk", "disk")
		c.RollbackWait = pick(t.world, 0, 5*time.Millisecond, t.beat)
		c.MaxClockAhead, c.FailoverGrace = max(time.Second, 10*t.beat), t.grace
		room -= c.Workers + c.Spares
		t.hosts = append(t.hosts, h)
	}
}

// simLayout has short sequences, so that a few requests fill a tick.
func simLayout(workerBits int, unit time.Duration) snowflake.Layout {
	layout, err := snowflake.ParseLayout(fmt.Sprintf("time:41,worker:%d,seq:2", workerBits))
	if err == nil {
		layout, err = layout.WithUnit(unit)
	}
	if err != nil {
		panic(err)
	}
	return layout
}

func (t *trial) live(h *host) []*process {
	var live []*process
	for _, p := range t.processes {
		if p.host == h && !p.dead {
			live = append(live, p)
		}
	}
	return live
}

// supervise restarts a host's node whenever it is down.
func (t *trial) supervise(h *host) {
	if len(t.live(h)) == 0 {
		t.launch(h)
	}
	t.after(t.upTo(2*t.beat), func() { t.supervise(h) })
}

// launch starts a process, with a lease of its own choice, and callers of IDs and counters.
func (t *trial) launch(h *host) *process {
	if !t.lossy || h.config.Lease == DefaultConfig().Lease {
		h.config.Lease = t.multiple(t.beat, 6, 9, 20)
	}
	h.config.Heartbeat = h.config.Lease / 3
	if err := h.config.Validate(); err != nil {
		t.fail(err)
	}
	p := h.start()
	for _, most := range []int{1, pick(t.world, 4, 12, 40)} {
		p.spawn(func() {
			p.Sleep(t.upTo(pick(t.world, 0, 0, 5*t.beat)))
			for last := snowflake.ID(0); ; p.Sleep(1 + t.upTo(time.Duration(min(most, 6)+1)*t.beat)) {
				ids, err := p.request(1 + t.random.IntN(most))
				if err != nil {
					continue
				}
				if switched := p.config.OnRollback == PolicySpare && p.node.rollbacks.count > 0; ids[0] <= last && !switched {
					t.fail(fmt.Errorf("%s gave %d after %d", p, ids[0], last))
				}
				last = ids[len(ids)-1]
			}
		})
	}
	if !t.store.plain {
		p.spawn(func() {
			for ; ; p.Sleep(1 + t.upTo(3*t.beat)) {
				_, _ = p.count(pick(t.world, "plain", "plain", "strict"))
			}
		})
	}
	return p
}

// strike brings one large fault on a host. The small ones come by faultOdds.
func (t *trial) strike(h *host) {
	live := t.live(h)
	if len(live) == 0 {
		return
	}
	p, span := pick(t.world, live...), t.upTo(t.multiple(t.beat, 2, 10, 30))
	during := func(name string, condition *bool) {
		t.logf("%s: %s for %s", p, name, span)
		*condition = true
		t.after(span, func() { *condition = false })
	}
	pick(t.world,
		p.kill, p.terminate, p.terminate, h.reboot,
		func() { p.kill(); t.launch(h) },
		func() { p.kill(); t.after(t.upTo(t.beat), t.launch(h).terminate) },
		func() { t.logf("%s: pauses for %s", p, span); p.pausedUntil = t.now + span },
		func() { h.stepClock(-span) },
		func() { h.stepClock(-span) },
		func() { h.stepClock(span) },
		func() { h.stepClock(pick(t.world, -time.Hour, 10000*time.Hour)) },
		func() { h.stepClock(-duration(h.offsetMs)) },
		func() {
			if !t.lossy {
				t.store.offsetMs = pick(t.world, -span, 0, span).Milliseconds()
			}
		},
		func() { during("cut off", &h.cutOff) },
		func() { during("store down", &t.store.down) },
		func() { during("disk full", &h.diskFull) },
		func() { during("disk stuck", &h.diskStuck) },
		func() { t.after(span, t.launch(h).kill) }, // a twin: same name, same folder
		func() { t.startFromCopy(p, span) },
		func() {
			t.store.editRecord(t.random.Int64N(t.layout.Workers()), func(r *record) {
				if !t.lossy {
					r.TimestampMs = max(r.TimestampMs, t.trueMs()+span.Milliseconds())
				}
			})
		},
		func() { t.restartWithAnotherEpoch(p, span) },
	)()
}

// startFromCopy runs a clone of a host's disk beside it for a while.
func (t *trial) startFromCopy(p *process, span time.Duration) {
	clone := *p.host
	if clone.journals = nil; p.journal != nil {
		clone.journals = []*simJournal{clone.newJournal(p.journal.content)}
	}
	if clone.notes = nil; !t.lossy && len(p.notes) > 0 {
		clone.notes = []*simNote{{content: slices.Clone(p.notes[0].content)}}
	}
	t.after(span, t.launch(&clone).kill)
}

func (t *trial) restartWithAnotherEpoch(p *process, span time.Duration) {
	if t.store.current().Identity == nil {
		return // it would found the cluster
	}
	h := p.host
	p.kill()
	h.config.Layout, _ = t.layout.WithEpoch(t.layout.Epoch().Add(t.layout.Unit() * time.Duration(1+t.random.IntN(20))))
	t.after(span, t.launch(h).kill)
	h.config.Layout = t.layout
}

func (t *trial) heal() {
	t.logf("all faults heal")
	t.odds, t.store.down, t.store.offsetMs, t.healed = faultOdds{}, false, 0, true
	for _, h := range t.hosts {
		h.offsetMs, h.cutOff, h.diskFull, h.diskStuck = 0, false, false, false
		for i, p := range t.live(h) {
			if i > 0 {
				p.kill() // the pool has no room for twins
			}
		}
	}
}
