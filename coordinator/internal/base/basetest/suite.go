// Package basetest checks a store against the contracts of package base.
package basetest

import (
	"context"
	"errors"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Store is what each of firn's stores is.
type Store interface {
	base.Provider
	coordinator.Store
	segment.Source
	shortcode.Catalog
	Pin(ctx context.Context, key, value string) (string, error)
}

// database is what every store but ZooKeeper is as well.
type database interface {
	shortcode.Vault
	once.Ledger
}

// Run checks a store. Each check calls open for an empty store, and gets a function that connects
// one more client to it.
func Run[S Store](t *testing.T, open func(t *testing.T) (connect func() S)) {
	t.Helper()
	for _, check := range []struct {
		name          string
		run           func(*suite)
		needsDatabase bool
	}{
		{"an item is created, swapped and deleted by version", itemsByVersion, false},
		{"any key holds any value", anyKeyAndValue, false},
		{"a scan pages through one prefix in the order of bytes", scansInOrder, false},
		{"a long scan sees what changes between its pages", longScan, false},
		{"input out of bounds and an ended context change nothing", badCalls, false},
		{"racing swaps have one winner", racingSwaps, false},
		{"clients agree on the incarnation and get a description", incarnationAndDescription, false},
		{"every write obeys its guard", writesObeyGuards, false},
		{"a guard comes before any answer from the data", guardsComeFirst, false},
		{"a guard fails on an empty store", guardOnEmptyStore, false},
		{"a guard goes by the value, not the version", guardOutlastsRewrites, false},
		{"pins and spaces are listed", listsNames, false},
		{"nothing ends later than a guard trusts the clock", limitedTrust, true},
		{"codes load and read back exactly", codesRoundTrip, true},
		{"retiring codes spares the live, and brings no end forward", retiringCodes, true},
		{"only codes that ended long enough ago lose their values, and nothing else", droppingValues, true},
		{"idempotency keys load and read back exactly", keysRoundTrip, true},
		{"full pages of the largest rows load and read back", largestRows, true},
		{"a book's rows are told apart byte for byte", booksRoundTrip, true},
		{"racing updates of a book lose nothing", racingBookUpdates, true},
		{"a tag's step changes, and nothing else", settingAStep, false},
	} {
		t.Run(check.name, func(t *testing.T) {
			connect := open(t)
			s := &suite{T: t, ctx: t.Context(), store: connect(), connect: func() Store { return connect() }}
			s.state, s.peer = s.store.Base(), connect().Base()
			if s.database, _ = s.store.(database); s.database != nil {
				s.rows = s.state.(base.Rows)
			} else if check.needsDatabase {
				return
			}
			check.run(s)
		})
	}
}

// suite is one check's store. A check writes through state and reads through peer, another client.
type suite struct {
	*testing.T
	ctx         context.Context
	store       Store
	state, peer base.Store
	connect     func() Store
	database    database  // nil for ZooKeeper
	rows        base.Rows // likewise
}

func (s *suite) wantErr(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("got error %v, want %v", got, want)
	}
}

func (s *suite) check(err error) {
	s.Helper()
	s.wantErr(err, nil)
}

func (s *suite) swap(key string, version int64, value string) base.Item {
	s.Helper()
	item, err := s.state.Swap(s.ctx, key, version, []byte(value))
	s.check(err)
	return item
}

func (s *suite) get(keys ...string) base.Reading {
	s.Helper()
	reading, err := s.peer.Get(s.ctx, keys...)
	s.check(err)
	return reading
}

func (s *suite) nowMs() int64 {
	s.Helper()
	nowMs, err := s.store.Now(s.ctx)
	s.check(err)
	return nowMs
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }

// everyByte returns data that runs through all values of a byte.
func everyByte(length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(i)
	}
	return data
}
