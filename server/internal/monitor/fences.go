package monitor

import (
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/server/internal/reply"
)

// The values of coordinator.Fence.State, but for "open".
const (
	fenceRaised      = "fenced"
	fenceInDoubt     = "in_doubt"
	fenceMoved       = "moved"
	fenceUnprotected = "unprotected"
)

// fenceReport is the part of /status on one store's fence.
type fenceReport struct {
	Store       string   `json:"store"`
	State       string   `json:"state"`
	Reason      string   `json:"reason"`
	Advice      string   `json:"advice"`
	Raised      int64    `json:"raised"`
	RaisedAt    string   `json:"raisedAt,omitempty"`
	Unsigned    []string `json:"unsigned"`
	LostFrom    string   `json:"lostFrom,omitempty"`
	LostUntil   string   `json:"lostUntil,omitempty"`
	MovedTo     string   `json:"movedTo,omitempty"`
	ClockLeadMs int64    `json:"clockLeadMs"`
}

type collisionReport struct {
	Worker int64  `json:"worker"`
	From   string `json:"from"`
	Until  string `json:"until"`
}

func (m *Monitor) reportFences(status coordinator.Status) []fenceReport {
	var fences []coordinator.Fence
	if m.Fences != nil {
		fences = m.Fences()
	} else if status.Fence != nil {
		fences = append(fences, *status.Fence)
	}
	reports := make([]fenceReport, len(fences))
	for i, f := range fences {
		reports[i] = fenceReport{
			Store: f.Store, State: f.State, Reason: f.Reason, Advice: f.Advice,
			Raised: f.Raised, RaisedAt: reply.Time(f.RaisedAt), Unsigned: append([]string{}, f.Unsigned...),
			LostFrom: reply.Time(f.LostFrom), LostUntil: reply.Time(f.LostUntil),
			MovedTo: f.MovedTo, ClockLeadMs: f.ClockLead.Milliseconds(),
		}
	}
	return reports
}

func reportCollisions(collisions []coordinator.Collision) []collisionReport {
	reports := make([]collisionReport, len(collisions))
	for i, c := range collisions {
		reports[i] = collisionReport{c.Worker, reply.Time(c.From), reply.Time(c.Until)}
	}
	return reports
}

// fenceTotals sums up a node's stores for /metrics, which names none of them.
type fenceTotals struct {
	fenced, inDoubt, unprotected bool
	raised, clockLeadMs          int64
}

func totalOf(fences []fenceReport) (total fenceTotals) {
	for _, f := range fences {
		total.fenced = total.fenced || f.State == fenceRaised || f.State == fenceInDoubt || f.State == fenceMoved
		total.inDoubt = total.inDoubt || f.State == fenceInDoubt
		total.unprotected = total.unprotected || f.State == fenceUnprotected
		total.raised += f.Raised
		total.clockLeadMs = max(total.clockLeadMs, f.ClockLeadMs)
	}
	return total
}
