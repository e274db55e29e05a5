package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

// maxCopies bounds how often a move copies. A write that was under way at the seal can spoil one copy.
const maxCopies = 3

// move is one run of Move.
type move struct {
	Options
	// from is the whole cluster. Of its stores, left are those that are replaced, and to replace them.
	from, left, to Stores
	// sources has one for each store that is left, and targets for each new one.
	sources []*source
	targets []*target
	// parts are of the stores that are left, and owners of the whole cluster, both as last read.
	parts  []part
	owners owners
	report Report
}

// Move seals the stores that are not among the new ones, copies them, compares, and opens the copy.
func Move(ctx context.Context, from, to Stores, options Options) (Report, error) {
	m := &move{Options: options, from: from}
	var err error
	if m.left, m.to, err = withoutKept(from, to); err != nil {
		return Report{}, err
	}
	m.report.Stores = m.to.addresses()
	run, err := m.plan(ctx)
	if err != nil {
		return Report{}, err
	}
	if err = run(ctx); err == nil {
		err = m.markDone(ctx)
	}
	if err != nil {
		return Report{}, fmt.Errorf("the move has not finished, and can be run again: %w", explainRace(err))
	}
	return m.report, nil
}

// withoutKept takes out the store that both sides name. That cannot be sealed, so it must keep its jobs.
func withoutKept(from, to Stores) (left, fresh Stores, _ error) {
	same := func(a, b Store) bool { return a != nil && b != nil && a.Address() == b.Address() }
	sameZooKeeper, sameDatabase := same(from.ZooKeeper, to.ZooKeeper), same(from.Database, to.Database)
	switch both := len(from.all())+len(to.all()) == 4; {
	case !sameZooKeeper && !sameDatabase:
		return from, to, nil
	case slices.Equal(from.addresses(), to.addresses()):
		return left, fresh, fmt.Errorf("the old and the new stores are the same, %s", from)
	case both && sameZooKeeper:
		return Stores{Database: from.Database}, Stores{Database: to.Database}, nil
	case both:
		return Stores{ZooKeeper: from.ZooKeeper}, Stores{ZooKeeper: to.ZooKeeper}, nil
	case sameZooKeeper:
		return left, fresh, errors.New("a ZooKeeper root that stays in use cannot give up or take over the counters; move to a new root, which may be on the same servers")
	}
	return left, fresh, errors.New("a database that stays in use cannot give up or take over the leases; move to a new database, which may be on the same server")
}

// plan makes every check that can refuse the move, and returns what is left to do.
func (m *move) plan(ctx context.Context) (run func(context.Context) error, _ error) {
	m.OnProgress("checking the stores", 0, 0)
	if err := m.lookAtSources(ctx); err != nil {
		return nil, err
	}
	var err error
	if m.targets, err = lookAt(ctx, m.to, m.sources[0].state.Store); err != nil {
		return nil, err
	}
	if err := m.checkSuccessor(); err != nil {
		return nil, err
	}
	first := m.targets[0]
	m.report.Merged = first.receipt.Value.Merge
	if m.isCommitted() && (m.sources[0].successor.Value.Done || !m.report.Merged && !slices.ContainsFunc(m.targets, (*target).isFilling)) {
		m.report.AlreadyDone, m.report.Fenced = true, first.state.Phase != fence.Open
		return func(context.Context) error { return nil }, nil
	}

	arranged, err := m.arrange(ctx)
	if err != nil {
		return nil, err
	}
	run = func(ctx context.Context) error { return m.fill(ctx, arranged) }
	for i, t := range m.targets {
		if m.report.Merged || !t.canFill(arranged[i]) && (!t.isFilled() || !m.isCommitted()) {
			if run, err = m.planMerge(ctx, t); err != nil {
				return nil, err
			}
			break
		}
	}
	return run, checkUsers(ctx, m.from.all()[0], m.report.Merged)
}

func (t *target) isFilling() bool { return t.state.Filling() }

// read reads the cluster, and keeps the parts of the stores that are left.
func (m *move) read(ctx context.Context) error {
	parts, err := readCluster(ctx, m.from)
	if err != nil {
		return err
	}
	m.parts, m.owners = nil, ownersIn(parts)
	for _, s := range m.sources {
		p := partOf(parts, kindOf(s.Store))
		p.Heritage = s.heritage
		m.parts = append(m.parts, p)
	}
	return nil
}

// arrange returns what each target is to hold, as the old stores were last read.
func (m *move) arrange(ctx context.Context) ([]part, error) {
	// With a database among the new stores, or one that is kept, every row has a place.
	if m.to.Database == nil && (m.left.Database != nil || m.from.Database == nil) {
		hasRows, err := rowsOf(m.left.Database, m.owners).any(ctx)
		if err == nil {
			err = checkNeedsNoDatabase(m.parts, hasRows)
		}
		if err != nil {
			return nil, err
		}
	}
	return arrange(m.parts, m.to)
}

// fill is a move to empty stores.
func (m *move) fill(ctx context.Context, arranged []part) (err error) {
	reason := "the store was moved from " + m.left.String()
	// A target that is not being filled was opened by an earlier run, which was then interrupted.
	for i, t := range m.targets {
		if !t.isFilled() {
			if err := t.begin(ctx, arranged[i], reason); err != nil {
				return err
			}
		}
	}
	if err := m.seal(ctx); err != nil {
		return err
	}
	err = untilSame(func() (err error) {
		arranged, err = m.copyAndCompare(ctx)
		return err
	})
	if err == nil && !likeForLike(m.parts, m.to) {
		err = pinAnew(ctx, arranged, m.to)
	}
	if err == nil {
		err = m.commit(ctx)
	}
	// The store of the leases comes last, so that a node which gets a worker has everything.
	for i, t := range slices.Backward(m.targets) {
		if err == nil && t.isFilling() {
			err = t.finish(ctx, arranged[i], reason, m.report.Fenced)
		}
	}
	m.report.count(arranged...)
	return err
}

func untilSame(copyAndCompare func() error) (err error) {
	for range maxCopies {
		if err = copyAndCompare(); !errors.Is(err, errDiffers) {
			return err
		}
	}
	return fmt.Errorf("%w, so something that knows no fence, such as Leaf, is writing to one of them; stop that", err)
}

func (m *move) copyAndCompare(ctx context.Context) (arranged []part, err error) {
	began := time.Now()
	if arranged, err = m.reread(ctx); err != nil {
		return nil, err
	}
	rows := rowsOf(m.left.Database, m.owners)
	for i, t := range m.targets {
		if t.isFilling() {
			if err := t.fill(ctx, arranged[i], rows.counted(&m.report, m.Options, "copying", 0)); err != nil {
				return nil, err
			}
		}
	}

	if database := m.targets[len(m.targets)-1]; m.left.Database != nil && m.to.Database != nil && database.isFilling() {
		settled, err := settledKeys(ctx, time.Since(began), m.left.Database, m.to.Database)
		if err != nil {
			return nil, err
		}
		if err := m.compareRows(ctx, rows, rowsOf(m.to.Database, m.owners), settled); err != nil {
			return nil, err
		}
	}
	// Commands write only parts, so those are compared last, when a late write has had the most time.
	if arranged, err = m.reread(ctx); err != nil {
		return nil, err
	}
	for i, t := range m.targets {
		if t.isFilling() {
			if err := compareWith(ctx, arranged[i], t.Store); err != nil {
				return nil, err
			}
		}
	}
	return arranged, nil
}

func (m *move) reread(ctx context.Context) ([]part, error) {
	if err := m.read(ctx); err != nil {
		return nil, err
	}
	return m.arrange(ctx)
}
