package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// backup is the whole of a store at one moment: a dump, or a replica that was cut off.
type backup struct {
	workers Snapshot
	tables  simTables
	writes  int
}

func (s *simStore) backup() backup { return backup{s.current(), s.clone(), len(s.audit.writes)} }

// replaceServer changes the incarnation, as a switchover or a restart does.
func (s *simStore) replaceServer() {
	s.servers++
	s.incarnation = fmt.Sprint("server=", s.servers)
}

// restore puts a backup back under the same incarnation.
func (s *simStore) restore(b backup) {
	s.states, s.simTables = append(s.states, b.workers), b.tables.clone()
	s.restoredAt = len(s.states) - 1
	s.audit.lose(b.writes)
	s.audit.fence = fence.State{}
	_ = json.Unmarshal(s.items["fence"].Value, &s.audit.fence)
}

// failOver promotes a replica that has only what the backup has.
func (s *simStore) failOver(b backup) {
	s.restore(b)
	s.replaceServer()
}

// grant is a kind of write whose loss could repeat a value.
type grant int

const (
	grantNothing grant = iota
	grantRenewal
	grantWorker
	grantValues
)

type write struct {
	by   *process
	kind grant
	at   time.Duration
}

// audit holds the assumptions of docs/reference/guarantees.md against a run with random faults. A process that
// breaks one is excused: its duplicates do not count. Every other duplicate does.
type audit struct {
	strict bool // nobody is excused
	writes []write
	// lost are the writes that the store has forgotten, and that no fence has settled since.
	lost []write
	// lostFrom is the number of the first of them, and lostUntil that of the next write after them.
	lostFrom, lostUntil int
	// unnoticed is set from a loss until the next fence.
	unnoticed bool
	fence     fence.State
	raisedAt  time.Duration
}

func (a *audit) lose(from int) {
	if len(a.lost) == 0 || from < a.lostFrom {
		a.lostFrom = from
	}
	a.lost, a.lostUntil, a.unnoticed = append(a.lost, a.writes[from:]...), len(a.writes), true
}

func (a *audit) lostCheckIn(p *process) bool {
	return len(a.lost) > 0 && p.lastCheckIn > a.lostFrom && p.lastCheckIn <= a.lostUntil
}

// wrote takes a write that has landed. Only one with a permit is a grant; the others are write-backs.
func (a *audit) wrote(ctx context.Context, p *process, kind grant) {
	a.writes = append(a.writes, write{p, kind, p.world.now})
	// Assumed: a restore that changes no incarnation is witnessed before others are granted anything.
	// A process is its own witness only if it had the lost check-in's answer when it sent the write.
	g, _ := base.GuardOf(ctx)
	witness := a.lostCheckIn(p) && g.OwnVersion == p.ownVersion
	if g.OwnKey != "" && a.unnoticed && p.store.incarnation == a.fence.Incarnation && !witness {
		a.excuse(p, kind, "was granted something before any witness came")
	}
}

// wroteItem returns the number of writes so far.
func (a *audit) wroteItem(p *process, s *simStore, item base.Item) int {
	a.writes = append(a.writes, write{p, grantNothing, p.world.now})
	if strings.HasPrefix(item.Key, "holders/") && p.node.watch != nil && !strings.Contains(string(item.Value), `"stopped"`) {
		p.holder = item.Key
	}
	if a.unnoticed && s.incarnation == a.fence.Incarnation {
		for _, lost := range a.lost {
			// Assumed: such a restore loses a check-in. Otherwise the next one lands, and vouches for what is gone.
			if lost.by.holder == item.Key && p.holder == item.Key && !a.lostCheckIn(lost.by) {
				a.excuse(lost.by, lost.kind, "checked in across a restore")
			}
		}
	}
	if item.Key != "fence" {
		return len(a.writes)
	}
	var now fence.State
	_ = json.Unmarshal(item.Value, &now)
	suspected := now.Reason != "" && now.RaisedBy != "an operator" && !strings.Contains(now.Reason, "server or data was replaced")
	if suspected && a.lostUntil == 0 && !a.strict {
		p.world.fail(fmt.Errorf("a node raised a fence although nothing was lost or replaced: %s", now.Reason))
	}
	before := a.fence
	switch a.fence = now; {
	case now.Generation != before.Generation:
		a.unnoticed, a.raisedAt = false, p.world.now
	case a.unnoticed:
	case before.WorkersFenced && !now.WorkersFenced || before.Phase != fence.Open && now.Phase == fence.Open:
		a.judge(p.world, s, before, now)
	}
	return len(a.writes)
}

// judge excuses those whom a fence that is lifting had no way to wait for.
func (a *audit) judge(w *world, s *simStore, before, now fence.State) {
	onRoll := func(p *process) bool { return slices.Contains(before.Roll, strings.TrimPrefix(p.holder, "holders/")) }
	early := w.now-a.raisedAt < w.grace
	for _, lost := range a.lost {
		var holder struct{ Signed int64 }
		_ = json.Unmarshal(s.items[lost.by.holder].Value, &holder)
		switch p := lost.by; {
		case holder.Signed == now.Generation, onRoll(p) && lost.kind != grantWorker:
		case !early:
			// Assumed: a holder that the store never heard of, or that took a worker, comes within the grace.
			a.excuse(p, lost.kind, "did not come within the grace")
		case slices.ContainsFunc(w.processes, func(q *process) bool { return onRoll(q) && !q.dead && q.lostAckedCheckIn }):
		case lost.at-p.startedAt > w.grace/10, slices.ContainsFunc(a.lost, func(other write) bool { return other.by != p && other.kind == grantNothing }):
			// Assumed: when a holder joins, some peer checks in and hears back.
			a.excuse(p, lost.kind, "joined while no peer heard from the store")
		}
	}
	if now.Phase == fence.Open && !now.WorkersFenced {
		a.lost = nil
		for _, p := range w.processes {
			p.lostAckedCheckIn = false
		}
	}
}

func (a *audit) excuse(p *process, kind grant, why string) {
	if a.strict || kind == grantNothing {
		return
	}
	p.world.logf("%s: is excused, as it %s", p, why)
	// A successor that resumes from the journal goes on in the same windows.
	for _, q := range p.world.processes {
		if q == p || q.host == p.host && q.number > p.number && kind != grantValues {
			q.excusedValues, q.excusedIDs = q.excusedValues || kind == grantValues, q.excusedIDs || kind != grantValues
		}
	}
}

// strikeStore cuts replication now, and later promotes the replica or restores it in place.
func (t *trial) strikeStore() {
	s, outage := t.store, t.upTo(t.multiple(t.beat, 0, 2, 10))
	interrupt := func(what string, change func()) {
		t.logf("the store %s, and is down for %s", what, outage)
		change()
		for _, p := range t.processes {
			p.lostAckedCheckIn = p.lostAckedCheckIn || s.audit.lostCheckIn(p)
		}
		s.down = true
		t.after(outage, func() { s.down = false })
	}
	if !t.lossy || t.chance(0.2) || s.items["fence"].Version == 0 {
		interrupt("switches over", s.replaceServer)
		return
	}
	b, servers := s.backup(), s.servers
	t.logf("replication stops")
	t.after(t.upTo(t.multiple(t.beat, 1, 4, 20)), func() {
		switch {
		case t.healed || s.servers != servers || s.audit.lostUntil > b.writes:
		case t.chance(0.7):
			t.losses++
			interrupt("fails over", func() { s.failOver(b) })
		default:
			t.losses++
			interrupt("is restored in place", func() { s.restore(b) })
		}
	})
}
