package fence

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

const (
	holderPrefix = "holders/"
	// keptStopped is how many keys of stopped holders stay, to show a restore to those that come back.
	keptStopped = 128
	// maxUnaidedLoss is the longest loss after which holders lift a fence themselves.
	maxUnaidedLoss = 5 * time.Minute
)

// holder is the value of the key "holders/<id>". The ID is random, and lives as long as the note.
type holder struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Process is random, and shows if two processes have copies of one note.
	Process string `json:"process"`
	// CheckIn numbers the holder's writes of this key.
	CheckIn int64 `json:"checkIn"`
	// Admitted is set once the holder may be granted things. Stopped takes it off the roll.
	Admitted bool `json:"admitted,omitempty"`
	Stopped  bool `json:"stopped,omitempty"`
	// PeriodMs is the time to the next check-in. After SilenceMs without one, it uses no new grant.
	PeriodMs  int64 `json:"period"`
	SilenceMs int64 `json:"silence"`
	ReachMs   int64 `json:"reach,omitempty"`
	signature

	id   string
	item base.Item // of version 0 if there is no such holder
}

// signature says that a holder's grants are all in the store.
type signature struct {
	// Signed is the generation that the holder has reclaimed in.
	Signed int64 `json:"signed,omitempty"`
	// Reclaiming is the generation for which it is still writing back, or 0. KeptCheckIn is then the
	// last of its check-ins that the store had kept.
	Reclaiming  int64 `json:"reclaiming,omitempty"`
	KeptCheckIn int64 `json:"keptCheckIn,omitempty"`
	// Lost is what it found missing.
	Lost Span `json:"lost,omitzero"`
	// Unsure means that it signed from a note that may lack its last check-ins.
	Unsure bool `json:"unsure,omitempty"`
	// Witness means that it had used the store before the fence, and so can tell what is lost.
	Witness bool `json:"witness,omitempty"`
}

// parseHolder takes a value that it cannot read for a holder that never signs and never falls silent.
func parseHolder(item base.Item) holder {
	var h holder
	if item.Version != 0 && (json.Unmarshal(item.Value, &h) != nil || h.Format != format) {
		h = holder{Name: item.Key + " (unreadable)", SilenceMs: math.MaxInt64}
	}
	h.id, h.item = strings.TrimPrefix(item.Key, holderPrefix), item
	return h
}

func (h holder) onRoll() bool { return h.item.Version != 0 && !h.Stopped }

// isEstablished reports whether newcomers wait for this holder's check-in.
func (h holder) isEstablished() bool { return h.onRoll() && h.Admitted }

func readHolders(ctx context.Context, store base.Store) (holders []holder, _ error) {
	for after := ""; ; {
		items, err := store.Scan(ctx, holderPrefix, after, base.MaxPage)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			holders, after = append(holders, parseHolder(item)), item.Key
		}
		if len(items) < base.MaxPage {
			return holders, nil
		}
	}
}

// stoppedOf returns the holders that are off the roll, the latest to leave it first.
func stoppedOf(holders []holder) []holder {
	stopped := slices.DeleteFunc(slices.Clone(holders), holder.onRoll)
	slices.SortStableFunc(stopped, func(a, b holder) int { return cmp.Compare(b.item.WrittenMs, a.item.WrittenMs) })
	return stopped
}

func lastToStop(holders []holder) (holder, bool) {
	stopped := stoppedOf(holders)
	if len(stopped) == 0 {
		return holder{}, false
	}
	return stopped[0], true
}

// mayBePruned reports whether so many holders have stopped since a time that the key of one that
// stopped then may have been deleted. It errs towards yes.
func mayBePruned(holders []holder, stoppedMs int64) bool {
	stopped := stoppedOf(holders)
	return len(stopped) > keptStopped/2 && stopped[keptStopped/2].item.WrittenMs >= stoppedMs
}

// tally is what the signatures on a fence add up to.
type tally struct {
	// unsigned names those on the roll that have not signed, and witnesses all that have and knew the store.
	unsigned, witnesses []string
	lost                Span
	unsure              bool
}

func tallyOf(s State, holders []holder) tally {
	t := tally{lost: s.Lost}
	signed, names := map[string]bool{}, map[string]string{}
	for _, h := range holders {
		if names[h.id] = h.Name; h.Signed == s.Generation {
			signed[h.id], t.lost, t.unsure = true, t.lost.join(h.Lost), t.unsure || h.Unsure
			if h.Witness {
				t.witnesses = append(t.witnesses, h.Name)
			}
		} else if h.Reclaiming >= s.First && h.Reclaiming != 0 && !slices.Contains(s.Roll, h.id) {
			t.unsigned = append(t.unsigned, h.Name) // the store had forgotten it, and it has come in time
		}
	}
	for _, id := range s.Roll {
		if !signed[id] {
			t.unsigned = append(t.unsigned, cmp.Or(names[id], id))
		}
	}
	if t.lost.any() && s.HistoryEndMs != 0 {
		t.lost.FromMs = min(t.lost.FromMs, s.HistoryEndMs)
	}
	slices.Sort(t.unsigned)
	slices.Sort(t.witnesses)
	return t
}

// nothingLost reports whether the roll vouches that the store has forgotten no holder and no grant.
func (t tally) nothingLost(s State) bool {
	return t.doubt(s) == "" && !s.NobodyRan && !t.unsure && !t.lost.any()
}

// doubt returns why holders may not lift the fence even after the grace, or "".
func (t tally) doubt(s State) string {
	const mostNamed = 5
	switch {
	case len(t.unsigned) > mostNamed:
		return "signatures are missing from " + strings.Join(t.unsigned[:mostNamed], ", ") + " and more"
	case len(t.unsigned) > 0:
		return "signatures are missing from " + strings.Join(t.unsigned, ", ")
	case s.NobodyRan && (t.lost.any() || len(s.Roll) == 0):
		return "it shows no node as running when its history ends, as after an import, so it cannot tell who must sign"
	case t.lost.UntilMs-t.lost.FromMs > maxUnaidedLoss.Milliseconds():
		return "more than five minutes of writes are lost"
	case s.ForOperator:
		return "a recovery has begun and not finished"
	}
	return ""
}
