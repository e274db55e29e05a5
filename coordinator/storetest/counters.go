package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/segment"
)

// CounterStore is a store of counters and pins.
type CounterStore interface {
	segment.Source

	// Pin stores value under key unless the key has one, and returns what it has now. An empty
	// value only reads, giving "" if there is none, and creates nothing. Keys are [a-z0-9-]+.
	Pin(ctx context.Context, key, value string) (string, error)
}

// RunCounters checks a store against the contract of [CounterStore]. Its argument is as for [Run].
// All checks but one run in a store that has no worker identity.
func RunCounters(t *testing.T, open func(t *testing.T) (connect func() CounterStore)) {
	t.Helper()
	runChecks(t, open, func(c clients[CounterStore]) *counterSuite { return &counterSuite{c} }, []namedCheck[*counterSuite]{
		{"an empty store has no tags and no pins", noCounters},
		{"tags read back as created", tagsReadBack},
		{"an invalid tag is refused", invalidTags},
		{"a name is taken in every case and found in one", exactNames},
		{"tags are found by name", foundTags},
		{"large values are kept exactly", largeValues},
		{"an update that fails or changes nothing writes nothing", idleUpdates},
		{"a pin keeps its first value", firstPin},
		{"an ended context writes nothing", endedCounterContext},
		{"worker records are left alone", workersUntouched},
		{"racing creates have one winner", racingTagCreates},
		{"creates that arrive together each get their own answer", sharedTagCreates},
		{"racing updates never overlap", racingTagUpdates},
		{"racing pins agree", racingPins},
	})
}

type counterSuite struct{ clients[CounterStore] }

func plainTag(name string) segment.Tag { return segment.Tag{Name: name, Next: 1, Step: 10, Delta: 1} }

func addOne(tag segment.Tag) (int64, error) { return tag.Next + 1, nil }

func (s *counterSuite) create(tag segment.Tag) segment.Tag {
	s.Helper()
	s.wantErr(s.store.CreateTag(s.Context(), tag), nil)
	return tag
}

// wantTags checks that the store has these tags and no others.
func (s *counterSuite) wantTags(want ...segment.Tag) {
	s.Helper()
	names, err := s.peer.TagNames(s.Context())
	s.wantErr(err, nil)
	if len(names) != len(want) {
		s.Fatalf("got tags %q, want %+v", names, want)
	}
	for _, tag := range want {
		got, err := segment.Read(s.Context(), s.peer, tag.Name)
		if err != nil || got != tag || !slices.Contains(names, tag.Name) {
			s.Fatalf("got %+v and error %v among %q, want %+v", got, err, names, tag)
		}
	}
}

func (s *counterSuite) wantUnknown(name string) {
	s.Helper()
	err := s.store.UpdateTag(s.Context(), name, func(tag segment.Tag) (int64, error) {
		s.Errorf("looking for %q found %+v", name, tag)
		return addOne(tag)
	})
	if !errors.Is(err, segment.ErrUnknownTag) {
		s.Fatalf("looking for %q gave %v, want %v", name, err, segment.ErrUnknownTag)
	}
}

func (s *counterSuite) wantPin(store CounterStore, key, value, want string) {
	s.Helper()
	if got, err := store.Pin(s.Context(), key, value); err != nil || got != want {
		s.Fatalf("Pin(%q, %q) gave %q and error %v, want %q", key, value, got, err, want)
	}
}

func noCounters(s *counterSuite) {
	s.wantUnknown("orders")
	s.wantPin(s.store, "counters", "", "")
	s.wantTags()
}

func tagsReadBack(s *counterSuite) {
	tags := []segment.Tag{
		{Name: "least", Next: 0, Step: 1, Delta: 1},
		{Name: "greatest", Next: math.MaxInt64, Step: math.MaxInt32, Delta: 1 << 20, Remainder: 1<<20 - 1},
		{Name: "strict", Next: 7, Step: 3, Delta: 1, Strict: true},
		{Name: "odd", Next: 100, Step: 50, Delta: 2, Remainder: 1, Strict: true},
	}
	// Names that a store might cut short, read as numbers, or take for its own.
	for _, name := range []string{
		strings.Repeat("N", 128), strings.Repeat("N", 127) + "x", "_", "7", "007", "7e0", "a..", "a.b", "a_b", "a:b", "a-b",
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-", "format", "config", "firn:tags", "null",
	} {
		tags = append(tags, plainTag(name))
	}
	for _, tag := range tags {
		s.create(tag)
	}
	s.wantTags(tags...)

	// An update changes Next alone, on its own tag alone.
	for i := range tags {
		tags[i].Next = int64(1000 + i)
		s.wantErr(s.store.UpdateTag(s.Context(), tags[i].Name, func(segment.Tag) (int64, error) { return tags[i].Next, nil }), nil)
	}
	s.wantTags(tags...)
}

func invalidTags(s *counterSuite) {
	for _, tag := range []segment.Tag{
		plainTag(""), plainTag(".."), plainTag("a/b"), plainTag("it's"), plainTag("订单"), plainTag(strings.Repeat("n", 129)),
		{Name: "no-step", Delta: 1}, {Name: "no-delta", Step: 1},
	} {
		s.wantErr(s.store.CreateTag(s.Context(), tag), segment.ErrInvalid)
	}
	s.wantTags()
}

func exactNames(s *counterSuite) {
	tag := s.create(plainTag("Orders"))
	for _, name := range []string{"Orders", "orders", "ORDERS"} {
		s.wantErr(s.peer.CreateTag(s.Context(), segment.Tag{Name: name, Next: 99, Step: 9, Delta: 3, Strict: true}), segment.ErrTagExists)
	}
	for _, name := range []string{"orders", "ORDERS", "Orders ", "Órders", "Order", "Order_", "Order%", "Orders/", "", "../config", "' OR 1=1 --"} {
		s.wantUnknown(name)
	}
	s.wantTags(tag)
}

func foundTags(s *counterSuite) {
	finder, ok := s.peer.(segment.Finder)
	if !ok {
		s.Skip("not a segment.Finder")
	}
	want := func(anyCase bool, names []string, want ...segment.Tag) {
		s.Helper()
		got, err := finder.FindTags(s.Context(), names, anyCase)
		slices.SortFunc(got, func(a, b segment.Tag) int { return strings.Compare(a.Name, b.Name) })
		if err != nil || !slices.Equal(got, want) {
			s.Fatalf("looking for %.12q, in any case %v, gave %+v and error %v; want %+v", names[:min(len(names), 9)], anyCase, got, err, want)
		}
	}
	names := []string{"orders", "ORDERS", "Order_", "Orders ", "Órders", "../config", ".format", ""}
	want(false, names)
	want(true, names)
	orders := s.create(segment.Tag{Name: "Orders", Next: 1 << 60, Step: 5, Delta: 3, Remainder: 2, Strict: true})
	want(false, names)
	want(true, names, orders)
	want(true, nil)

	users := s.create(plainTag("users"))
	for len(names) < 998 {
		names = append(names, fmt.Sprint("unknown", len(names)))
	}
	names = append(names, "Orders", "users")
	want(false, names, orders, users)
	want(true, names, orders, users)
}

// largeValues steps by one where a float64 cannot tell neighbours apart.
func largeValues(s *counterSuite) {
	tag := s.create(plainTag("large"))
	for _, next := range []int64{1 << 31, 1 << 53, 1<<53 + 1, 1<<53 + 2, math.MaxInt64 - 1, math.MaxInt64} {
		s.wantErr(segment.Advance(s.Context(), s.store, tag.Name, next), nil)
		tag.Next = next
		s.wantTags(tag)
	}
}

func idleUpdates(s *counterSuite) {
	tag := s.create(plainTag("orders"))
	refusal := errors.New("refused by the update")
	s.wantErr(s.store.UpdateTag(s.Context(), tag.Name, func(segment.Tag) (int64, error) { return 99, refusal }), refusal)
	s.wantTags(tag)
	s.wantErr(s.store.UpdateTag(s.Context(), tag.Name, func(stored segment.Tag) (int64, error) { return stored.Next, nil }), nil)
	s.wantTags(tag)

	// Neither left a lock behind, and the next update starts from the peer's write.
	s.wantErr(s.peer.UpdateTag(s.Context(), tag.Name, addOne), nil)
	s.wantErr(s.store.UpdateTag(s.Context(), tag.Name, addOne), nil)
	tag.Next += 2
	s.wantTags(tag)
}

func firstPin(s *counterSuite) {
	first := `zk://Host:2181/"雪" 'x' \ ` + strings.Repeat("long ", 200)
	s.wantPin(s.store, "leases", "", "")
	s.wantPin(s.store, "leases", first, first)
	s.wantPin(s.peer, "leases", "later", first)
	s.wantPin(s.peer, "leases", "", first)
	for _, key := range []string{"leases-2", "0", "-", "format"} {
		s.wantPin(s.store, key, "", "")
		s.wantPin(s.store, key, "of "+key, "of "+key)
	}
	s.wantTags(s.create(plainTag("leases")))
	s.wantPin(s.peer, "leases", "", first)
}

func endedCounterContext(s *counterSuite) {
	tag := s.create(plainTag("orders"))
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, namesErr := s.store.TagNames(ctx)
	_, pinErr := s.store.Pin(ctx, "leases", "x")
	for _, err := range []error{namesErr, pinErr, s.store.CreateTag(ctx, plainTag("other")), s.store.UpdateTag(ctx, tag.Name, addOne)} {
		s.wantErr(err, context.Canceled)
	}
	s.wantTags(tag)
	s.wantPin(s.peer, "leases", "", "")
}

func workersUntouched(s *counterSuite) {
	workers, ok := s.store.(coordinator.Store)
	if !ok {
		s.Skip("not a coordinator.Store")
	}
	list := func() coordinator.Snapshot {
		snapshot, err := workers.List(s.Context(), "")
		s.wantErr(err, nil)
		return snapshot
	}
	use := func(name string) segment.Tag {
		before := list()
		tag := s.create(plainTag(name))
		s.wantErr(s.store.UpdateTag(s.Context(), name, addOne), nil)
		s.wantPin(s.store, name, "x", "x")
		if after := list(); !reflect.DeepEqual(after, before) {
			s.Fatalf("counters turned %+v into %+v", before, after)
		}
		tag.Next++
		return tag
	}
	early := use("early")
	s.wantErr(workers.Init(s.Context(), parentAsIdentity), nil)
	_, err := workers.Create(s.Context(), "a", []byte("x"), roomy)
	s.wantErr(err, nil)
	s.wantTags(early, use("late"))
	s.wantPin(s.peer, "early", "", "x")
}
