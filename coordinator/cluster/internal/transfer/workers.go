package transfer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/firn-id/firn/coordinator"
)

// A store gives out numbers in order, so each number that has no record in the original gets one of these.
const (
	// lostRecord is for a number that was given out. No node can read it, so none ever takes it.
	lostRecord = `"this worker's record was missing from the store that this one is a copy of"`
	// unusedRecord is for a number that nobody has had, below that of a fixed worker.
	unusedRecord = `{"ip":"","port":"","timestamp":0,"reservedUntil":0,"holder":"","role":"released","token":""}`
)

// record is what a copy needs to know of a worker's record, which may be Leaf's.
type record struct {
	IP, Port, Holder, Role           string
	Timestamp, ReservedUntil, Serial int64
}

// parseRecord gives the zero record for one that cannot be read.
func parseRecord(data []byte) (r record) {
	if json.Unmarshal(data, &r) != nil {
		return record{}
	}
	return r
}

// label lets the holder find its record by its name in ZooKeeper. Leaf's name is its address.
func (r record) label() string {
	if r.Holder == "" && r.IP != "" {
		return r.IP + ":" + r.Port
	}
	return cmp.Or(r.Holder, "unclaimed")
}

// identityUnder returns the identity for records that have another parent.
func (p part) identityUnder(parent int64) []byte {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(p.Identity, &fields) // checkIdentity has passed
	fields["parent"] = strconv.AppendInt(nil, parent, 10)
	data, _ := json.Marshal(fields)
	return data
}

// writeWorkers gives the store each record under its own number.
func writeWorkers(ctx context.Context, want part, store Store, write writer) error {
	if want.Identity == nil {
		return nil
	}
	snapshot, err := listWorkers(ctx, store)
	if err != nil {
		return err
	}
	numbers, end := slices.Sorted(maps.Keys(want.workers)), want.NextWorker
	numbered, takesAnyNumber := store.(coordinator.NumberedStore)
	if !takesAnyNumber && len(numbers) > 0 {
		end = max(end, numbers[len(numbers)-1]+1)
	}
	for number := snapshot.NextWorker; number < end; number++ {
		data, exists := want.workers[number]
		if !exists && number < want.NextWorker {
			data = []byte(lostRecord)
		} else if !exists {
			data = []byte(unusedRecord)
		}
		err := write(ctx, func(ctx context.Context) error {
			_, err := store.Create(ctx, parseRecord(data).label(), data, number+1)
			return err
		})
		if err != nil && !errors.Is(err, coordinator.ErrPoolFull) { // which means that an earlier run has made it
			return fmt.Errorf("worker %d: %w", number, err)
		}
	}
	fixed, _ := slices.BinarySearch(numbers, end)
	for _, number := range numbers[fixed:] {
		err := write(ctx, func(ctx context.Context) error {
			_, err := numbered.CreateAt(ctx, number, want.workers[number])
			return err
		})
		if err != nil && !errors.Is(err, coordinator.ErrConflict) {
			return fmt.Errorf("worker %d: %w", number, err)
		}
	}
	return updateWorkers(ctx, want, store, write)
}

// updateWorkers rewrites the records that have changed since an earlier run copied them.
func updateWorkers(ctx context.Context, want part, store Store, write writer) error {
	snapshot, err := listWorkers(ctx, store)
	for i := 0; i < len(snapshot.Entries) && err == nil; i++ {
		entry := snapshot.Entries[i]
		if data, exists := want.workers[entry.Worker]; exists && !bytes.Equal(data, entry.Data) {
			entry.Data = data
			err = write(ctx, func(ctx context.Context) error {
				_, err := store.Swap(ctx, []coordinator.Entry{entry})
				return err
			})
		}
	}
	return err
}
