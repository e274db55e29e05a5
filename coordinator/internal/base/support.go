package base

import (
	"errors"
	"fmt"
	"iter"
	"strings"
)

// This file has what every implementation of the contracts needs.

// CheckKeys refuses more than MaxPage keys, and any that is empty, too long or not printable ASCII.
func CheckKeys(keys ...string) error {
	if len(keys) > MaxPage {
		return fmt.Errorf("%d keys in one call: want at most %d", len(keys), MaxPage)
	}
	for _, key := range keys {
		if key == "" || len(key) > MaxKeyBytes || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
			return fmt.Errorf("bad state key %.40q: want 1 to %d printable ASCII characters", key, MaxKeyBytes)
		}
	}
	return nil
}

// CheckWrite refuses a key or a value that is out of bounds.
func CheckWrite(key string, value []byte) error {
	if len(value) > MaxValueBytes {
		return fmt.Errorf("the value for state key %.40q has %d bytes: want at most %d", key, len(value), MaxValueBytes)
	}
	return CheckKeys(key)
}

// CheckScan refuses arguments that [Store.Scan] does not take.
func CheckScan(prefix, after string, limit int) error {
	if limit < 1 || limit > MaxPage {
		return fmt.Errorf("a scan for %d items: want 1 to %d", limit, MaxPage)
	}
	if strings.IndexByte(prefix, '/') != len(prefix)-1 {
		return fmt.Errorf("bad prefix %.40q: want none, or one that ends at its first slash", prefix)
	}
	for _, key := range []string{prefix, after} {
		if err := CheckKeys(key); key != "" && err != nil {
			return err
		}
	}
	return nil
}

// TrustedMs returns the time by which to judge that something has ended, given the store's.
func (g Guard) TrustedMs(nowMs int64) int64 {
	if g.LatestMs == 0 {
		return nowMs
	}
	return min(nowMs, g.LatestMs)
}

// AfterWrite is for an error in a call that has written something already. It replaces ErrGuard,
// which would promise that nothing was written.
func AfterWrite(err error) error {
	if errors.Is(err, ErrGuard) {
		return errors.New("the store's state changed during the call, which was carried out only in part")
	}
	return err
}

// maxBatchBytes keeps one write of rows well within any server's limit on packets, even if every
// byte has to be escaped.
const maxBatchBytes = 1 << 20

// Load passes up to MaxPage rows to write, in batches of about a megabyte. It calls write at least
// once, so that a guard is checked even if there are no rows.
func Load[Row Code | Key](rows []Row, write func([]Row) error) error {
	if len(rows) > MaxPage {
		return fmt.Errorf("%d rows in one call: want at most %d", len(rows), MaxPage)
	}
	written := false
	for batch := range batches(rows) {
		if err := write(batch); err != nil && written {
			return AfterWrite(err)
		} else if err != nil {
			return err
		}
		written = true
	}
	return nil
}

func batches[Row Code | Key](rows []Row) iter.Seq[[]Row] {
	return func(yield func([]Row) bool) {
		first, size := 0, 0
		for i, row := range rows {
			if size >= maxBatchBytes {
				if !yield(rows[first:i]) {
					return
				}
				first, size = i, 0
			}
			switch row := any(row).(type) {
			case Code:
				size += len(row.Value)
			case Key:
				size += len(row.Name) + len(row.Result)
			}
		}
		yield(rows[first:])
	}
}
