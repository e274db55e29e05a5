package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/pkg/snowflake"
)

// host is a machine: a wall clock, a link to the store, and journal files.
type host struct {
	world    *world
	config   Config
	store    *simStore
	offsetMs int64 // of the wall clock from the true time
	cutOff   bool
	// intercept, if set, chooses the fate of a swap.
	intercept func(entries []Entry) fate
	// muted loses the calls to the key-value table, and slowReserve holds up the reply to a reservation.
	muted       bool
	slowReserve time.Duration
	// beforeTag, if set, can hold up or fail a call for a counter.
	beforeTag    func(p *process, name string) error
	beforeCreate func(p *process)
	journals     []*simJournal
	notes        []*simNote
	boots        int
	diskFull     bool
	diskStuck    bool // even erasing fails
}

func (w *world) newHost(name string) *host {
	config := DefaultConfig()
	config.Name, config.Layout = name, w.layout
	return &host{world: w, config: config, store: w.store}
}

func (h *host) stepClock(d time.Duration) {
	h.world.logf("%s: clock steps by %s", h.config.Name, d)
	h.offsetMs += d.Milliseconds()
}

// process is one run of a node. It is also that node's Clock.
type process struct {
	*host
	config                         Config
	number                         int
	node                           *Node
	journal                        *simJournal
	tasks                          []*task
	running                        *task
	keeper                         *task
	idle                           bool // the keeper is between heartbeats
	cancel                         context.CancelFunc
	stopping                       bool
	dead                           bool
	pausedUntil                    time.Duration
	startedAt, servedAt, countedAt time.Duration

	buffered map[string][]int64 // counter values, by tag
	drops    int

	// These are the audit's.
	holder                    string // its key in the store
	lastCheckIn               int    // the number of the last that was acknowledged, among all writes
	ownVersion                int64  // of its key, then
	lostAckedCheckIn          bool
	excusedIDs, excusedValues bool
	lenders                   []*process // that an application has asked
}

// mayRepeatIDs reports whether the process, or a node that lent to it, has broken an assumption.
func (p *process) mayRepeatIDs() bool {
	return p.excusedIDs || slices.ContainsFunc(p.lenders, (*process).mayRepeatIDs)
}

// resumes reports whether the process goes on with a take of another's, from the journal.
func (p *process) resumes(other *process) bool {
	return slices.ContainsFunc(p.node.held, func(mine *holding) bool {
		return slices.ContainsFunc(other.node.held, func(theirs *holding) bool { return theirs.token == mine.token })
	})
}

func (p *process) String() string { return fmt.Sprintf("%s#%d", p.config.Name, p.number) }

// start does what Start does, with a task for the goroutine.
func (h *host) start() *process {
	w := h.world
	p := &process{host: h, config: h.config, number: len(w.processes), startedAt: w.now, buffered: map[string][]int64{}}
	w.processes = append(w.processes, p)
	w.logf("%s: starts", p)
	client := &simClient{p, h.store, 0}
	env := environment{
		store: client, storeMeter: new(storeMeter), clock: p,
		newToken: func() string { return fmt.Sprintf("%x", w.random.Uint64()) },
	}
	if p.journal = h.lockJournal(p); p.journal != nil {
		env.journal = p.journal
	}
	if w.trace != nil {
		p.config.Log = zerolog.New(p)
	}
	var err error
	if !h.store.plain {
		env.watch, err = p.newWatch(client)
	}
	if err == nil {
		p.node, err = newNode(p.config, env)
	}
	if err != nil {
		w.fail(err)
		return p
	}
	p.excusedIDs = slices.ContainsFunc(w.processes, func(q *process) bool { return q.excusedIDs && p.resumes(q) })

	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.keeper = p.spawn(func() {
		for ctx.Err() == nil {
			pause, goOn := p.node.heartbeat(ctx)
			p.idle = goOn
			if !goOn && ctx.Err() == nil {
				pause = 1000 * time.Hour // it stays up, halted, until it is stopped
			}
			p.keeper.sleep(pause)
			p.idle = false
		}
		w.logf("%s: has stopped: %v", p, p.node.shutDown(context.Background()))
		p.die()
	})
	return p
}

// restart runs a successor on the process's host.
func (p *process) restart() *process { return p.start() }

// Write takes the node's log.
func (p *process) Write(line []byte) (int, error) {
	p.world.logf("%s: %s", p, strings.TrimSpace(string(line)))
	return len(line), nil
}

func (p *process) afterStep() {
	if p.dead {
		p.kill()
	} else if p.idle && len(p.node.wakeup) > 0 {
		<-p.node.wakeup
		p.keeper.wakeIn(0)
	}
}

// terminate is SIGTERM.
func (p *process) terminate() {
	if !p.stopping && !p.dead {
		p.world.logf("%s: is told to stop", p)
		p.stopping = true
		p.cancel()
		p.keeper.wakeIn(0)
	}
}

// kill is SIGKILL, from outside the process.
func (p *process) kill() {
	if !p.dead {
		p.world.logf("%s: is killed", p)
	}
	p.dead = true
	for _, t := range p.tasks {
		t.stop()
	}
}

// die ends the process from one of its own tasks.
func (p *process) die() {
	p.dead = true
	panic(death{})
}

// mayCrash is called at every point where the node touches the world.
func (p *process) mayCrash(where string) {
	if p.running != nil && p.keeper != nil && p.world.chance(p.world.odds.crash) {
		p.world.logf("%s: crashes %s", p, where)
		p.die()
	}
}

func (p *process) UnixMilli() int64 {
	w := p.world
	if w.chance(w.odds.clockStep) {
		p.stepClock(w.upTo(8*p.config.Layout.Unit()) - 5*p.config.Layout.Unit())
	}
	return w.trueMs() + p.offsetMs
}

func (p *process) Elapsed() time.Duration { return p.world.now }

func (p *process) Sleep(d time.Duration) { p.running.sleep(d) }

// request asks the node for IDs from the running task, and shows the world what it got.
func (p *process) request(count int) ([]snowflake.ID, error) {
	w, ids, began := p.world, make([]snowflake.ID, count), p.world.now
	var err error
	if count == 1 {
		ids[0], err = p.node.Next()
	} else {
		err = p.node.Fill(ids)
	}
	if waited := w.now - began; waited > snowflake.MaxWait && p.pausedUntil <= began {
		w.fail(fmt.Errorf("%s held a request for %s", p, waited))
	}
	if err != nil {
		return nil, err
	}
	if !slices.IsSorted(ids) {
		w.fail(fmt.Errorf("%s gave a batch that does not rise: %v", p, ids))
	}
	for _, id := range ids {
		w.witness(p, id)
	}
	p.servedAt = w.now
	return ids, nil
}

// simJournal is a journal file, which outlives its process.
type simJournal struct {
	holder   *process
	identity string
	content  []byte
	// flushed is an earlier content, which is what a power cut may leave.
	flushed []byte
}

var errSimDisk = errors.New("no space left on the simulated disk")

func (h *host) lockJournal(p *process) *simJournal {
	if h.config.DataDir == "" {
		return nil
	}
	i := slices.IndexFunc(h.journals, func(j *simJournal) bool { return j.holder == nil || j.holder.dead })
	if i < 0 {
		i, h.journals = len(h.journals), append(h.journals, h.newJournal(nil))
	}
	h.journals[i].holder = p
	return h.journals[i]
}

func (h *host) newJournal(content []byte) *simJournal {
	return &simJournal{identity: fmt.Sprintf("%x", h.world.random.Uint32()), content: content}
}

// reboot kills the host's processes, and loses the writes that were not flushed.
func (h *host) reboot() {
	for _, p := range h.world.processes {
		if p.host == h {
			p.kill()
		}
	}
	for i, j := range h.journals {
		h.journals[i] = h.newJournal(j.flushed)
	}
	h.boots++
	for _, n := range h.notes {
		n.content = slices.Clone(n.content[:len(n.synced)+h.world.random.IntN(len(n.content)-len(n.synced)+1)])
	}
}

func (j *simJournal) stamp() string         { return j.identity }
func (j *simJournal) read() ([]byte, error) { return j.content, nil }

func (j *simJournal) write(data []byte) error {
	p, w := j.holder, j.holder.world
	p.mayCrash("before a journal write")
	torn := p.diskFull || p.diskStuck || w.chance(w.odds.disk)
	if torn {
		data = data[:pick(w, 0, w.random.IntN(len(data)))]
	}
	if j.flushed == nil || w.chance(0.1) {
		j.flushed = j.content
	}
	j.content = slices.Concat(data, j.content[min(len(data), len(j.content)):])
	p.mayCrash("after a journal write")
	if torn {
		return errSimDisk
	}
	return nil
}

func (j *simJournal) erase() error {
	if p := j.holder; p.diskStuck || p.world.chance(10*p.world.odds.disk) {
		return errSimDisk
	}
	j.content = nil
	return nil
}
