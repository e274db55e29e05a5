package coordinator

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/snowflake"
)

// story scripts a simulated world that has no random faults. It fails on any duplicate.
type story struct {
	*testing.T
	*world
}

func newStory(t *testing.T, workerBits int, unit time.Duration) story {
	s := story{t, newWorld(1, simLayout(workerBits, unit))}
	s.store.audit.strict = true
	if *simTrace {
		s.trace = t.Logf
	}
	t.Cleanup(func() {
		if s.end(); s.failure != nil {
			t.Error(s.failure)
		}
	})
	return s
}

// host returns a host with a journal and, unless adjusted, the default config.
func (s story) host(name string, adjust ...func(*Config)) *host {
	h := s.newHost(name)
	h.config.DataDir = "disk"
	for _, f := range adjust {
		f(&h.config)
	}
	return h
}

func noSpares(c *Config) { c.Spares = 0 }

func policy(p Policy) func(*Config) { return func(c *Config) { c.OnRollback = p } }

func lease(d time.Duration) func(*Config) {
	return func(c *Config) { c.Lease, c.Heartbeat = d, d/3 }
}

func (s story) await(what string, holds func() bool) {
	s.Helper()
	if !s.runUntil(time.Minute, holds) {
		s.Fatalf("waited in vain for %s", what)
	}
}

// start runs a process until it has tried the store once, and has been admitted if that answers.
func (s story) start(h *host) *process {
	s.Helper()
	p := h.start()
	s.await("the first heartbeat", func() bool {
		refusal := p.node.refusal()
		return p.node.contact.finished > 0 && (refusal == nil || refusal.Code != CodeStarting)
	})
	return p
}

func (s story) stop(p *process) {
	s.Helper()
	p.terminate()
	s.await("a clean stop", func() bool { return p.dead })
}

func (s story) try(p *process, count int) (ids []snowflake.ID, err error) {
	s.Helper()
	caller := p.spawn(func() { ids, err = p.request(count) })
	s.await("an answer", func() bool { return caller.done })
	return ids, err
}

// issue demands one ID, and returns it with its worker.
func (s story) issue(p *process) (snowflake.ID, int64) {
	s.Helper()
	ids, err := s.try(p, 1)
	if err != nil {
		s.Fatalf("%s: %v", p, err)
	}
	parts, _ := s.layout.Decode(ids[0])
	return ids[0], parts.Worker
}

// keepAsking asks all the processes for IDs in every tick for a while, whatever they answer.
func (s story) keepAsking(d time.Duration, processes ...*process) {
	end := s.now + d
	for _, p := range processes {
		p.spawn(func() {
			for s.now < end {
				_, _ = p.request(1)
				p.Sleep(s.layout.Unit() / 2)
			}
		})
	}
	s.run(d)
}

func (s story) wantRefusal(p *process, code Code) (retryAfter time.Duration) {
	s.Helper()
	_, err := s.try(p, 1)
	refusal, ok := errors.AsType[*UnavailableError](err)
	if !ok || refusal.Code != code {
		s.Fatalf("%s: got %v, want %s", p, err, code)
	}
	return refusal.RetryAfter
}

func (s story) wantWorkers(p *process, workers, spares []int64) {
	s.Helper()
	if status := p.node.Status(); !slices.Equal(status.Workers, workers) || !slices.Equal(status.Spares, spares) {
		s.Fatalf("%s has %v and spares %v; want %v and %v", p, status.Workers, status.Spares, workers, spares)
	}
}

func (s story) wantRollbacks(p *process, count int64, outcome string) {
	s.Helper()
	if status := p.node.Status(); status.Rollbacks != count || count > 0 && status.LastRollback.Outcome != outcome {
		s.Fatalf("%s counts %d rollbacks, the last %+v; want %d, %q", p, status.Rollbacks, status.LastRollback, count, outcome)
	}
}

func (s story) record(worker int) record {
	r, _ := parseRecord(s.store.current().Entries[worker].Data)
	return r
}

// tryCount asks for so many values of a counter, and returns the last that it got.
func (s story) tryCount(p *process, tag string, count int) (last int64, err error) {
	s.Helper()
	caller := p.spawn(func() {
		for i := 0; i < count && err == nil; i++ {
			last, err = p.count(tag)
		}
	})
	s.await("an answer", func() bool { return caller.done })
	return last, err
}

func (s story) count(p *process, tag string, count int) int64 {
	s.Helper()
	last, err := s.tryCount(p, tag, count)
	if err != nil {
		s.Fatalf("%s: %v", p, err)
	}
	return last
}

// keepUsing is keepAsking, with counters too.
func (s story) keepUsing(d time.Duration, processes ...*process) {
	end := s.now + d
	for _, p := range processes {
		p.spawn(func() {
			for ; s.now < end; p.Sleep(100 * time.Millisecond) {
				_, _ = p.count("plain")
				_, _ = p.count("strict")
			}
		})
	}
	s.keepAsking(d, processes...)
}

func (s story) fence() fence.State {
	var state fence.State
	_ = json.Unmarshal(s.store.items["fence"].Value, &state)
	return state
}

func (s story) wantPhase(phase fence.Phase) {
	s.Helper()
	if state := s.fence(); state.Phase != phase {
		s.Fatalf("want %s, but the fence is %+v", phase, state)
	}
}

// awaitLift returns how long it took until a fence had come and gone.
func (s story) awaitLift() time.Duration {
	s.Helper()
	began := s.now
	s.await("a fence", func() bool { return s.fence().Phase != fence.Open })
	s.awaitOpen()
	return s.now - began
}

// awaitOpen also leaves the holders a moment to hear of it.
func (s story) awaitOpen() {
	s.Helper()
	s.await("the fence to lift", func() bool { return s.fence().Phase == fence.Open })
	s.run(150 * time.Millisecond)
}

// afterCheckIn returns just after a process has checked in, so that it does not again for a while.
func (s story) afterCheckIn(p *process) {
	s.Helper()
	before := p.lastCheckIn
	s.await("a check-in", func() bool { return p.lastCheckIn != before && p.idle })
}

func (s story) recover(config Config, gap int64) {
	s.Helper()
	operator, err := s.recoverStore(config, gap)
	if s.await("the recovery", func() bool { return operator.done }); *err != nil {
		s.Fatal(*err)
	}
	s.awaitOpen()
}

// powerCut reboots a host, which loses every write that was not synced.
func (s story) powerCut(h *host) {
	for _, n := range h.notes {
		n.content = n.synced
	}
	h.reboot()
}
