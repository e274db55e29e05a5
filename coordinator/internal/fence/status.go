package fence

import (
	"cmp"
	"fmt"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
)

const timeFormat = "2006-01-02T15:04:05.000Z"

// FencedError is the answer to a write that the store's state forbids.
type FencedError struct {
	// Message has the cause and the fix, and may name nodes. Any caller sees it, so it has no address.
	Message string
	// Store is the store's address.
	Store string
}

func (e *FencedError) Error() string { return e.Store + ": " + e.Message }

// Unwrap returns the remedy of every fence.
func (e *FencedError) Unwrap() error { return remedy.New(remedy.InspectStore) }

func fencedError(address string, s State, t tally) *FencedError {
	return &FencedError{Store: address, Message: advice(s, t)}
}

func advice(s State, t tally) string {
	switch {
	case s.Filling():
		return "the store is being filled; wait for the import or move to end, or run it again if it was interrupted"
	case s.Phase == Moved:
		return "the store has been moved; restart this node on the new one, which the store's status names"
	case s.Phase == InDoubt:
		return fmt.Sprintf("the store may have lost writes, and %s; start any node that is down, then see the store's status and the plan of a recovery",
			cmp.Or(t.doubt(s), "it is not known how many"))
	case s.Phase == Fenced || s.WorkersFenced:
		return "the store may have lost writes, and grants nothing while the nodes reclaim what is theirs; try again shortly"
	}
	return ""
}

// Status is coordinator.Fence, which describes its fields.
type Status struct {
	Store               string
	State               string
	Reason, Advice      string
	RaisedAt            time.Time
	Raised              int64
	Unsigned            []string
	LostFrom, LostUntil time.Time
	MovedTo             string
	ClockLead           time.Duration
}

func statusOf(address string, s State, t tally) Status {
	status := Status{
		Store: address, State: string(s.Phase), Reason: s.Reason, Advice: advice(s, t),
		RaisedAt: timeOf(s.RaisedAtMs), MovedTo: s.MovedTo,
	}
	if s.Phase != Open {
		status.Unsigned = t.unsigned
	}
	status.LostFrom, status.LostUntil = s.Lost.join(t.lost).Times()
	return status
}

// Status reports the fence as of the last Step.
func (w *Watch) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := statusOf(w.Address, w.state, w.tally)
	status.Raised, status.ClockLead = w.fences, time.Duration(w.clock.leadMs)*time.Millisecond
	if w.unprotected {
		status.State, status.Advice = "unprotected", "the store has no table for the fence; let the database's user create tables once"
	}
	return status
}

// Health is coordinator.DatabaseHealth, which describes its fields.
type Health struct {
	Store     string
	Connected bool
	Errors    int64
	WriteTime time.Duration
	Silence   time.Duration
}

// Health reports how the Steps have gone.
func (w *Watch) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Health{w.Address, w.stepsEnded > 0 && w.lastError == nil, w.failedSteps, w.checkInTime, w.Clock.Elapsed() - w.answeredAt}
}

// logPhase needs w.mu.
func (w *Watch) logPhase() {
	s := w.state
	event, message := w.log.Error().Str("code", "store_fenced").AnErr(remedy.LogKey, remedy.New(remedy.InspectStore)), advice(s, w.tally)
	if s.Phase == Open && s.Lost.any() {
		event, message = w.log.Warn(), "the fence has lifted; keys that were finished, and codes that were stored or revoked, in the lost span are forgotten"
	} else if s.Phase == Open {
		event, message = w.log.Info(), "the fence has lifted, and nothing was found missing"
	}
	if from, until := s.Lost.Times(); s.Lost.any() {
		event = event.Str("lostFrom", from.Format(timeFormat)).Str("lostUntil", until.Format(timeFormat))
	}
	if s.MovedTo != "" {
		event = event.Str("movedTo", s.MovedTo)
	}
	event.Str("state", string(s.Phase)).Str("reason", s.Reason).Str("raisedBy", s.RaisedBy).Msg(message)
}
