package coordinator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	backfillLabel = "backfill"
	// pastLeadMs lets a past hold the tick that the clock is in, which is a second long at most.
	pastLeadMs = 1000
)

// Past describes the time of a cluster's workers before now, from which old rows can get IDs.
type Past struct {
	Layout     snowflake.Layout
	Datacenter int64
	// UntilMs is where the past ends, in Unix ms.
	UntilMs int64

	identity identity
}

// ReadPast returns the past of the store's cluster. It takes no worker.
func ReadPast(ctx context.Context, store Store) (Past, error) {
	storeMs, err := store.Now(ctx)
	if err != nil {
		return Past{}, err
	}
	snapshot, err := store.Read(ctx, nil)
	if err != nil {
		return Past{}, err
	}
	if snapshot.Identity == nil {
		return Past{}, fmt.Errorf("%w: %s has no cluster yet, and so no layout; start a node on it first", ErrIncompatible, store.Address())
	}
	id, layout, err := readLayout(snapshot)
	return Past{layout, id.Datacenter, min(storeMs, time.Now().UnixMilli()) + pastLeadMs, id}, err
}

// TakeWorker returns a worker that nobody has ever had, and grants the caller its window from the
// epoch to UntilMs. The same write releases it, so nodes may use it for later times.
func (p Past) TakeWorker(ctx context.Context, store Store) (worker int64, err error) {
	used := record{Holder: backfillLabel, Role: roleReleased, Token: randomToken(), ReservedUntilMs: p.UntilMs, Serial: p.UntilMs - pastLeadMs}.encode()
	err = operate(ctx, store, fence.NeedPast, func(ctx context.Context) error {
		return retryConflicts(func() (err error) {
			worker, err = p.take(ctx, store, used)
			return err
		})
	})
	if err != nil {
		return 0, err
	}
	// If the parent was made anew meanwhile, the number is some other holder's.
	snapshot, err := store.Read(ctx, nil)
	if lost := (memory{cluster: p.identity}).loss(snapshot); err == nil && lost != "" {
		err = unavailable(CodeClusterLost, "the cluster is lost: %s", lost)
	}
	return worker, err
}

// take prefers a new number, since running nodes notice if a store forgets one.
func (p Past) take(ctx context.Context, store Store, used []byte) (int64, error) {
	snapshot, err := store.List(ctx, "")
	if err != nil {
		return 0, err
	}
	var untouched []Entry
	for _, entry := range snapshot.Entries {
		switch r, author := parseRecord(entry.Data); {
		case author != byFirn || entry.Worker >= p.Layout.Workers():
		case r.Token == "" && r.floorMs() == 0:
			untouched = append(untouched, entry)
		case entry.Worker >= snapshot.NextWorker && r.Holder != "":
			return 0, fmt.Errorf("%w: worker %d was chosen by hand, so %s cannot know which numbers other hosts have used", ErrIncompatible, entry.Worker, store.Address())
		}
	}
	entry, err := store.Create(ctx, backfillLabel, used, p.Layout.Workers())
	if !errors.Is(err, ErrPoolFull) {
		return entry.Worker, err
	}
	if len(untouched) == 0 {
		return 0, fmt.Errorf("%w: each of the %d has been used or is reserved, and a backfill needs one that never was", ErrPoolFull, p.Layout.Workers())
	}
	// Nodes take these from the low end, also in any writes that the store has lost.
	slices.Reverse(untouched)
	entry = untouched[rand.N(len(untouched)/2+1)]
	entry.Data = used
	_, err = store.Swap(ctx, []Entry{entry})
	return entry.Worker, err
}
