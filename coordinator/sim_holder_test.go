package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/segment"
)

func (p *process) fenceEnvironment(client *simClient) fence.Environment {
	return fence.Environment{
		Address: client.Address(), Store: simTable{client}, Counters: simTable{client}, Clock: p,
		NewID: func() string { return fmt.Sprintf("%x", p.world.random.Uint32()) },
	}
}

// newWatch does what package cluster does.
func (p *process) newWatch(client *simClient) (*fence.Watch, error) {
	env, c := p.fenceEnvironment(client), p.config
	if note := p.lockNote(); note != nil {
		env.Notebook = note
	}
	return fence.New(fence.Settings{
		Name: c.Name, Job: fence.JobLeases, Heartbeat: c.Heartbeat, Grace: c.FailoverGrace, Reach: c.Lease + c.MaxClockAhead,
		OnDrop: func() { p.buffered, p.drops = map[string][]int64{}, p.drops+1 }, Log: c.Log,
	}, env)
}

// reserve fills the buffer of a counter from the running task, as package segment does.
func (p *process) reserve(name string) error {
	var reserved []int64
	drops := p.drops
	err := p.node.watch.UpdateTag(context.Background(), name, func(tag segment.Tag) (int64, error) {
		for reserved = nil; len(reserved) == 0 || !tag.Strict && int64(len(reserved)) < tag.Step; {
			reserved = append(reserved, tag.Next+int64(len(reserved)))
		}
		return tag.Next + int64(len(reserved)), nil
	})
	if err == nil && drops == p.drops {
		p.buffered[name] = reserved
	}
	return err
}

// count hands out the next value of a counter, and shows it to the world.
func (p *process) count(name string) (int64, error) {
	for len(p.buffered[name]) == 0 {
		if err := p.reserve(name); err != nil {
			return 0, err
		}
	}
	value := p.buffered[name][0]
	p.buffered[name] = p.buffered[name][1:]
	p.world.witnessValue(p, name, value)
	p.countedAt = p.world.now
	return value, nil
}

// recoverStore runs `firn store recover --yes --gap N` on a host of its own.
func (w *world) recoverStore(config Config, gap int64) (done *task, err *error) {
	p := &process{host: &host{world: w, store: w.store}, config: config, number: len(w.processes), node: new(Node)}
	p.config.Name = "operator"
	w.processes = append(w.processes, p)
	err = new(error)
	return p.spawn(func() {
		operator := &fence.Operator{Environment: p.fenceEnvironment(&simClient{p, w.store, 0})}
		var report fence.Report
		if report, *err = operator.Hold(context.Background(), config.FailoverGrace); *err == nil {
			*err = operator.Recover(context.Background(), report.Fence, func(segment.Tag, int64) int64 { return gap }, func(fence.Jump) {})
		}
	}), err
}

// simNote is a note's file, which outlives its process and, as far as it was synced, its host's boot.
type simNote struct {
	holder          *process
	content, synced []byte
}

func (p *process) lockNote() *simNote {
	if p.config.DataDir == "" {
		return nil
	}
	i := slices.IndexFunc(p.notes, func(n *simNote) bool { return n.holder == nil || n.holder.dead })
	if i < 0 {
		i, p.notes = len(p.notes), append(p.notes, new(simNote))
	}
	p.notes[i].holder = p
	return p.notes[i]
}

func (n *simNote) Boot() string          { return fmt.Sprint("boot", n.holder.boots) }
func (n *simNote) Read() ([]byte, error) { return n.content, nil }
func (n *simNote) Close()                {}

func (n *simNote) fails() bool {
	p := n.holder
	p.mayCrash("before a note's write")
	return p.diskFull || p.diskStuck || p.world.chance(p.world.odds.disk)
}

func (n *simNote) Append(data []byte, sync bool) error {
	if n.fails() {
		n.content = append(n.content, data[:n.holder.world.random.IntN(len(data))]...)
		return errSimDisk
	}
	if n.content = append(n.content, data...); sync {
		n.synced = n.content
	}
	n.holder.mayCrash("after a note's write")
	return nil
}

func (n *simNote) Replace(data []byte) error {
	if n.fails() {
		return errSimDisk
	}
	n.content, n.synced = data, data
	return nil
}

func (n *simNote) Erase() error {
	if n.holder.diskStuck {
		return errSimDisk
	}
	n.content, n.synced = nil, nil
	return nil
}
