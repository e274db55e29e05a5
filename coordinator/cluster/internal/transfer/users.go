package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// leafSilence is how long a record of Leaf's must be unchanged. Leaf rewrites it every 3 s.
const leafSilence = time.Minute

// checkUsers refuses while the worker records show a process that a seal does not stop: a Leaf node,
// or a node of the first release. For a merge, which leaves the workers behind, it refuses any node.
func checkUsers(ctx context.Context, store Store, merge bool) error {
	report, err := inspect(ctx, store)
	if err != nil {
		return err
	}
	nowMs, err := ask(ctx, store.Now)
	if err != nil {
		return err
	}
	p := newPart(head{})
	if err := p.readWorkers(ctx, store); err != nil {
		return err
	}
	for _, number := range slices.Sorted(maps.Keys(p.workers)) {
		r := parseRecord(p.workers[number])
		held := (r.Role == "active" || r.Role == "spare") && r.ReservedUntil > nowMs
		// A later release numbers its takes, except those that it resumed from the first's journal.
		knowsFence := r.Serial > 0 || slices.Contains(report.Running, r.Holder) && !slices.Contains(report.Unsigned, r.Holder)
		switch {
		case r.Role == "" && r.Timestamp > nowMs-leafSilence.Milliseconds():
			return fmt.Errorf("a Leaf node at %s holds worker %d, and would go on using %s; stop every Leaf node for good, and run this again after %s",
				r.label(), number, store.Address(), formatTime(r.Timestamp+leafSilence.Milliseconds()))
		case held && merge:
			return fmt.Errorf("node %s holds worker %d in %s, and the new store has workers of its own; stop that node, and run this again, after %s if the node cannot release the worker",
				r.Holder, number, store.Address(), formatTime(r.ReservedUntil))
		case held && !knowsFence:
			return fmt.Errorf("node %s holds worker %d and runs a firn that knows no fence, so it would go on using %s; upgrade or stop it, or if it has died, run this again after %s",
				r.Holder, number, store.Address(), formatTime(r.ReservedUntil))
		}
	}
	return nil
}

// formatTime rounds up to a second.
func formatTime(unixMs int64) string { return time.UnixMilli(unixMs + 999).UTC().Format(time.RFC3339) }
