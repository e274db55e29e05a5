package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

var errDiffers = errors.New("the copy differs from the original")

// compareWith returns errDiffers unless the store has all that the original has.
func compareWith(ctx context.Context, original part, store Store) error {
	copied, err := readPart(ctx, store)
	if err != nil {
		return err
	}
	if original.Identity != nil && (copied.identity().Cluster != original.identity().Cluster || copied.NextWorker < original.NextWorker) {
		return fmt.Errorf("%w in its identity or its next worker", errDiffers)
	}
	for number, record := range original.workers {
		if found, exists := copied.workers[number]; !exists || !bytes.Equal(found, record) {
			return fmt.Errorf("%w in worker %d", errDiffers, number)
		}
	}
	for name, definition := range original.spaces {
		if !bytes.Equal(copied.spaces[name], definition) {
			return fmt.Errorf("%w in code space %s", errDiffers, name)
		}
	}
	for name, tag := range original.tags {
		found := copied.tags[name]
		if found.Next = min(found.Next, tag.Next); found != tag { // a counter that is ahead repeats nothing
			return fmt.Errorf("%w in tag %q", errDiffers, name)
		}
	}
	for key, value := range original.records {
		if !bytes.Equal(copied.records[key], value) {
			return fmt.Errorf("%w in %s", errDiffers, key)
		}
	}
	if !original.Pins.Within(copied.Pins) {
		return fmt.Errorf("%w in its pins", errDiffers)
	}
	return nil
}

// sum stands for a set of rows, in any order.
type sum struct{ count, hashes uint64 }

// compareRows returns errDiffers unless both have the same rows, as far as those are settled.
func (m *move) compareRows(ctx context.Context, original, copied rowSource, settled func(base.Key) bool) error {
	seed := maphash.MakeSeed()
	type family struct{ what, owner string }
	sums := [2]map[family]sum{{}, {}}
	for i, source := range []rowSource{original, copied} {
		var text []byte
		step := []string{"reading the original again", "reading the copy"}[i]
		err := source.counted(new(Report), m.Options, step, m.report.rows())(ctx, func(r row) error {
			var f family
			switch c, k := r.code, r.key; {
			case r.isCode():
				f, text = family{"the codes of space ", r.space}, fmt.Appendf(text[:0], "%d %d %t %s", c.Number, c.EndsMs, c.Revoked, c.Value)
			case r.isEntry():
				f, text = family{"the rows of ", r.entry.Book}, fmt.Appendf(text[:0], "%q %s", r.entry.Name, r.entry.Value)
			case settled(k):
				// Redis before 7 reports an expiry a few milliseconds late, so that is left out.
				f, text = family{what: "the idempotency keys"}, fmt.Appendf(text[:0], "%s %q %s %s %s", k.Scope, k.Name, k.Token, k.Fingerprint, k.Result)
			default:
				return nil
			}
			sums[i][f] = sum{sums[i][f].count + 1, sums[i][f].hashes + maphash.Bytes(seed, text)}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, side := range sums {
		for f := range side {
			if a, b := sums[0][f], sums[1][f]; a != b {
				return fmt.Errorf("%w in %s%s, of which it has %d for %d", errDiffers, f.what, f.owner, b.count, a.count)
			}
		}
	}
	return nil
}

// settledKeys returns the test for a key that cannot change during a comparison: one that is
// finished, and expires in neither database before the comparison is likely to end.
func settledKeys(ctx context.Context, copyTook time.Duration, databases ...Store) (func(base.Key) bool, error) {
	var latestMs int64
	for _, database := range databases {
		nowMs, err := ask(ctx, database.Now)
		if err != nil {
			return nil, err
		}
		latestMs = max(latestMs, nowMs)
	}
	untilMs := latestMs + (time.Minute + 2*copyTook).Milliseconds()
	return func(key base.Key) bool { return key.Finished && key.ExpiresMs > untilMs }, nil
}
