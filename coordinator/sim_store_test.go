package coordinator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// simStore is a linearizable store that remembers its past states, to serve stale reads from.
type simStore struct {
	address  string
	states   []Snapshot
	offsetMs int64 // of its clock from the true time
	down     bool
	// plain makes it a store of someone else's making, which can keep no fence.
	plain bool

	simTables
	incarnation string
	highest     int64 // that any counter has ever been at
	servers     int
	restoredAt  int // the first of the states that a read may still see
	audit       audit
}

func newSimStore(address string) *simStore {
	return &simStore{address: address, states: []Snapshot{{}}, simTables: newSimTables(), incarnation: "server=0"}
}

func (s *simStore) current() Snapshot { return s.states[len(s.states)-1] }

// change makes a new state, unless the edit fails.
func (s *simStore) change(edit func(*Snapshot) error) error {
	next := s.current()
	next.Entries = slices.Clone(next.Entries)
	err := edit(&next)
	if err == nil {
		s.states = append(s.states, next)
	}
	return err
}

// editRecord does what an operator does in zkCli.
func (s *simStore) editRecord(worker int64, edit func(*record)) {
	_ = s.change(func(state *Snapshot) error {
		for i, entry := range state.Entries {
			if r, author := parseRecord(entry.Data); entry.Worker == worker && author == byFirn {
				edit(&r)
				state.Entries[i].Data, state.Entries[i].Version = r.encode(), entry.Version+1
			}
		}
		return nil
	})
}

// fate is what the network does to one call.
type fate struct {
	lost, replyLost bool
	lateBy          time.Duration // the caller times out, and the call lands this long after it was made
}

var errSimNetwork = errors.New("the simulated network lost the call or its reply")

// simClient is one process's connection to a store.
type simClient struct {
	process *process
	store   *simStore
	// oldest is the earliest state that it may still read: it always sees its own writes.
	oldest int
}

func (c *simClient) randomFate() fate {
	w := c.process.world
	switch {
	case c.process.cutOff || c.store.down:
		return fate{lost: true}
	case !w.chance(w.odds.store):
		return fate{}
	}
	return pick(w, fate{lost: true}, fate{replyLost: true}, fate{lateBy: 1 + w.upTo(2*c.process.config.Lease)})
}

// call sends an operation to the store and blocks the running task until the reply or a failure.
func (c *simClient) call(ctx context.Context, f fate, writes bool, operation func() error) error {
	p, w := c.process, c.process.world
	p.mayCrash("before a store call")
	if err := ctx.Err(); err != nil {
		return err
	}
	caller, nap, latency := p.running, p.running.nap, w.upTo(w.multiple(time.Millisecond, 2, 2, 2, 40))
	result, seen := errSimNetwork, c.oldest
	if !f.lost {
		w.after(latency+f.lateBy, func() {
			var err error
			if writes {
				err = c.store.checkGuard(ctx)
			}
			if err == nil {
				err = operation()
			}
			if f == (fate{}) && caller.nap == nap {
				result, seen = err, len(c.store.states)-1
				caller.wakeIn(latency)
			}
		})
	}
	patience := storeTimeout
	if f != (fate{}) {
		patience = pick(w, latency, 100*time.Millisecond, min(storeTimeout, p.config.Lease))
	}
	caller.sleep(patience)
	p.mayCrash("after a store call")
	if writes && result == nil {
		c.oldest = max(c.oldest, seen) // the reply to an earlier write may come later
	}
	return result
}

func (c *simClient) Address() string { return c.store.address }

func (c *simClient) Now(ctx context.Context) (storeMs int64, err error) {
	err = c.call(ctx, c.randomFate(), true, func() error {
		storeMs = c.process.world.trueMs() + c.store.offsetMs
		return nil
	})
	return storeMs, err
}

func (c *simClient) Init(ctx context.Context, identity func(int64) []byte) error {
	return c.call(ctx, c.randomFate(), true, func() error {
		return c.store.change(func(state *Snapshot) error {
			if state.Parent == 0 {
				state.Parent = int64(len(c.store.states))
			}
			if state.Identity == nil {
				state.Identity = identity(state.Parent)
			}
			return nil
		})
	})
}

func (c *simClient) List(ctx context.Context, _ string) (snapshot Snapshot, err error) {
	err = c.call(ctx, c.randomFate(), false, func() error {
		w, i := c.process.world, len(c.store.states)-1
		if w.chance(w.odds.staleRead) {
			i = max(c.oldest, c.store.restoredAt, i-w.random.IntN(30))
		}
		snapshot = c.store.states[i]
		return nil
	})
	return snapshot, err
}

func (c *simClient) Read(ctx context.Context, keys []string) (Snapshot, error) {
	snapshot, err := c.List(ctx, "")
	snapshot.Entries = slices.DeleteFunc(slices.Clone(snapshot.Entries), func(e Entry) bool { return !slices.Contains(keys, e.Key) })
	return snapshot, err
}

func (c *simClient) Create(ctx context.Context, _ string, data []byte, limit int64) (Entry, error) {
	if p := c.process; p.beforeCreate != nil {
		p.beforeCreate(p)
	}
	return c.add(ctx, data, func(state *Snapshot) (int64, error) {
		for hasWorker(state, state.NextWorker) {
			state.NextWorker++
		}
		if state.NextWorker >= limit {
			return 0, ErrPoolFull
		}
		state.NextWorker++
		return state.NextWorker - 1, nil
	})
}

func (c *simClient) CreateAt(ctx context.Context, worker int64, data []byte) (Entry, error) {
	return c.add(ctx, data, func(state *Snapshot) (int64, error) {
		if hasWorker(state, worker) {
			return 0, ErrConflict
		}
		return worker, nil
	})
}

func hasWorker(state *Snapshot, worker int64) bool {
	return slices.ContainsFunc(state.Entries, func(e Entry) bool { return e.Worker == worker })
}

func (c *simClient) add(ctx context.Context, data []byte, number func(*Snapshot) (int64, error)) (entry Entry, err error) {
	err = c.call(ctx, c.randomFate(), true, func() error {
		return c.store.change(func(state *Snapshot) error {
			if state.Parent == 0 {
				return errors.New("the parent is missing")
			}
			worker, err := number(state)
			entry = Entry{Key: fmt.Sprint("w", worker), Worker: worker, Data: data}
			state.Entries = append(state.Entries, entry)
			return err
		})
	})
	return entry, err
}

// Swap takes version -1 to match any, as ZooKeeper does.
func (c *simClient) Swap(ctx context.Context, entries []Entry) (storeMs int64, err error) {
	w, f := c.process.world, c.randomFate()
	if c.process.intercept != nil && !f.lost {
		f = c.process.intercept(entries)
	}
	err = c.call(ctx, f, true, func() error {
		storeMs = w.trueMs() + c.store.offsetMs
		before := c.store.current()
		err := c.store.change(func(state *Snapshot) error {
			for _, entry := range entries {
				i := slices.IndexFunc(state.Entries, func(e Entry) bool { return e.Key == entry.Key })
				if i < 0 || entry.Version != state.Entries[i].Version && entry.Version != -1 {
					return ErrConflict
				}
				state.Entries[i].Data = entry.Data
				state.Entries[i].Version++
			}
			return nil
		})
		for _, entry := range entries {
			if err == nil {
				c.store.audit.wrote(ctx, c.process, grantOf(entry, before))
			}
			if w.trace != nil {
				w.logf("%s: swap %d v%d %s %+v: %v", c.process, entry.Worker, entry.Version, entry.Data, f, err)
			}
		}
		return err
	})
	return storeMs, err
}

// grantOf tells a take from a renewal by the token.
func grantOf(written Entry, before Snapshot) grant {
	tokenOf := func(e Entry) []byte {
		_, rest, _ := bytes.Cut(e.Data, []byte(`"token":"`))
		token, _, _ := bytes.Cut(rest, []byte(`"`))
		return token
	}
	if slices.ContainsFunc(before.Entries, func(e Entry) bool { return e.Key == written.Key && bytes.Equal(tokenOf(e), tokenOf(written)) }) {
		return grantRenewal
	}
	return grantWorker
}
