package sqlstore

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/internal/group"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// testSharedTrips puts calls with every kind of outcome into one transaction.
func testSharedTrips(t *testing.T, s *Store) {
	ctx := t.Context()
	claim := func(scope, name, token string, hold time.Duration) *claimCall {
		return &claimCall{key: once.Key{Scope: scope, Name: name}, claim: once.Claim{Token: token, Hold: hold, Retention: time.Hour}}
	}
	check(t, s.queues.claims.Trip(ctx, []*claimCall{claim("s", "held", "old", time.Hour), claim("s", "lapsed", "old", time.Millisecond)}, true))
	time.Sleep(5 * time.Millisecond)
	claims := []*claimCall{
		claim("s", "new", "a", time.Hour), claim("s", "held", "b", time.Hour), claim("other", "held", "c", time.Hour),
		claim("s", "lapsed", "d", time.Hour), claim("s", "lapsed", "e", time.Hour), claim("s", "new", "f", time.Hour), claim("s", "NEW", "g", time.Hour),
	}
	check(t, s.queues.claims.Trip(ctx, slices.Clone(claims), true))
	for i, want := range []string{"a", "old", "c", "d", "d", "a", "g"} {
		if got := claims[i].entry.Token; got != want {
			t.Errorf("claim %d: the key is held by %s, want %s", i, got, want)
		}
	}

	var finishes []*finishCall
	for _, c := range append(claims, claims[0]) {
		finishes = append(finishes, &finishCall{key: c.key, token: c.claim.Token, result: fmt.Append(nil, len(finishes)), retention: time.Hour})
	}
	check(t, s.queues.finishes.Trip(ctx, slices.Clone(finishes), true))
	for i, want := range []string{"0", "stale", "2", "3", "stale", "stale", "6", "0"} {
		entry, err := s.Claim(ctx, finishes[i].key, once.Claim{Token: "late", Hold: time.Hour})
		if check(t, err); finishes[i].stale != (want == "stale") || want != "stale" && string(entry.Result) != want {
			t.Errorf("finish %d: stale %t, and the key has %+v; want %s", i, finishes[i].stale, entry, want)
		}
	}

	check(t, errors.Join(s.CreateTag(ctx, plainTag("order")), s.CreateTag(ctx, plainTag("user"))))
	refuse := func(segment.Tag) (int64, error) { return 99, segment.ErrExhausted }
	updates := []*updateCall{{name: "order", update: increment}, {name: "ORDER", update: increment}, {name: "user", update: refuse}, {name: "order", update: increment}}
	check(t, s.queues.updates.Trip(ctx, slices.Clone(updates), true))
	user, err := segment.Read(ctx, s, "user")
	if check(t, err); readOrder(t, s).Next != 3 || user.Next != 1 || !errors.Is(updates[1].err, segment.ErrUnknownTag) || !errors.Is(updates[2].err, segment.ErrExhausted) {
		t.Errorf("got %+v and %+v, with the errors %v and %v", readOrder(t, s), user, updates[1].err, updates[2].err)
	}

	check(t, s.PutCodes(ctx, "links", []int64{1}, []byte("first"), 0))
	err = s.queues.puts.Trip(ctx, []*putCall{{"links", []int64{2}, []byte("x"), 0}, {"links", []int64{1}, []byte("x"), 0}}, false)
	if _, lookUpErr := s.CodeValue(ctx, "links", 2); !errors.Is(err, group.ErrSplit) || !errors.Is(lookUpErr, shortcode.ErrUnknownCode) {
		t.Errorf("a new code beside a stored one: %v, and then %v", err, lookUpErr)
	}
}

func testLockedTag(t *testing.T, address string) {
	s := openURL(t, address)
	check(t, errors.Join(s.CreateTag(t.Context(), plainTag("order")), s.CreateTag(t.Context(), plainTag("locked"))))
	holder, err := openURL(t, address).begin(t.Context(), writing)
	check(t, err)
	defer holder.discard()
	holder.exec("UPDATE leaf_alloc SET max_id = 100 WHERE biz_tag = 'locked'")

	var waiting, others errgroup.Group
	for range 2 * serverLanes {
		waiting.Go(func() error { return s.UpdateTag(t.Context(), "locked", increment) })
		others.Go(func() error { return s.UpdateTag(t.Context(), "order", increment) })
	}
	check(t, others.Wait())
	holder.exec("COMMIT") // which fails if the server has had to end the transaction
	check(t, errors.Join(holder.err, waiting.Wait()))
}
