package fence

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/firn-id/firn/pkg/segment"
)

const (
	// maxClaims is twice what a process can hold and have lent at once.
	maxClaims = 2 * (512 + 4096)
	// maxEvictableBytes bounds the facts that are kept only while there is room.
	maxEvictableBytes = 4 << 20
)

// note is what a holder was granted. It grants nothing itself: a successor can only raise the store
// to it, and sign for the holder. The file has a whole note, followed by notes of what has changed.
type note struct {
	noteHead
	Claims map[int64]Claim `json:"claims,omitempty"` // by worker
	Marks  map[string]mark `json:"marks,omitempty"`  // by tag
	Facts  []fact          `json:"facts,omitempty"`  // the oldest first
}

type noteHead struct {
	Format int `json:"format"`
	// Name, Job and Address lead a process to its note, and Store and Cluster say if it is of this store.
	Name    string `json:"name"`
	Job     string `json:"job"`
	Address string `json:"address"`
	Store   string `json:"store"`
	Cluster string `json:"cluster,omitempty"`
	Holder  string `json:"holder"`
	// Generation is the last that the holder has answered.
	Generation int64 `json:"generation,omitempty"`
	// CheckIn is the last that the store acknowledged, at CheckInMs. JoinedMs is when the holder last
	// joined the roll.
	CheckIn   int64 `json:"checkIn"`
	CheckInMs int64 `json:"checkInAt"`
	JoinedMs  int64 `json:"joinedAt"`
	// Not every change is synced, so a note is whole only in the same Boot, or if it was Closed.
	// Otherwise it is Unsure until the next check-in.
	Boot   string `json:"boot"`
	Closed bool   `json:"closed,omitempty"`
	Unsure bool   `json:"unsure,omitempty"`
}

// Claim is one take of a worker.
type Claim struct {
	Worker int64  `json:"worker"`
	Token  string `json:"token"`
	// Serial and Version are those of the worker's record.
	Serial  int64 `json:"serial"`
	Version int64 `json:"version"`
	// The holder issues nothing outside [FromMs, UntilMs).
	FromMs  int64 `json:"from"`
	UntilMs int64 `json:"until"`
	// Borrower names the application, if the worker was lent to one.
	Borrower string `json:"borrower,omitempty"`
}

// mark is a high-water mark: how far a holder has reserved from a counter.
type mark struct {
	markedTag
	// First is where the counter stood before the holder's first reservation.
	First int64 `json:"first"`
	// Bound is synced before anything below it is used. It runs a step ahead on a strict counter,
	// which would otherwise wait for the disk at every request.
	Bound int64 `json:"bound"`
	// UpToBound means that the note has lost its end, so that the holder may have reserved that far.
	UpToBound bool `json:"upToBound,omitempty"`
	// CheckIn was the last to be sent. If the store has a later one, it has this reservation too.
	CheckIn int64 `json:"checkIn"`
}

// markedTag is a segment.Tag as the holder's last reservation left it.
type markedTag struct {
	Name      string `json:"name"`
	Next      int64  `json:"next"`
	Step      int64  `json:"step"`
	Delta     int64  `json:"delta"`
	Remainder int64  `json:"remainder"`
	Strict    bool   `json:"strict"`
}

// fact is a write that only the process's owner knows how to put back.
type fact struct {
	Key       string `json:"key"`
	Data      []byte `json:"data"`
	CheckIn   int64  `json:"checkIn"` // as in a mark
	Evictable bool   `json:"evictable,omitempty"`
}

// notes is a holder's note, with the changes that its file does not have yet.
type notes struct {
	note
	pending note
	// dirty is set by any change, mustSync by one that a grant waits for, and rewrite by one that
	// cannot be appended.
	dirty, mustSync, rewrite bool
	evictableBytes           int
}

// merge applies a later entry of the file.
func (n *note) merge(later note) {
	n.noteHead, n.Facts = later.noteHead, append(n.Facts, later.Facts...)
	n.Claims, n.Marks = union(n.Claims, later.Claims), union(n.Marks, later.Marks)
}

func union[K comparable, V any](into, from map[K]V) map[K]V {
	if into == nil {
		return maps.Clone(from)
	}
	maps.Copy(into, from)
	return into
}

// add makes a change that must reach the file before the grant in it is used.
func (n *notes) add(change note, sync bool) {
	change.noteHead = n.noteHead
	n.merge(change)
	n.pending.merge(change)
	n.dirty, n.mustSync = true, n.mustSync || sync
}

// startOver makes the note that of a holder which is new to the store.
func (n *notes) startOver(id string, keepCounters bool) {
	fresh := note{noteHead: noteHead{Format: format, Name: n.Name, Job: n.Job, Holder: id, Boot: n.Boot}}
	if keepCounters {
		fresh.Marks, fresh.Facts = n.Marks, n.Facts
	}
	*n = notes{note: fresh, rewrite: true, evictableBytes: evictableBytes(fresh.Facts)}
}

func (n *notes) checkedIn(self holder, s State, joined bool) {
	if joined || n.JoinedMs == 0 {
		n.JoinedMs = self.item.WrittenMs
	}
	n.Store, n.CheckIn, n.CheckInMs, n.Unsure, n.dirty = s.Store, self.CheckIn, self.item.WrittenMs, false, true
}

func (n *notes) addClaims(claims []Claim, spareMs int64) {
	for _, c := range claims {
		noted := n.Claims[c.Worker]
		if c.Borrower != "" && c.Serial < noted.Serial {
			continue // its request was overtaken by a later take of the worker
		}
		if noted.Token != c.Token || noted.UntilMs < c.UntilMs {
			c.UntilMs += spareMs
			n.add(note{Claims: map[int64]Claim{c.Worker: c}}, true)
		}
	}
	for len(n.Claims) > maxClaims {
		oldest := slices.MinFunc(n.sortedClaims(), func(a, b Claim) int { return cmp.Compare(a.UntilMs, b.UntilMs) })
		delete(n.Claims, oldest.Worker)
	}
}

func (n *notes) sortedClaims() []Claim {
	return slices.SortedFunc(maps.Values(n.Claims), func(a, b Claim) int { return cmp.Compare(a.Worker, b.Worker) })
}

// addMark notes that a counter was moved from where the tag shows it to next.
func (n *notes) addMark(tag segment.Tag, next, checkIn int64) {
	old, known := n.Marks[tag.Name]
	m := mark{markedTag: markedTag(tag), First: tag.Next, Bound: max(old.Bound, next), CheckIn: checkIn}
	if m.Next = max(next, old.Next); known {
		m.First = old.First
	}
	if next > old.Bound && tag.Strict {
		m.Bound += min(tag.Step*tag.Delta, math.MaxInt64-next)
	}
	n.add(note{Marks: map[string]mark{tag.Name: m}}, next > old.Bound)
}

func (n *notes) forgetMark(name string) {
	if _, known := n.Marks[name]; known {
		delete(n.Marks, name)
		n.dirty, n.rewrite = true, true
	}
}

func (n *notes) addFact(f fact, sync bool) {
	if !f.Evictable {
		i := slices.IndexFunc(n.Facts, func(known fact) bool { return known.Key == f.Key })
		if i >= 0 && bytes.Equal(n.Facts[i].Data, f.Data) {
			return
		} else if i >= 0 {
			n.Facts, n.rewrite = slices.Delete(n.Facts, i, i+1), true
		}
	}
	n.add(note{Facts: []fact{f}}, sync)
	if n.evictableBytes += evictableBytes([]fact{f}); n.evictableBytes > maxEvictableBytes {
		n.Facts = slices.DeleteFunc(n.Facts, func(old fact) bool {
			drop := old.Evictable && n.evictableBytes > maxEvictableBytes*3/4
			if drop {
				n.evictableBytes -= evictableBytes([]fact{old})
			}
			return drop
		})
	}
}

func evictableBytes(facts []fact) (total int) {
	const overhead = 64
	for _, f := range facts {
		if f.Evictable {
			total += overhead + len(f.Key) + len(f.Data)
		}
	}
	return total
}
