package coordinator

import (
	"container/heap"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// The simulation runs the real Node and Generator on one thread. Each goroutine of a process is a
// coroutine that gives way at every sleep and store call, time is virtual, and every choice comes
// from one seeded source, so a seed replays exactly.

// simStartMs is the true time at which every world begins.
const simStartMs = 1798000000000

type world struct {
	random *rand.Rand
	now    time.Duration
	events eventQueue
	queued int

	layout    snowflake.Layout
	store     *simStore
	processes []*process
	// odds is the chance of each small fault at each of its opportunities.
	odds faultOdds

	grace time.Duration // the hosts' FailoverGrace

	values map[counterValue]*process
	ids    map[snowflake.ID]bool
	// excused counts the duplicates of processes that broke an assumption.
	excused int
	lentIDs int                       // that applications issued
	ticks   map[snowflake.ID]*process // by ID without its sequence
	digest  uint64                    // of all that was issued, and when
	failure error
	trace   func(format string, args ...any) // nil unless a seed is being replayed
}

type faultOdds struct{ store, staleRead, disk, crash, clockStep float64 }

var errDuplicate = errors.New("duplicate")

func newWorld(seed uint64, layout snowflake.Layout) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Second, layout: layout,
		grace: 15 * time.Second, values: map[counterValue]*process{}, ids: map[snowflake.ID]bool{}, ticks: map[snowflake.ID]*process{},
	}
	w.store = newSimStore("sim")
	return w
}

func (w *world) trueMs() int64 { return simStartMs + w.now.Milliseconds() }

func (w *world) chance(odds float64) bool { return odds > 0 && w.random.Float64() < odds }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func pick[T any](w *world, options ...T) T { return options[w.random.IntN(len(options))] }

// multiple returns d times one of the factors.
func (w *world) multiple(d time.Duration, factors ...int) time.Duration {
	return time.Duration(pick(w, factors...)) * d
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		w.trace("%9.3fs %s", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(err error) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %s: %w", w.now, err)
	}
}

// witness checks an ID that a process has handed out: no other may have used its worker and tick.
func (w *world) witness(p *process, id snowflake.ID) {
	parts, err := w.layout.Decode(id)
	if err != nil {
		w.fail(err)
	}
	tick := id - snowflake.ID(parts.Sequence)
	borrows := len(p.lenders) > 0 // and so may be given the same window twice
	if first := w.ticks[tick]; first != nil && (first != p || borrows) && (first.mayRepeatIDs() || p.mayRepeatIDs()) {
		w.excused++
		return
	} else if w.ids[id] || first != nil && first != p {
		w.fail(fmt.Errorf("%w: %s used worker %d at %+d ms, and so had %s",
			errDuplicate, p, parts.Worker, parts.Time.UnixMilli()-simStartMs, first))
	}
	w.ids[id], w.ticks[tick] = true, p
	w.digest = w.digest*1099511628211 ^ uint64(id) ^ uint64(w.now)
}

type counterValue struct {
	tag   string
	value int64
}

// witnessValue checks a counter's value that a process has handed out.
func (w *world) witnessValue(p *process, tag string, value int64) {
	if first := w.values[counterValue{tag, value}]; first != nil && (first.excusedValues || p.excusedValues) {
		w.excused++
		return
	} else if first != nil {
		w.fail(fmt.Errorf("%w: %s gave value %d of %s, and so had %s", errDuplicate, p, value, tag, first))
	}
	w.values[counterValue{tag, value}] = p
	w.digest = w.digest*1099511628211 ^ uint64(value) ^ uint64(w.now)
}

func (w *world) after(d time.Duration, action func()) {
	w.queued++
	heap.Push(&w.events, event{w.now + d, w.queued, action})
}

// runUntil runs events until the condition holds, and reports whether it did within the limit.
func (w *world) runUntil(limit time.Duration, holds func() bool) bool {
	end := w.now + limit
	for w.failure == nil && !holds() {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return false
		}
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.action()
	}
	return w.failure == nil
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// end unwinds every coroutine.
func (w *world) end() {
	for _, p := range w.processes {
		p.kill()
	}
}

type event struct {
	at     time.Duration
	order  int
	action func()
}

type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(event)) }

func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// task is one goroutine of a process.
type task struct {
	process *process
	next    func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
	nap     int // counts its sleeps, so that an alarm for an earlier one does nothing
	done    bool
}

// death is the panic that unwinds a task whose process is killed.
type death struct{}

func (p *process) spawn(body func()) *task {
	t := &task{process: p}
	t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			t.done = true
			if cause := recover(); cause != nil && cause != (death{}) {
				panic(cause)
			}
		}()
		t.yield = yield
		body()
	})
	p.tasks = append(p.tasks, t)
	t.wakeIn(0)
	return t
}

// wakeIn ends the task's present sleep, unless something else ends it first.
func (t *task) wakeIn(d time.Duration) {
	p, nap := t.process, t.nap
	p.world.after(d, func() {
		switch {
		case t.nap != nap || t.done || p.dead:
		case p.pausedUntil > p.world.now:
			t.wakeIn(p.pausedUntil - p.world.now)
		default:
			t.nap++
			p.running = t
			t.next()
			p.running = nil
			p.afterStep()
		}
	})
}

func (t *task) sleep(d time.Duration) {
	t.wakeIn(d)
	if !t.yield(struct{}{}) {
		panic(death{})
	}
}
