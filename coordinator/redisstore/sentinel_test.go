package redisstore

import (
	"context"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

func TestSentinel(t *testing.T) {
	t.Parallel()
	ctx, old := t.Context(), storetest.NewRedis(t)
	replica, err := old.StartReplica()
	check(t, err)
	defer replica.Close()
	sentinel, frozen := storetest.NewSentinel(t, old), storetest.NewProxy(t, old.Addr())
	frozen.Blackhole()
	direct := old.NewURL(t)
	address := sentinel.URL(t, direct, frozen.Addr())
	s := open(t, address)
	list(t, s)
	fill(t, s)
	before, err := s.Base().Get(ctx)
	check(t, err)
	check(t, replica.CatchUp())
	check(t, sentinel.AwaitReplica())

	// The old primary stays up, and its connections open.
	check(t, sentinel.Failover())
	storetest.Eventually(t, "the store is on the new primary", func() bool {
		reading, err := s.Base().Get(ctx)
		return err == nil && reading.Incarnation != before.Incarnation
	})
	wantErr(t, segment.Advance(base.WithGuard(ctx, base.Guard{Incarnation: before.Incarnation}), s, orders.Name, 50), base.ErrGuard)
	check(t, segment.Advance(ctx, s, orders.Name, 100))
	wantNext(t, open(t, strings.Replace(direct, old.Addr(), replica.Addr(), 1)), 100)

	address = sentinel.URL(t, direct)
	for wrong, cause := range map[string]string{
		strings.Replace(address, "/ids/", "/other/", 1): "No such master",
		address + secret: "WRONGPASS",
	} {
		_, err := open(t, wrong).Now(ctx)
		wantDiscreet(t, err, cause)
	}

	sentinel.Kill()
	check(t, s.client.ClientKillByFilter(ctx, "TYPE", "normal", "SKIPME", "no").Err())
	list(t, s) // the last primary that was named stays in use
}

func TestWhichSentinelsAreBelieved(t *testing.T) {
	parsed, err := parseURL("redis+sentinel://127.0.0.1:1,127.0.0.1:2,127.0.0.1:3/ids")
	check(t, err)
	s := newSentinels(parsed, dialer{}) // it dials nothing
	defer s.close()
	term := context.Background()
	for _, step := range []struct {
		what    string
		answers []answer
		want    string
		moves   bool
	}{
		{"one is enough at first", []answer{{"a", 0}}, "a", false},
		{"a tie changes nothing", []answer{{"b", 0}, {"a", 0}}, "a", false},
		{"one has seen a failover", []answer{{"a", 0}, {"b", 1}, {"a", 0}}, "b", true},
		{"only one that is out of date answers", []answer{{"a", 0}}, "b", false},
		{"most were set up anew", []answer{{"c", 0}, {"c", 0}}, "c", true},
	} {
		if s.follow(step.answers); s.primary.addr != step.want || (term.Err() != nil) != step.moves {
			t.Errorf("%s: the primary is %s, and the last one's term has the error %v", step.what, s.primary.addr, term.Err())
		}
		term = s.primary.term
	}
}
