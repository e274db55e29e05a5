package transfer_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func TestANodeThatLeftItsEmbeddedStoreBehind(t *testing.T) {
	for _, kinds := range []string{"zk", "mysql", "postgres", "redis", "zk+redis"} {
		t.Run(kinds, func(t *testing.T) {
			t.Parallel()
			ctx, embedded, place := t.Context(), newPlace(t, "sqlite"), newPlace(t, kinds)
			from, h := used(t, embedded, kinds != "zk")
			place.DataDir = filepath.Dir(strings.TrimPrefix(embedded.Database, "sqlite://"))
			h.ids.DataDir = place.DataDir
			to := open(t, place)
			node := h.start(to)
			check(t, to.Catalog().CreateTag(ctx, segment.Tag{Name: "own", Step: 1, Delta: 1}))

			for _, err := range []error{
				errOf(node.Counters.Counter(ctx, "Orders")), errOf(node.Codes.Space(ctx, "invites")),
				to.Catalog().CreateTag(ctx, segment.Tag{Name: "orders", Step: 1, Delta: 1}), to.CreateSpace(ctx, newSpace("invites", shortcode.KindIssued)),
			} {
				if wantError(t, err, "move that store"); strings.Contains(err.Error(), " create") {
					t.Fatalf("%v advises creating it", err)
				}
			}
			wantError(t, errOf(node.Counters.Counter(ctx, "other")), "other; create it first")

			if report := must(from.Move(ctx, to, quick))(t); !report.Merged || report.Workers != 0 || report.Tags != 1 {
				t.Fatalf("the move reports %+v", report)
			}
			check(t, storetest.Until(bounded(t), func() error { return errOf(node.Codes.Space(ctx, "invites")) }))
			h.verify(node)
			wantNoFence(t, node)
			if report := must(from.Move(ctx, to, quick))(t); !report.AlreadyDone || grants(from) {
				t.Fatalf("a further run reports %+v", report)
			}
			elsewhere := newPlace(t, "redis")
			elsewhere.DataDir = place.DataDir
			check(t, open(t, elsewhere).CreateSpace(ctx, newSpace("invites", shortcode.KindIssued)))
		})
	}
}

// founded returns a store with a cluster of its own, which has finished a key.
func founded(t *testing.T, place cluster.Config, key once.Key) *cluster.Stores {
	stores := open(t, place)
	node := join(t, stores, nodeConfig(t, "other"))
	check(t, storetest.Until(bounded(t), node.IDs.Ready))
	check(t, node.Keys.Finish(t.Context(), key, must(node.Keys.Claim(t.Context(), key, "", time.Minute))(t).Token, []byte("its own")))
	check(t, node.Close())
	return stores
}

func TestMergeRefusals(t *testing.T) {
	t.Parallel()
	from, h := used(t, newPlace(t, "sqlite"), true)
	wantError(t, errOf(from.Move(t.Context(), founded(t, newPlace(t, "sqlite"), finished), quick)), "idempotency key", "is in the new store too")

	to := founded(t, newPlace(t, "sqlite"), held)
	node := h.start(from)
	wantError(t, errOf(from.Move(t.Context(), to, quick)), "node web holds worker", "stop that node")
	check(t, node.Close())

	clashing := open(t, newPlace(t, "sqlite"))
	check(t, clashing.Catalog().CreateTag(t.Context(), segment.Tag{Name: "ORDERS", Step: 1, Delta: 1}))
	wantError(t, errOf(from.Move(t.Context(), clashing, quick)), `tag "Orders" is in the new store too`)
	if !isOpen(t, from) {
		t.Fatal("the store was fenced")
	}

	// A claim that was never finished gives way to the new store's key.
	must(from.Move(t.Context(), to, quick))(t)
	if got := must(h.start(to).Keys.Claim(t.Context(), held, "", time.Minute))(t); string(got.Result) != "its own" {
		t.Fatalf("the new store's key is %+v", got)
	}
}
