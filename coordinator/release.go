package coordinator

import (
	"context"
	"errors"
	"fmt"

	"github.com/firn-id/firn/coordinator/internal/fence"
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
	permit, err := n.permit(fence.NeedWrite)
	if err != nil {
		return errBehind
	}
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
	if _, err := n.store.Swap(permit.Context(ctx), entries); err != nil {
		return n.guardFailed(err)
	}
	n.locked(func() {
		for _, h := range leaving {
			n.drop(h)
		}
	})
	n.log.Info().Ints64("workers", workersOf(leaving)).Msg("released")
	return nil
}

// shutDown stops issuing, releases every worker and leaves the roll. No heartbeat may be running.
// Unless the store answers a read, it keeps the journal and sends nothing, so that a restart can resume.
func (n *Node) shutDown(ctx context.Context) error {
	err := n.stopIssuing(ctx)
	if n.watch != nil {
		_ = n.watch.Leave(ctx) // its peers take a silent holder off the roll
	}
	return err
}

func (n *Node) stopIssuing(ctx context.Context) error {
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
	err := n.releaseAll(ctx)
	for i := 0; i < conflictRetries && (errors.Is(err, ErrConflict) || errors.Is(err, errBehind)); i++ {
		err = n.releaseAll(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot release the workers, which stay reserved until their leases end: %w", err)
	}
	return nil
}

func (n *Node) releaseAll(ctx context.Context) error {
	if _, err := n.permit(fence.NeedWrite); err != nil {
		if err := n.watch.CatchUp(ctx); err != nil {
			return err
		}
		if n.whyFenced(fence.NeedWrite) != nil {
			return nil // the records have been moved, and are reserved in their new store
		}
	}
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
	err := n.release(ctx)
	if err == nil && len(n.allHeld()) > 0 {
		err = errJournalStuck
	}
	return err
}
