package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

const (
	reservedLabel = "reserved"
	// maxFill bounds the records that a reservation makes, also for the numbers that it passes.
	maxFill = 8192
)

// ReserveWorkers keeps firn from ever taking the numbers, so that a generator outside it may use
// them. It works before a cluster is founded, and may be repeated. If one of the numbers is held it
// reserves none, unless that was taken meanwhile. [ReleaseForeign] hands a number back.
func ReserveWorkers(ctx context.Context, store Store, workers []int64) error {
	wanted := map[int64]bool{}
	for _, worker := range workers {
		if worker < 0 {
			return fmt.Errorf("worker %d: want 0 or more", worker)
		}
		wanted[worker] = true
	}
	if len(wanted) > maxFill {
		return fmt.Errorf("%d workers: reserve at most %d", len(wanted), maxFill)
	}
	return operate(ctx, store, fence.NeedGrant, func(ctx context.Context) error {
		return retryConflicts(func() error { return reserve(ctx, store, maps.Clone(wanted)) })
	})
}

// operate runs a command's writes to the records, unless the store is fenced.
func operate(ctx context.Context, store Store, need fence.Need, write func(context.Context) error) error {
	fenced, ok := store.(fence.Store)
	if !ok {
		return write(ctx)
	}
	err := fence.NewOperator(fenced).Do(ctx, need, write)
	if refusal, ok := errors.AsType[*fence.FencedError](err); ok {
		return unavailable(CodeStoreFenced, "%s", refusal.Message)
	}
	return err
}

func reserve(ctx context.Context, store Store, missing map[int64]bool) error {
	storeMs, err := store.Now(ctx)
	if err != nil {
		return err
	}
	snapshot, err := store.List(ctx, "")
	if err != nil {
		return err
	}
	if err := checkInLayout(snapshot, missing); err != nil {
		return err
	}
	var changes []Entry
	for _, entry := range snapshot.Entries {
		r, author := parseRecord(entry.Data)
		if missing[entry.Worker] && author == byFirn { // firn takes no other kind of record as it is
			if err := checkUnheld(entry.Worker, r, min(storeMs, time.Now().UnixMilli())); err != nil {
				return err
			}
			// Without its token the record would look never taken, and so lost to a node that once had it.
			entry.Data = record{Role: roleReserved, TimestampMs: r.TimestampMs, ReservedUntilMs: r.ReservedUntilMs, Token: r.Token, Serial: r.Serial, FromMs: r.FromMs}.encode()
			changes = append(changes, entry)
		}
		delete(missing, entry.Worker)
	}
	if err := addReserved(ctx, store, snapshot, missing); err != nil {
		return err
	}
	for _, entry := range changes {
		if _, err := store.Swap(ctx, []Entry{entry}); err != nil {
			return err
		}
	}
	return nil
}

func checkInLayout(snapshot Snapshot, workers map[int64]bool) error {
	if snapshot.Identity == nil {
		return nil
	}
	_, layout, err := readLayout(snapshot)
	for worker := range workers {
		if err == nil && worker >= layout.Workers() {
			err = fmt.Errorf("worker %d is not in the cluster's layout, %s, whose last is %d", worker, layout, layout.Workers()-1)
		}
	}
	return err
}

func checkUnheld(worker int64, r record, nowMs int64) error {
	switch {
	case r.floorMs() <= nowMs+strandedFromMs && r.Role == roleReleased, r.floorMs() <= nowMs:
		return nil
	case r.Role == roleReleased:
		return fmt.Errorf("worker %d may be in use until %s; reserve it after that", worker, formatTime(r.floorMs()))
	}
	return fmt.Errorf("worker %d is held by %q until %s, and IDs that it has issued may repeat another generator's; stop that holder cleanly, then reserve the number before it starts again",
		worker, r.Holder, formatTime(r.floorMs()))
}

// addReserved makes the records of numbers that have none. A store that gives numbers out in order
// needs one for each number on the way too. Those are born reserved, which is safe if this is cut short.
func addReserved(ctx context.Context, store Store, snapshot Snapshot, missing map[int64]bool) error {
	if len(missing) == 0 {
		return nil
	}
	numbers, reserved := slices.Sorted(maps.Keys(missing)), record{Role: roleReserved}.encode()
	last := numbers[len(numbers)-1]
	numbered, takesAnyNumber := store.(NumberedStore)
	if !takesAnyNumber && last-snapshot.NextWorker >= maxFill {
		return fmt.Errorf("%s numbers workers in order, and has reached %d; reserve none that is over %d beyond that", store.Address(), snapshot.NextWorker, maxFill)
	}
	if snapshot.Parent == 0 && snapshot.Identity == nil {
		if err := store.Init(ctx, func(int64) []byte { return nil }); err != nil {
			return err
		}
	}
	if takesAnyNumber {
		for _, worker := range numbers {
			if _, err := numbered.CreateAt(ctx, worker, reserved); err != nil {
				return err
			}
		}
		return nil
	}
	for next := snapshot.NextWorker; next <= last; next++ {
		entry, err := store.Create(ctx, reservedLabel, reserved, math.MaxInt32)
		if err == nil && !missing[entry.Worker] {
			entry.Data = record{Role: roleReleased}.encode()
			_, err = store.Swap(ctx, []Entry{entry})
		}
		if err != nil || entry.Worker != next {
			return cmp.Or(err, ErrConflict) // a node has taken the next number, which may be a wanted one
		}
	}
	return nil
}
