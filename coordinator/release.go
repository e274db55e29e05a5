package coordinator

import (
	"context"
	"fmt"
)

// releaseSurplus gives up the spares that are retired, of no use or too many.
func (n *Node) releaseSurplus(ctx context.Context) error {
	n.locked(func() {
		n.fillActive()
		nowMs, keep := n.clock.UnixMilli(), n.config.Spares
		if n.needsSpareNow() {
			keep++
		}
		for _, h := range n.holdings(stateSpare) {
			if keep > 0 && !h.retired && n.usable(h, nowMs) {
				keep--
			} else {
				h.state = stateReleasing
			}
		}
	})
	return n.release(ctx)
}

// release lowers the ceilings of the workers that are being given up to their marks.
//
// They leave the journal first and never return to it: a release that timed out can still land,
// and a process that had resumed such a worker would share it with the next taker.
func (n *Node) release(ctx context.Context) error {
	var leaving []*holding
	var entries []Entry
	n.locked(func() {
		if leaving = n.holdings(stateReleasing); len(leaving) == 0 || n.saveJournal() != nil {
			return
		}
		for _, h := range leaving {
			entries = append(entries, h.entry(n.recordOf(h, roleReleased, h.markMs)))
		}
	})
	if len(entries) == 0 {
		return nil
	}
	if _, err := n.store.Swap(ctx, entries); err != nil {
		return err
	}
	n.locked(func() {
		for _, h := range leaving {
			n.drop(h)
		}
	})
	n.log.Info().Ints64("workers", workersOf(leaving)).Msg("released")
	return nil
}

// shutDown stops issuing and releases every worker. No heartbeat may be running. Unless the store
// answers a read, it keeps the journal and sends nothing, so that a restart can resume.
func (n *Node) shutDown(ctx context.Context) error {
	var haltedBefore bool
	n.locked(func() {
		if haltedBefore = n.halted != nil; !haltedBefore {
			n.halt(unavailable(CodeStopping, "this node is shutting down; ask another"))
			_ = n.saveJournal() // only to spare a restart the rest of the stride
		}
	})
	if haltedBefore || len(n.allHeld()) == 0 {
		return nil
	}
	err := retryConflicts(func() error {
		if err := n.observe(ctx); err != nil {
			return err
		}
		n.locked(func() {
			for _, h := range n.holdings(stateTaking) {
				n.drop(h)
			}
			for _, h := range n.held {
				h.state = stateReleasing
			}
		})
		return n.release(ctx)
	})
	if err == nil && len(n.allHeld()) > 0 {
		err = errJournalStuck
	}
	if err != nil {
		return fmt.Errorf("cannot release the workers, which stay reserved until their leases end: %w", err)
	}
	return nil
}
