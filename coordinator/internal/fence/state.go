package fence

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// format is the version of all that this package stores, in a store or in a note.
const format = 1

const stateKey = "fence"

// Phase says what a store may grant.
type Phase string

// The phases of a store.
const (
	Open Phase = "open"
	// Fenced grants nothing while holders reclaim what is theirs.
	Fenced Phase = "fenced"
	// InDoubt grants workers only, until the last signature or an operator comes.
	InDoubt Phase = "in_doubt"
	// Moved grants nothing, for good.
	Moved Phase = "moved"
)

// State is the value of the key "fence". Every grant is conditional on it.
type State struct {
	Format int `json:"format"`
	// Store is a random ID, by which a note knows its store at any address.
	Store       string `json:"store"`
	Incarnation string `json:"incarnation"`
	Phase       Phase  `json:"phase"`
	// Generation rises with each fence. It starts from the clock, so that it also rises across a restore.
	Generation int64 `json:"generation"`
	// WorkersFenced holds until the workers that may be in unknown hands have been set aside.
	WorkersFenced bool `json:"workersFenced,omitempty"`
	// FloorMs is the earliest start of any new window. Free workers may have been used before it.
	FloorMs int64 `json:"floor,omitempty"`
	// LateGeneration is the last whose fence came late, so that a range from before it may have been
	// granted twice. Holders then drop their buffers.
	LateGeneration int64 `json:"lateGeneration,omitempty"`
	// LossMs is when the last fence rose after which counters were moved on, here or in a store that
	// was copied to this one. Whatever has been lost was granted before then.
	LossMs   int64 `json:"loss,omitempty"`
	Incident `json:"incident,omitzero"`

	item base.Item // what it was read from; of version 0 if the store has no state
	// present is the incarnation of the server that it was read from.
	present string
}

// Incident describes the present or the last fence. A fence that is raised before the one before
// it has lifted belongs to the same incident.
type Incident struct {
	// First is the generation of the incident's first fence.
	First      int64  `json:"first"`
	Reason     string `json:"reason"`
	RaisedBy   string `json:"raisedBy"`
	RaisedAtMs int64  `json:"raisedAt"`
	// HistoryEndMs is the time of the last check-in that the store had kept.
	HistoryEndMs int64 `json:"historyEnd"`
	// Roll has the IDs of the holders that must sign.
	Roll []string `json:"roll,omitempty"`
	// NobodyRan means that nobody was running when the kept history ends, so that nobody can have seen
	// what came next. The roll then has the holder that stopped last.
	NobodyRan bool `json:"nobodyRan,omitempty"`
	// ReachMs is the furthest ahead of the store's clock that a holder on the roll reserves a worker.
	ReachMs int64 `json:"reach,omitempty"`
	Lost    Span  `json:"lost,omitzero"`
	// ForOperator keeps holders from lifting the fence.
	ForOperator bool `json:"forOperator,omitempty"`
	// Lifter is the one holder that applies the margins, and Skipped the last tag that it has moved.
	Lifter  string `json:"lifter,omitempty"`
	Skipped string `json:"skipped,omitempty"`
	// Takeovers counts the lifters that were given up for dead.
	Takeovers uint   `json:"takeovers,omitempty"`
	MovedTo   string `json:"movedTo,omitempty"`
	// BeingFilled marks the target of an import or a move that has not finished.
	BeingFilled bool `json:"beingFilled,omitempty"`
}

// Span is a time in which the store lost writes, by the store's clock. The zero Span is no loss.
type Span struct {
	FromMs  int64 `json:"from"`
	UntilMs int64 `json:"until"`
}

func (s Span) any() bool { return s != Span{} }

func (s Span) join(other Span) Span {
	if !s.any() {
		return other
	}
	if other.any() {
		s.FromMs, s.UntilMs = min(s.FromMs, other.FromMs), max(s.UntilMs, other.UntilMs)
	}
	return s
}

// Times returns zero times if there was no loss.
func (s Span) Times() (from, until time.Time) { return timeOf(s.FromMs), timeOf(s.UntilMs) }

func timeOf(unixMs int64) time.Time {
	if unixMs == 0 {
		return time.Time{}
	}
	return time.UnixMilli(unixMs).UTC()
}

// Exists reports whether the store has a state. One that only the first release has used has none.
func (s State) Exists() bool { return s.item.Version != 0 }

// replaced reports whether the store is another incarnation than the one recorded in it. Users with
// fewer rights can read fewer of an incarnation's parts, so only those that both have are compared.
func (s State) replaced() bool {
	recorded := partsOf(s.Incarnation)
	for name, value := range partsOf(s.present) {
		if known, ok := recorded[name]; ok && known != value {
			return s.Phase != Moved // which grants nothing, whichever server it is
		}
	}
	return false
}

// partsOf splits an incarnation, which is words such as name=value, or one bare value.
func partsOf(incarnation string) map[string]string {
	parts := map[string]string{}
	for word := range strings.FieldsSeq(incarnation) {
		name, _, named := strings.Cut(word, "=")
		if !named {
			name = ""
		}
		parts[name] = word
	}
	return parts
}

// needsRecording reports whether the store has no state, or less of its incarnation than can be read.
func (s State) needsRecording() bool {
	return !s.Exists() || s.Phase == Open && len(partsOf(s.present)) > len(partsOf(s.Incarnation))
}

func parseState(item base.Item, present string) (State, error) {
	s := State{Phase: Open, item: item, present: present}
	if !s.Exists() {
		return s, nil
	}
	err := json.Unmarshal(item.Value, &s)
	if err != nil || s.Format != format || !slices.Contains([]Phase{Open, Fenced, InDoubt, Moved}, s.Phase) {
		return State{}, unreadable(item)
	}
	if s.First != 0 && s.RaisedAtMs == 0 {
		s.RaisedAtMs = item.WrittenMs // whoever raises a fence does not know the store's time yet
	}
	return s, nil
}

func unreadable(item base.Item) error {
	return fmt.Errorf("%w: the store's key %s holds %.80q, which is not valid in format %d; upgrade firn",
		base.ErrIncompatible, item.Key, item.Value, format)
}

func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // this package's types cannot fail
	return data
}

// guard holds for as long as the store is in this very state.
func (s State) guard() base.Guard {
	if !s.Exists() {
		return base.Guard{Incarnation: s.present}
	}
	return base.Guard{Incarnation: s.present, Key: stateKey, Value: s.item.Value}
}

func (s State) guarding(ctx context.Context) context.Context { return base.WithGuard(ctx, s.guard()) }

// write stores a changed state, unless another change came first or the server has changed since it was read.
func (s State) write(ctx context.Context, store base.Store) (State, error) {
	s.Format = format
	item, err := store.Swap(s.guarding(ctx), stateKey, s.item.Version, encode(s))
	if err != nil {
		return State{}, err
	}
	return parseState(item, s.present)
}

// alarm is a reason to raise a fence.
type alarm struct {
	reason, by string
	// generation is the least that the fence may have.
	generation int64
	lost       Span
	// late means that the store may have made grants since it forgot.
	late bool
}

// raised returns the state with a new fence. It keeps what an unfinished one has found out.
func (s State) raised(a alarm, holders []holder) State {
	generation := max(s.Generation+1, a.generation)
	if s.Phase == Open {
		s.Incident = Incident{First: generation, NobodyRan: true}
		for _, h := range holders {
			s.NobodyRan = s.NobodyRan && !h.isEstablished()
			s.HistoryEndMs = max(s.HistoryEndMs, h.item.WrittenMs)
		}
		if last, ok := lastToStop(holders); ok && s.NobodyRan {
			s.Roll = []string{last.id}
		}
	} else {
		s.Lost, s.Roll = tallyOf(s, holders).lost, slices.Clone(s.Roll)
		if !s.NobodyRan && slices.ContainsFunc(holders, holder.isEstablished) {
			// Those that signed and then stopped have nothing more to say.
			for _, h := range holders {
				if h.Stopped && h.Signed == s.Generation && !h.Unsure {
					s.Roll = slices.DeleteFunc(s.Roll, func(id string) bool { return id == h.id })
				}
			}
		}
	}
	for _, h := range holders {
		if h.onRoll() && !slices.Contains(s.Roll, h.id) {
			s.Roll = append(s.Roll, h.id)
		}
		if slices.Contains(s.Roll, h.id) {
			s.ReachMs = max(s.ReachMs, h.ReachMs)
		}
	}
	s.Phase, s.WorkersFenced, s.Generation, s.Incarnation = Fenced, true, generation, s.present
	s.Reason, s.RaisedBy, s.RaisedAtMs, s.Lost = a.reason, a.by, 0, s.Lost.join(a.lost)
	s.Lifter, s.Skipped = "", ""
	if a.late {
		s.LateGeneration = generation
	}
	return s
}

// lifted returns the state without its fence. It keeps the incident for operators to read.
func (s State) lifted() State {
	if s.Lost.any() || s.ForOperator {
		// By the store's clock or by that of whoever raised the fence, whichever is later.
		s.LossMs = max(s.LossMs, s.RaisedAtMs, s.Generation)
	}
	s.Phase, s.Lifter, s.Skipped, s.ForOperator = Open, "", "", false
	if !s.WorkersFenced {
		s.Roll = nil
	}
	return s
}

// KeptUntilMs returns the time up to which the store's history is whole.
func (s State) KeptUntilMs() int64 {
	if s.Lost.any() {
		return min(s.HistoryEndMs, s.Lost.FromMs)
	}
	return s.HistoryEndMs
}

// cameLate reports whether the present incident may have let a range be granted twice.
func (s State) cameLate() bool { return s.First != 0 && s.LateGeneration >= s.First }
