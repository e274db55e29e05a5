package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
)

const safeGapAdvice = "A safe N is the most values that any one counter or code space can have served since the store's history ends, " +
	"plus 2000000 (or two steps, if that is more) for each process that has served it since, plus any jump that it has made since. " +
	"See the plan first: a large gap can exhaust a code space"

func storeRecoverCommand() *cli.Command {
	return &cli.Command{
		Name:  "recover",
		Usage: "Move every counter past what a store has lost, and lift its fence",
		Description: `Without --yes it prints the plan and changes nothing. It works on the stores that are fenced, or
on all if none is, as after a restore that nothing noticed. Start the nodes first, so that they sign.

Examples:
  firn store recover
  firn store recover --yes
  firn store recover --gap 50000000 --yes`,
		Flags: append(storeFlags(),
			valueFlag("gap", "a margin, from what the nodes report", "the `NUMBER` of values that every counter and code space skips"),
			switchFlag("yes", "carry the plan out"),
			failoverGraceFlag(),
		),
		Action: recoverStores,
	}
}

func parseGap(text string) (*int64, error) {
	gap, err := parseNumber[int64](text)
	if err == nil && gap < 0 {
		err = fmt.Errorf("%d is negative: want the number of values to skip", gap)
	}
	return &gap, err
}

func recoverStores(c *cli.Context) error {
	flags := flagReader{Context: c}
	config := cluster.RecoverConfig{Gap: read(&flags, "gap", nil, parseGap), Grace: flags.failoverGrace()}
	return administer(&flags, storeChoice.openExisting, func(stores *cluster.Stores) error {
		bar := newProgressBar()
		bar.show("reading the counters", -1)
		plans, err := stores.PlanRecovery(c.Context, config)
		bar.erase()
		if errors.Is(err, cluster.ErrNoWitness) && !slices.ContainsFunc(plans, func(p cluster.Recovery) bool { return p.State != fenceOpen }) {
			return errors.New("the store is open and no loss is known, so there is nothing to recover. " +
				"If you have restored it, start the nodes with their data folders, or give --gap N. " + safeGapAdvice)
		}
		if unwritten := writePlans(c.App.Writer, plans, config.Gap != nil); err != nil || unwritten != nil {
			return cmp.Or(withRecoveryAdvice(err), unwritten)
		}
		if !c.Bool("yes") {
			printNote(c, "nothing was changed; add --yes to carry this plan out")
			return nil
		}
		return carryOutRecovery(c, stores, config)
	})
}

func withRecoveryAdvice(err error) error {
	_, moved := errors.AsType[*coordinator.UnavailableError](err)
	switch {
	case err == nil || moved:
		return err
	case errors.Is(err, cluster.ErrNoWitness):
		return fmt.Errorf("%w; start the nodes with their data folders, so that they sign, or give --gap N. %s", err, safeGapAdvice)
	}
	return withStoreAdvice(err)
}

func carryOutRecovery(c *cli.Context, stores *cluster.Stores, config cluster.RecoverConfig) error {
	bar := newProgressBar()
	config.OnProgress = func(_ string, moved, total int) {
		if moved == 0 {
			bar.erase()
			printNote(c, fmt.Sprintf("fencing the store, and giving the nodes up to %s to sign; if you stop this now, it stays fenced until you run this again", config.Grace))
		} else {
			bar.show(fmt.Sprintf("%d of %d counters", moved, total), float64(moved)/float64(total))
		}
	}
	done, err := stores.Recover(c.Context, config)
	bar.erase()
	unwritten := writeOutcomes(c.App.Writer, done, config.Gap != nil)
	for _, recovery := range done {
		if recovery.Lifted || len(recovery.Jumps) > 0 {
			printNote(c, "wrote to "+recovery.Store)
		}
	}
	if err != nil && len(done) > 0 && !errors.Is(err, cluster.ErrNoWitness) {
		return fmt.Errorf("%w; the store may stay fenced until you run this again with the same flags", err)
	}
	return cmp.Or(withRecoveryAdvice(err), unwritten)
}
