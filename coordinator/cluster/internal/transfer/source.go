package transfer

import (
	"context"
	"fmt"
	"slices"

	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// source is a store that a move leaves.
type source struct {
	Store
	state     fence.State
	heritage  fence.Heritage
	successor stored[successor]
}

// lookAtSources refuses stores that cannot be sealed, and reads the cluster. It writes only what the
// first node would: a store's fence state, and its ID.
func (m *move) lookAtSources(ctx context.Context) error {
	reports, err := inspectAll(ctx, m.left.all())
	if err != nil {
		return err
	}
	parts, err := readCluster(ctx, m.from)
	if err == nil {
		err = checkNotEmpty(ctx, m.from, parts)
	}
	for i := 0; i < len(reports) && err == nil; i++ {
		s := &source{Store: m.left.all()[i], state: reports[i].Fence}
		m.sources, err = append(m.sources, s), s.prepare(ctx, len(parts) > 1)
	}
	if err != nil {
		return err
	}
	return m.read(ctx)
}

func (s *source) prepare(ctx context.Context, besideAnother bool) (err error) {
	if !s.state.Sealed() {
		// This refuses a store that is fenced, and gives a state to one that has none.
		operator := fence.NewOperator(s.Store)
		for _, need := range []fence.Need{fence.NeedGrant, fence.NeedWorker} {
			if err := operator.Do(ctx, need, func(context.Context) error { return nil }); err != nil {
				return err
			}
		}
		report, err := inspect(ctx, s.Store)
		if err != nil {
			return err
		}
		s.state = report.Fence
	}
	// Otherwise the other store could come to know this one by an ID that the copy lacks.
	if besideAnother {
		if err := do(ctx, func(ctx context.Context) error { return placement.GiveID(ctx, s.Store) }); err != nil {
			return err
		}
	}
	s.heritage = s.state.Heritage(0)
	s.successor, err = readKey[successor](ctx, s.Store, successorKey)
	return err
}

// seal ends every grant of the old stores. A loss that their nodes report makes the copy a fenced one.
func (m *move) seal(ctx context.Context) error {
	m.OnProgress("waiting for the nodes", 0, 0)
	for _, s := range m.sources {
		report, err := fence.NewOperator(s.Store).Seal(ctx, m.to.String(), m.Grace)
		if err != nil {
			return err
		}
		s.state, m.report.Fenced = report.Fence, m.report.Fenced || !report.LostFrom.IsZero()
		if s.heritage, err = heritageOf(ctx, s.Store, s.state); err != nil {
			return err
		}
		if !report.LostFrom.IsZero() {
			s.heritage.CopiedMs = min(s.heritage.CopiedMs, report.LostFrom.UnixMilli())
		}
	}
	return checkUsers(ctx, m.from.all()[0], m.report.Merged) // one may have started meanwhile
}

func (m *move) receipts() (ids []string) {
	for _, t := range m.targets {
		if t.receipt.exists() {
			ids = append(ids, t.receipt.Value.ID)
		}
	}
	return ids
}

// checkSuccessor refuses a second copy of a store whose first may be in use: both would grant the same.
func (m *move) checkSuccessor() error {
	for _, s := range m.sources {
		if next := s.successor; next.exists() && !slices.Equal(next.Value.Receipts, m.receipts()) {
			return fmt.Errorf("%s was moved to %s, which may have granted things since; move on from there, or if that is lost, export this store and import it",
				s.Address(), next.Value.Address)
		}
	}
	return nil
}

// isCommitted reports whether the targets are the successors of all the old stores. It follows checkSuccessor.
func (m *move) isCommitted() bool {
	return !slices.ContainsFunc(m.sources, func(s *source) bool { return !s.successor.exists() })
}

// commit makes the targets the only successors. It fails if a failover has undone a seal.
func (m *move) commit(ctx context.Context) error {
	for _, s := range m.sources {
		if err := s.successor.write(s.state.Guard(ctx), s.Store, successorKey, successor{Receipts: m.receipts(), Address: m.to.String()}); err != nil {
			return err
		}
	}
	return nil
}

func (m *move) markDone(ctx context.Context) error {
	for _, s := range m.sources {
		if next := s.successor.Value; !next.Done {
			next.Done = true
			if err := s.successor.write(ctx, s.Store, successorKey, next); err != nil {
				return err
			}
		}
	}
	return nil
}
