package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
)

// StateOpen is the state of a store that is not fenced.
const StateOpen = "open"

var jobsInWords = map[string]string{
	"leases": "worker leases", "counters": "counters, code spaces", "keys": "stored codes, idempotency keys",
}

// Stores prints what each store holds, its settings and its fence.
func Stores(statuses []cluster.StoreStatus, asJSON bool) error {
	if asJSON {
		return cli.PrintJSONLines(statuses, storeRecord)
	}
	table := cli.NewTable()
	for i, s := range statuses {
		if i > 0 {
			table.Row()
		}
		var holds []string
		for _, job := range s.Holds {
			holds = append(holds, jobsInWords[job])
		}
		table.Row("store", s.Store)
		table.Row("holds", strings.Join(holds, ", "))
		for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
			table.Row("setting", name+" = "+s.Settings[name])
		}
		for _, risk := range s.Risks {
			table.Row("risk", risk)
		}
		table.Row("running", strings.Join(s.Running, ", "))
		writeFenceRows(table, s.Fence, s.Witnesses)
		if s.Advice != "" {
			table.Row("what to do", advice.ForFence(s.Fence))
		}
	}
	return table.Flush()
}

// writeFenceRows shows the present fence, or the last one of a store that is open.
func writeFenceRows(table cli.Table, f coordinator.Fence, witnesses []string) {
	table.Row("state", f.State)
	if f.Reason == "" {
		return
	}
	if f.State == StateOpen {
		table.Row("last fence", f.Reason)
	} else {
		table.Row("evidence", f.Reason)
	}
	if !f.RaisedAt.IsZero() {
		table.Row("raised at", cli.FormatTime(f.RaisedAt))
	}
	if !f.LostFrom.IsZero() {
		table.Row("lost", fmt.Sprintf("%s to %s (%s)", cli.FormatTime(f.LostFrom), cli.FormatTime(f.LostUntil), f.LostUntil.Sub(f.LostFrom)))
	}
	if f.MovedTo != "" {
		table.Row("moved to", f.MovedTo)
	}
	if f.State != StateOpen {
		table.Row("signed", strings.Join(witnesses, ", "))
		table.Row("not signed", strings.Join(f.Unsigned, ", "))
	}
}

func storeRecord(s cluster.StoreStatus) any {
	list := func(items []string) []string { return append([]string{}, items...) } // never null
	return struct {
		Store     string            `json:"store"`
		Holds     []string          `json:"holds"`
		Settings  map[string]string `json:"settings"`
		Risks     []string          `json:"risks"`
		Running   []string          `json:"running"`
		State     string            `json:"state"`
		Reason    string            `json:"reason"`
		RaisedAt  string            `json:"raisedAt,omitempty"`
		LostFrom  string            `json:"lostFrom,omitempty"`
		LostUntil string            `json:"lostUntil,omitempty"`
		MovedTo   string            `json:"movedTo,omitempty"`
		Signed    []string          `json:"signed"`
		Unsigned  []string          `json:"unsigned"`
		Advice    string            `json:"advice"`
	}{s.Store, list(s.Holds), s.Settings, list(s.Risks), list(s.Running), s.State, s.Reason,
		cli.FormatTime(s.RaisedAt), cli.FormatTime(s.LostFrom), cli.FormatTime(s.LostUntil), s.MovedTo, list(s.Witnesses), list(s.Unsigned), advice.ForFence(s.Fence)}
}
