package register

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

const (
	// witnessPrefix is followed by a space's name, in the key-value table beside its counter.
	witnessPrefix   = "witness/"
	witnessPatience = 15 * time.Second
	witnessPoll     = 50 * time.Millisecond
)

// witnessing has how far commands have reserved a space's counter, and how far a node has noted that.
type witnessing struct {
	versioned
	Asked int64 `json:"asked"`
	Seen  int64 `json:"seen"`
}

var errFencedMeanwhile = errors.New("the store was fenced meanwhile, and may have lost these codes or their batch; " +
	"once it is open, revoke any that were printed, and issue new ones under another batch name")

// inspect returns the zero report for a store that has no fence.
func (c Command) inspect(ctx context.Context) (report fence.Report, err error) {
	err = bounded(ctx, func(ctx context.Context) (err error) {
		report, err = c.Counters.Gate.(*fence.Operator).Inspect(ctx)
		return err
	})
	if errors.Is(err, base.ErrNoTable) {
		err = nil
	}
	return report, err
}

// checkNotFenced fails if the store has been fenced since before.
func (c Command) checkNotFenced(ctx context.Context, before fence.Report) error {
	after, err := c.inspect(ctx)
	if err == nil && after.Fence.Generation != before.Fence.Generation {
		return errFencedMeanwhile
	}
	return err
}

// awaitWitness waits until a node has noted that the counter is at next. If none is running it only
// asks, for the first that starts. It fails if the store has been fenced since before.
func (c Command) awaitWitness(ctx context.Context, before fence.Report, next int64) error {
	seen := false
	for giveUpAt := time.Now().Add(witnessPatience); ; time.Sleep(witnessPoll) {
		err := bounded(ctx, func(ctx context.Context) (err error) {
			seen, err = c.askForWitness(ctx, next)
			return err
		})
		if err != nil && !errors.Is(err, base.ErrChanged) && !errors.Is(err, base.ErrNoTable) {
			return err
		} else if seen || len(before.Running) == 0 || time.Now().After(giveUpAt) {
			break
		}
		c.OnProgress("waiting for a node to note the codes", 0, 0)
	}
	err := c.checkNotFenced(ctx, before)
	if err == nil && !seen {
		c.OnNotice("warning: no running node has noted these codes, so a failover that loses them, or a restore of an earlier backup, could issue them again")
	}
	return err
}

func (c Command) askForWitness(ctx context.Context, next int64) (seen bool, _ error) {
	reading, err := c.Counters.Base().Get(ctx, witnessPrefix+c.name())
	if err != nil {
		return false, err
	}
	item := reading.Items[0]
	w, err := decode[witnessing](item.Key, string(item.Value))
	if err != nil || w.Asked >= next {
		return w.Seen >= next, err
	}
	return false, c.Counters.writeWitnessing(ctx, item, next, w.Seen)
}

func (s Store) writeWitnessing(ctx context.Context, item base.Item, asked, seen int64) error {
	return s.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		_, err := s.Base().Swap(ctx, item.Key, item.Version, []byte(encode(witnessing{versioned{format}, asked, seen})))
		return err
	})
}

// Witness has a node note the counters that commands have asked for. noteSpace notes a space's definition.
func Witness(ctx context.Context, store fence.Store, watch *fence.Watch, noteSpace func(ctx context.Context, name string) error) (failure error) {
	answer := func(item base.Item) error {
		w, err := decode[witnessing](item.Key, string(item.Value))
		if err != nil || w.Seen >= w.Asked {
			return err
		}
		space := strings.TrimPrefix(item.Key, witnessPrefix)
		if err := noteSpace(ctx, space); err != nil {
			return err
		}
		next, err := watch.Witness(ctx, counterOf(space))
		if err == nil && next > w.Seen {
			err = Store{store, watch}.writeWitnessing(ctx, item, w.Asked, next)
		}
		return err
	}
	for after := ""; ; {
		items, err := store.Base().Scan(ctx, witnessPrefix, after, base.MaxPage)
		for _, item := range items {
			if after = item.Key; ctx.Err() == nil {
				failure = cmp.Or(failure, answer(item))
			}
		}
		if err != nil || len(items) < base.MaxPage {
			return cmp.Or(err, failure)
		}
	}
}
