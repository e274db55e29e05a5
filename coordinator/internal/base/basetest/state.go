package basetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// awkwardKeys differ in ways that a collation, a pattern or a path could blur.
var awkwardKeys = []string{
	"fence", "Fence", "fence ", " ", ".", "..", "%", "%2F", "@lost", "*", "?", `\`, `'"`, "~", ".format", "index", "/", "//", "/a",
	"lost", "lost.", "lost0", "lost/", "lost/.", "lost/..", "lost/%", "lost//", "lost/1/a", "lost/1/A", "lost/1/a-b", "lost/1/a.b",
	"lost/1/a:b", "lost/1/a_b", "lost/1%2Fa", "lost/10/a", "lost/2/a", "lost/~", "Lost/1", "l_st/1", "holders/a", "holders/B",
	"holders/b", "holderz/a", strings.Repeat("%", base.MaxKeyBytes),
}

func (s *suite) wantItems(got []base.Item, want ...base.Item) {
	s.Helper()
	if len(got) != len(want) || len(got) > 0 && !reflect.DeepEqual(got, want) {
		s.Fatalf("got items %.2000s, want %.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// scanAll returns every page of a scan, joined.
func (s *suite) scanAll(prefix, after string, limit int) (all []base.Item) {
	s.Helper()
	for {
		page, err := s.peer.Scan(s.ctx, prefix, after, limit)
		s.check(err)
		if len(page) > limit || len(page) > 0 && page[0].Key <= after {
			s.Fatalf("a scan for %d items after %q gave %d, from %q", limit, after, len(page), page[0].Key)
		}
		if all = append(all, page...); len(page) < limit {
			return all
		}
		after = page[len(page)-1].Key
	}
}

func itemsByVersion(s *suite) {
	for _, key := range []string{"fence", "holders/a"} {
		s.wantItems(s.get(key).Items, base.Item{Key: key})
		s.wantErr(errOf(s.state.Swap(s.ctx, key, 1, nil)), base.ErrChanged)
		s.wantErr(s.state.Delete(s.ctx, key, 0), base.ErrChanged)
		s.wantErr(s.state.Delete(s.ctx, key, 1), base.ErrChanged)

		var item base.Item
		for version, value := range []string{"first", "second", "second"} {
			beforeMs := s.nowMs()
			item = s.swap(key, int64(version), value)
			if afterMs := s.nowMs(); item.Version != int64(version)+1 || string(item.Value) != value || item.WrittenMs < beforeMs || item.WrittenMs > afterMs {
				s.Fatalf("a swap of version %d between %d and %d gave %+v", version, beforeMs, afterMs, item)
			}
			s.wantItems(s.get(key).Items, item)
		}
		for _, wrong := range []int64{-1, 0, 2, 4, 1<<32 + 3} {
			s.wantErr(errOf(s.state.Swap(s.ctx, key, wrong, nil)), base.ErrChanged)
			s.wantErr(s.state.Delete(s.ctx, key, wrong), base.ErrChanged)
		}
		s.wantItems(s.get(key, "absent", key).Items, item, base.Item{Key: "absent"}, item)

		s.check(s.state.Delete(s.ctx, key, 3))
		s.wantItems(s.get(key).Items, base.Item{Key: key})
		s.wantItems(s.scanAll("", "", 10))
		s.check(s.state.Delete(s.ctx, key, s.swap(key, 0, "again").Version))
	}
}

func anyKeyAndValue(s *suite) {
	var want []base.Item
	for _, key := range awkwardKeys {
		want = append(want, s.swap(key, 0, key))
	}
	s.wantItems(s.get(awkwardKeys...).Items, want...)
	for version, value := range [][]byte{nil, everyByte(base.MaxValueBytes)} {
		item := s.swap("value", int64(version), string(value))
		if s.wantItems(s.get("value").Items, item); !bytes.Equal(item.Value, value) {
			s.Fatalf("a value of %d bytes came back changed", len(value))
		}
	}
}

func scansInOrder(s *suite) {
	s.wantItems(s.scanAll("lost/", "", 1))
	var all []base.Item
	for _, key := range awkwardKeys {
		all = append(all, s.swap(key, 0, key))
	}
	slices.SortFunc(all, func(a, b base.Item) int { return strings.Compare(a.Key, b.Key) })
	for _, prefix := range []string{"", "lost/", "holders/", "/", "l_st/", "none/"} {
		for after, limit := range map[string]int{"": 3, "a": 1, "lost/": base.MaxPage, "lost/1/a-": 2, "m": 5} {
			want := slices.DeleteFunc(slices.Clone(all), func(item base.Item) bool { return !strings.HasPrefix(item.Key, prefix) || item.Key <= after })
			s.wantItems(s.scanAll(prefix, after, limit), want...)
		}
	}
}

func longScan(s *suite) {
	want := make([]base.Item, base.MaxPage+20)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range want {
		group.Go(func() (err error) {
			want[i], err = s.state.Swap(s.ctx, fmt.Sprintf("lost/1/tag%04d", i), 0, nil)
			return err
		})
	}
	s.check(group.Wait())
	s.wantItems(s.scanAll("lost/", "", 300), want...)

	page, err := s.peer.Scan(s.ctx, "lost/", "", base.MaxPage)
	s.check(err)
	s.wantItems(page, want[:base.MaxPage]...)
	s.check(s.state.Delete(s.ctx, want[base.MaxPage].Key, 1))
	s.check(s.state.Delete(s.ctx, want[0].Key, 1))
	rest := slices.Concat(want[base.MaxPage+1:], []base.Item{s.swap("lost/2/new", 0, "")})
	s.wantItems(s.scanAll("lost/", page[len(page)-1].Key, 7), rest...)
}

func badCalls(s *suite) {
	item := s.swap("fence", 0, "open")
	bad := []error{
		errOf(s.state.Swap(s.ctx, "fence", 1, make([]byte, base.MaxValueBytes+1))),
		errOf(s.state.Get(s.ctx, slices.Repeat([]string{"fence"}, base.MaxPage+1)...)),
		errOf(s.state.Scan(s.ctx, "", "", 0)), errOf(s.state.Scan(s.ctx, "", "", base.MaxPage+1)),
		errOf(s.state.Scan(s.ctx, "lost", "", 1)), errOf(s.state.Scan(s.ctx, "lost/1/", "", 1)), errOf(s.state.Scan(s.ctx, "", "\x00", 1)),
	}
	for _, key := range []string{"", "a\x00", "a\n", "é", strings.Repeat("a", base.MaxKeyBytes+1)} {
		bad = append(bad, errOf(s.state.Get(s.ctx, key)), errOf(s.state.Swap(s.ctx, key, 0, nil)), s.state.Delete(s.ctx, key, 1))
	}
	for i, err := range bad {
		if err == nil || errors.Is(err, base.ErrChanged) {
			s.Errorf("bad call %d gave error %v", i, err)
		}
	}
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	for _, err := range []error{
		errOf(s.state.Get(ended, "fence")), errOf(s.state.Scan(ended, "", "", 1)), errOf(s.state.Describe(ended)),
		errOf(s.state.Swap(ended, "fence", 1, nil)), s.state.Delete(ended, "fence", 1),
	} {
		s.wantErr(err, context.Canceled)
	}
	s.wantItems(s.scanAll("", "", 10), item)
}

// racingSwaps starts on an empty store, so its clients also race to set the table up.
func racingSwaps(s *suite) {
	clients := []base.Store{s.state, s.peer, s.connect().Base(), s.connect().Base()}
	for version := range int64(5) {
		var winners atomic.Int64
		var group errgroup.Group
		for _, client := range clients {
			group.Go(func() error {
				_, err := client.Swap(s.ctx, "holders/a", version, nil)
				if err == nil {
					winners.Add(1)
				} else if errors.Is(err, base.ErrChanged) {
					return nil
				}
				return err
			})
		}
		if s.check(group.Wait()); winners.Load() != 1 {
			s.Fatalf("%d swaps of version %d won", winners.Load(), version)
		}
	}
}

func incarnationAndDescription(s *suite) {
	description, err := s.state.Describe(s.ctx)
	s.check(err)
	if len(description.Settings) == 0 {
		s.Error("no settings are described")
	}
	first, err := s.state.Get(s.ctx)
	s.check(err)
	s.fill()
	isServer := s.database != nil && !s.state.Local()
	if later := s.get("fence"); later.Incarnation != first.Incarnation || (first.Incarnation != "") != isServer {
		s.Errorf("got the incarnations %q and %q", first.Incarnation, later.Incarnation)
	}
}

func listsNames(s *suite) {
	list := func() string {
		pins, pinsErr := s.peer.(base.Lister).Pins(s.ctx)
		spaces, spacesErr := s.peer.(base.Lister).SpaceNames(s.ctx)
		s.check(errors.Join(pinsErr, spacesErr))
		return fmt.Sprint(pins, spaces)
	}
	if got := list(); got != "map[] []" {
		s.Errorf("an empty store lists %s", got)
	}
	s.check(errors.Join(errOf(s.store.Pin(s.ctx, "leases-0", "there")), errOf(s.store.Pin(s.ctx, "id", "here")),
		s.store.CreateSpace(s.ctx, "links", []byte("one")), s.store.CreateSpace(s.ctx, "coupons", []byte("two"))))
	if got, want := list(), "map[id:here leases-0:there] [coupons links]"; got != want {
		s.Errorf("got %s, want %s", got, want)
	}
}
