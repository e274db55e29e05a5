package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
)

const safeGapAdvice = "A safe N is the most values that any one counter or code space, or all the keys of one tag, can have served since the store's history ends, " +
	"plus 2000000 (or two steps, if that is more) for each process that has served it since, plus any jump that it has made since. " +
	"See the plan first: a large gap can exhaust a code space"

// Recover prints the plan of a recovery and, if it is confirmed, carries it out.
func Recover(ctx context.Context, stores *cluster.Stores, config cluster.RecoverConfig, confirmed bool) error {
	bar := cli.NewProgressBar()
	bar.Show("reading the counters", -1)
	plans, err := stores.PlanRecovery(ctx, config)
	bar.Erase()
	if errors.Is(err, cluster.ErrNoWitness) && !slices.ContainsFunc(plans, func(p cluster.Recovery) bool { return p.State != report.StateOpen }) {
		return errors.New("the store is open and no loss is known, so there is nothing to recover. " +
			"If you have restored it, start the nodes with their data folders, or give --gap N. " + safeGapAdvice)
	}
	if err := cmp.Or(withRecoveryAdvice(err), report.Plans(plans, config.Gap != nil)); err != nil {
		return err
	}
	if !confirmed {
		cli.Note("nothing was changed; add --yes to carry this plan out")
		return nil
	}
	return carryOutRecovery(ctx, stores, config)
}

func withRecoveryAdvice(err error) error {
	if errors.Is(err, cluster.ErrNoWitness) {
		return fmt.Errorf("%w; start the nodes with their data folders, so that they sign, or give --gap N. %s", err, safeGapAdvice)
	}
	return advice.ForStore(err)
}

func carryOutRecovery(ctx context.Context, stores *cluster.Stores, config cluster.RecoverConfig) error {
	bar := cli.NewProgressBar()
	config.OnProgress = func(_ string, moved, total int) {
		if moved == 0 {
			bar.Erase()
			cli.Notef("fencing the store, and giving the nodes up to %s to sign; if you stop this now, it stays fenced until you run this again", config.Grace)
		} else {
			bar.Show(fmt.Sprintf("%d of %d counters", moved, total), float64(moved)/float64(total))
		}
	}
	done, err := stores.Recover(ctx, config)
	bar.Erase()
	unwritten := report.Outcomes(done, config.Gap != nil)
	for _, recovery := range done {
		if recovery.Lifted || len(recovery.Jumps) > 0 {
			cli.Note("wrote to " + recovery.Store)
		}
	}
	if err != nil && len(done) > 0 && !errors.Is(err, cluster.ErrNoWitness) {
		return fmt.Errorf("%w; the store may stay fenced until you run this again with the same flags", err)
	}
	return cmp.Or(withRecoveryAdvice(err), unwritten)
}
