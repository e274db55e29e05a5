package storetest

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
)

// roomy is a limit that no test reaches.
const roomy = 1 << 20

// Run checks a store against the contract of [coordinator.Store], and of
// [coordinator.NumberedStore] if it is one.
//
// Each call of open prepares a new, empty store, and returns a function that connects one more
// client to it. Both arrange their own cleanup.
func Run(t *testing.T, open func(t *testing.T) (connect func() coordinator.Store)) {
	t.Helper()
	for _, check := range []struct {
		name string
		run  func(*suite)
	}{
		{"an empty store reads as empty and takes no record", emptyStore},
		{"Init keeps the first identity", firstIdentity},
		{"records read back as written", readBack},
		{"any label works", anyLabel},
		{"List keeps the records of its label", listByLabel},
		{"Create stops at the limit", createLimit},
		{"Swap is all or nothing", atomicSwap},
		{"an ended context writes nothing", endedContext},
		{"racing Inits agree", racingInits},
		{"racing Creates share no number", racingCreates},
		{"racing Swaps lose no update", racingSwaps},
		{"CreateAt takes a chosen number once", createAt},
	} {
		t.Run(check.name, func(t *testing.T) {
			connect := open(t)
			check.run(&suite{T: t, store: connect(), connect: connect})
		})
	}
	t.Run("Address tells stores apart", func(t *testing.T) {
		connect := open(t)
		first, same, other := connect().Address(), connect().Address(), open(t)().Address()
		if first != same || first == other {
			t.Errorf("one store is %q and %q, and another is %q", first, same, other)
		}
	})
}

// suite is one check's store, with helpers that fail the test on an error.
type suite struct {
	*testing.T
	store   coordinator.Store
	connect func() coordinator.Store
}

func (s *suite) wantErr(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("got error %v, want %v", got, want)
	}
}

func (s *suite) wantEntries(got []coordinator.Entry, want ...coordinator.Entry) {
	s.Helper()
	if !slices.EqualFunc(got, want, func(a, b coordinator.Entry) bool { return reflect.DeepEqual(a, b) }) {
		s.Fatalf("got entries %+v, want %+v", got, want)
	}
}

// wantTimely checks that a write's time lies within it: the stores run on this machine's clock.
func (s *suite) wantTimely(write func() (int64, error)) {
	s.Helper()
	beforeMs := time.Now().UnixMilli()
	gotMs, err := write()
	s.wantErr(err, nil)
	if afterMs := time.Now().UnixMilli(); gotMs < beforeMs || gotMs > afterMs {
		s.Fatalf("the write's time is %d, want %d to %d", gotMs, beforeMs, afterMs)
	}
}

func (s *suite) init() {
	s.Helper()
	s.wantErr(s.store.Init(s.Context(), parentAsIdentity), nil)
}

func (s *suite) create(label, data string) coordinator.Entry {
	s.Helper()
	entry, err := s.store.Create(s.Context(), label, []byte(data), roomy)
	s.wantErr(err, nil)
	return entry
}

// list goes through a new client, to see what the store holds and not what a client remembers.
func (s *suite) list() coordinator.Snapshot {
	s.Helper()
	snapshot, err := s.connect().List(s.Context(), "")
	s.wantErr(err, nil)
	return snapshot
}

func (s *suite) read(keys ...string) coordinator.Snapshot {
	s.Helper()
	snapshot, err := s.store.Read(s.Context(), keys)
	s.wantErr(err, nil)
	return snapshot
}

func parentAsIdentity(parent int64) []byte { return strconv.AppendInt(nil, parent, 10) }

func emptyStore(s *suite) {
	wantEmpty := func() {
		for _, got := range []coordinator.Snapshot{s.read("0", "a-0000000000"), s.list()} {
			if got.Identity != nil || len(got.Entries) != 0 || got.Parent != 0 || got.NextWorker != 0 {
				s.Fatalf("got %+v, want an empty snapshot", got)
			}
		}
	}
	wantEmpty()
	for range 2 {
		s.wantTimely(func() (int64, error) { return s.store.Now(s.Context()) })
	}
	if _, err := s.store.Create(s.Context(), "a", []byte("x"), roomy); err == nil || errors.Is(err, coordinator.ErrPoolFull) {
		s.Fatalf("Create without a parent gave %v", err)
	}
	wantEmpty()
}

func firstIdentity(s *suite) {
	s.init()
	first := s.list()
	if first.Parent == 0 || !bytes.Equal(first.Identity, parentAsIdentity(first.Parent)) {
		s.Fatalf("got identity %q under parent %d", first.Identity, first.Parent)
	}
	entry := s.create("a", "x")
	s.wantErr(s.connect().Init(s.Context(), func(int64) []byte { return []byte("later") }), nil)
	second := s.read(entry.Key)
	if second.Parent != first.Parent || !bytes.Equal(second.Identity, first.Identity) || second.NextWorker != 1 {
		s.Fatalf("a second Init turned %+v into %+v", first, second)
	}
	s.wantEntries(second.Entries, entry)
}

func readBack(s *suite) {
	s.init()
	// Labels fall and numbers pass 9, so that sorting keys as text gives the wrong order.
	var entries []coordinator.Entry
	for i := range int64(12) {
		data := strings.Repeat("\x00\xff'\n", int(i))
		entry := s.create(string(rune('z'-i)), data)
		if next := s.read().NextWorker; entry.Worker != i || string(entry.Data) != data || next != i+1 {
			s.Fatalf("record %d is %+v, and the next is %d", i, entry, next)
		}
		entries = append(entries, entry)
	}
	s.wantEntries(s.list().Entries, entries...)
	s.wantEntries(s.read().Entries)
	missing := []string{"", "99", "a-0000000099", "-1", "../config", "a\x00-1", "' OR 1=1 --"}
	s.wantEntries(s.read(append(missing, entries[3].Key, entries[11].Key)...).Entries, entries[3], entries[11])
}

func anyLabel(s *suite) {
	s.init()
	var entries []coordinator.Entry
	for _, label := range []string{
		"", ".", "..", "/", "a/../b", "web-1:8080", "web-1:8080", "[::1]:80", "x-0000000007", "雪 ❄️🏔",
		"\x00\n\x7f\u0085\ue000\uffff\xff", "'; DROP TABLE firn_workers; --", strings.Repeat("é", 1<<20),
	} {
		entries = append(entries, s.create(label, "x"))
	}
	s.wantEntries(s.list().Entries, entries...)
}

func listByLabel(s *suite) {
	s.init()
	s.create("web-10", "other")
	mine := s.create("web-1", "mine")
	snapshot, err := s.store.List(s.Context(), "web-1")
	s.wantErr(err, nil)
	s.wantEntries(slices.DeleteFunc(snapshot.Entries, func(e coordinator.Entry) bool { return e.Key != mine.Key }), mine)
}

func createLimit(s *suite) {
	s.init()
	first := s.create("a", "x")
	for _, limit := range []int64{-1, 0, 1} {
		_, err := s.store.Create(s.Context(), "b", []byte("x"), limit)
		s.wantErr(err, coordinator.ErrPoolFull)
	}
	last, err := s.store.Create(s.Context(), "b", []byte("x"), 2)
	s.wantErr(err, nil)
	s.wantEntries(s.list().Entries, first, last)
}

func atomicSwap(s *suite) {
	s.init()
	a, b, bystander := s.create("a", "a0"), s.create("b", "b0"), s.create("c", "c0")
	a.Data, b.Data = []byte("a1"), []byte("b1")
	s.wantTimely(func() (int64, error) { return s.store.Swap(s.Context(), []coordinator.Entry{a, b}) })
	a.Version++
	b.Version++
	s.wantEntries(s.list().Entries, a, b, bystander)

	good := coordinator.Entry{Key: a.Key, Worker: a.Worker, Version: a.Version, Data: []byte("a2")}
	for _, bad := range []coordinator.Entry{
		{Key: b.Key, Version: b.Version - 1}, {Key: b.Key, Version: b.Version + 1}, {Key: b.Key, Version: -1},
		{Key: b.Key, Version: b.Version + 1<<32}, {Key: b.Key + "9"}, {Key: ""}, {Key: "../config"}, good,
	} {
		for _, entries := range [][]coordinator.Entry{{good, bad}, {bad, good}} {
			_, err := s.store.Swap(s.Context(), entries)
			s.wantErr(err, coordinator.ErrConflict)
		}
	}
	s.wantEntries(s.list().Entries, a, b, bystander)
}

func endedContext(s *suite) {
	s.init()
	entry := s.create("a", "x")
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, nowErr := s.store.Now(ctx)
	_, readErr := s.store.Read(ctx, nil)
	_, listErr := s.store.List(ctx, "")
	_, createErr := s.store.Create(ctx, "b", []byte("x"), roomy)
	_, swapErr := s.store.Swap(ctx, []coordinator.Entry{entry})
	for _, err := range []error{nowErr, readErr, listErr, createErr, swapErr, s.store.Init(ctx, parentAsIdentity)} {
		s.wantErr(err, context.Canceled)
	}
	s.wantEntries(s.list().Entries, entry)
}
