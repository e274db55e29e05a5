package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// Export writes all that the stores hold. They may be in use.
func Export(ctx context.Context, stores Stores, out io.Writer, options Options) (Report, error) {
	report := Report{Stores: stores.addresses()}
	before, err := inspectAll(ctx, stores.all())
	if err != nil {
		return Report{}, err
	}
	heritages := make([]fence.Heritage, len(before))
	for i, store := range stores.all() {
		if heritages[i], err = heritageOf(ctx, store, before[i].Fence); err != nil {
			return Report{}, err
		}
		if before[i].Fence.Sealed() {
			options.OnNotice(fmt.Sprintf("warning: %s has been moved to %s, and has nothing that happened there", store.Address(), before[i].MovedTo))
		}
	}
	parts, err := readCluster(ctx, stores)
	if err != nil {
		return Report{}, err
	}
	if err := checkNotEmpty(ctx, stores, parts); err != nil {
		return Report{}, err
	}

	e := newEncoder(out)
	if err := rowsOf(stores.Database, ownersIn(parts)).counted(&report, options, "exporting", 0)(ctx, e.writeRow); err != nil {
		return Report{}, err
	}
	// The counters are read again after the rows, so that no code or number lies above its counter.
	if parts, err = readCluster(ctx, stores); err != nil {
		return Report{}, err
	}
	after, err := inspectAll(ctx, stores.all())
	if err != nil {
		return Report{}, err
	}
	for i := range parts {
		if parts[i].Heritage = heritages[i]; before[i].Fence.Exists() && after[i].Fence.Incarnation != before[i].Fence.Incarnation {
			return Report{}, fmt.Errorf("the server of %s changed during the export; run it again", after[i].Store)
		}
	}
	report.count(parts...)
	return report, e.finish(parts)
}

// inspectAll returns the fence of each store that is to be copied.
func inspectAll(ctx context.Context, stores []Store) (reports []fence.Report, _ error) {
	for _, store := range stores {
		report, err := inspect(ctx, store)
		if err != nil && !errors.Is(err, base.ErrNoTable) { // such a store has no fence to copy
			return nil, err
		}
		if report.Fence.Filling() {
			return nil, fmt.Errorf("an import or a move into %s has not finished; run that again first", store.Address())
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func inspect(ctx context.Context, store Store) (fence.Report, error) {
	report, err := fence.NewOperator(store).Inspect(ctx)
	if err != nil {
		return fence.Report{}, fmt.Errorf("cannot read %s: %w", store.Address(), err)
	}
	return report, nil
}

// heritageOf writes the store's clock, so later reads see all that was acknowledged before the call.
func heritageOf(ctx context.Context, store Store, s fence.State) (fence.Heritage, error) {
	nowMs, err := ask(ctx, store.Now)
	if err != nil {
		return fence.Heritage{}, fmt.Errorf("cannot read the clock of %s: %w", store.Address(), err)
	}
	if s.Phase == fence.Fenced || s.Phase == fence.InDoubt || s.Sealed() && s.Lost != (fence.Span{}) {
		nowMs = min(nowMs, s.KeptUntilMs())
	} else if s.Sealed() {
		nowMs = min(nowMs, s.RaisedAtMs)
	}
	return s.Heritage(nowMs), nil
}

// checkNotEmpty keeps a wrong flag from giving a backup, or a move, of nothing.
func checkNotEmpty(ctx context.Context, stores Stores, parts []part) error {
	for _, p := range parts {
		if !p.isEmpty() {
			return nil
		}
	}
	if found, err := keysOf(stores.Database).any(ctx); found || err != nil {
		return err
	}
	return fmt.Errorf("there is nothing of firn's in %s; name the stores of the nodes", stores)
}
