package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
)

const fenceOpen = "open"

var jobsInWords = map[string]string{
	"leases": "worker leases", "counters": "counters, code spaces", "keys": "stored codes, idempotency keys",
}

func storeStatusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "Show what each store holds, its durability settings and its fence",
		Description: `It changes nothing, and exits 0 if it could read the stores, fenced or not.

Example:
  firn store status --json`,
		Flags:  append(storeFlags(), switchFlag("json", "print a line of JSON for each store")),
		Action: showStores,
	}
}

func showStores(c *cli.Context) error {
	return administer(&flagReader{Context: c}, storeChoice.openExisting, func(stores *cluster.Stores) error {
		statuses, unread := stores.Status(c.Context)
		if unread != nil {
			unread = withStoreAdvice(unread)
		}
		if c.Bool("json") {
			return cmp.Or(unread, writeStoresJSON(c.App.Writer, statuses))
		}
		return cmp.Or(unread, writeStoresText(c.App.Writer, statuses))
	})
}

func writeStoresText(out io.Writer, statuses []cluster.StoreStatus) error {
	table := newTable(out)
	for i, s := range statuses {
		if i > 0 {
			table.row()
		}
		var holds []string
		for _, job := range s.Holds {
			holds = append(holds, jobsInWords[job])
		}
		table.row("store", s.Store)
		table.row("holds", strings.Join(holds, ", "))
		for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
			table.row("setting", name+" = "+s.Settings[name])
		}
		for _, risk := range s.Risks {
			table.row("risk", risk)
		}
		table.row("running", strings.Join(s.Running, ", "))
		writeFenceRows(table, s.Fence, s.Witnesses)
		if s.Advice != "" {
			table.row("what to do", s.Advice)
		}
	}
	return table.Flush()
}

// writeFenceRows shows the present fence, or the last one of a store that is open.
func writeFenceRows(table table, f coordinator.Fence, witnesses []string) {
	table.row("state", f.State)
	if f.Reason == "" {
		return
	}
	if f.State == fenceOpen {
		table.row("last fence", f.Reason)
	} else {
		table.row("evidence", f.Reason)
	}
	if !f.RaisedAt.IsZero() {
		table.row("raised at", fenceTime(f.RaisedAt))
	}
	if !f.LostFrom.IsZero() {
		table.row("lost", fmt.Sprintf("%s to %s (%s)", fenceTime(f.LostFrom), fenceTime(f.LostUntil), f.LostUntil.Sub(f.LostFrom)))
	}
	if f.MovedTo != "" {
		table.row("moved to", f.MovedTo)
	}
	if f.State != fenceOpen {
		table.row("signed", strings.Join(witnesses, ", "))
		table.row("not signed", strings.Join(f.Unsigned, ", "))
	}
}

// fenceTime returns "" for the zero time.
func fenceTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func writeStoresJSON(out io.Writer, statuses []cluster.StoreStatus) error {
	type record struct {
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
	}
	list := func(items []string) []string { return append([]string{}, items...) } // never null
	encoder := json.NewEncoder(out)
	for _, s := range statuses {
		err := encoder.Encode(record{s.Store, list(s.Holds), s.Settings, list(s.Risks), list(s.Running), s.State, s.Reason,
			fenceTime(s.RaisedAt), fenceTime(s.LostFrom), fenceTime(s.LostUntil), s.MovedTo, list(s.Witnesses), list(s.Unsigned), s.Advice})
		if err != nil {
			return err
		}
	}
	return nil
}
