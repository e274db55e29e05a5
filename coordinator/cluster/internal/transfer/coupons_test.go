package transfer_test

import (
	"testing"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
)

func TestCouponsBesideCountersInZooKeeper(t *testing.T) {
	t.Parallel()
	ctx, place := t.Context(), newPlace(t, "zk+sqlite")
	withoutDatabase, withAnother := open(t, cluster.Config{ZooKeeper: place.ZooKeeper}), newPlace(t, "sqlite")
	withAnother.ZooKeeper = place.ZooKeeper
	check(t, withoutDatabase.CreateSpace(ctx, newSpace("own", shortcode.KindIssued)))
	to := open(t, place)
	codesOf := func(stores *cluster.Stores, space string) *cluster.Codes {
		codes := must(stores.OpenCodes(ctx, space, cluster.CodesConfig{}))(t)
		t.Cleanup(codes.Close)
		return codes
	}
	check(t, codesOf(withoutDatabase, "own").Issue(ctx, cluster.CodeOrder{Count: 3}, func(string) error { return nil }))
	withBatch := func(space string) *cluster.Stores {
		from := open(t, newPlace(t, "sqlite"))
		check(t, from.CreateSpace(ctx, newSpace(space, shortcode.KindIssued)))
		check(t, codesOf(from, space).Issue(ctx, cluster.CodeOrder{Count: 3, Batch: "b"}, func(string) error { return nil }))
		return from
	}

	revoked := withBatch("revoked")
	must(codesOf(revoked, "revoked").RevokeBatch(ctx, "b"))(t)
	wantError(t, errOf(revoked.Move(ctx, to, quick)), "ZooKeeper cannot hold", "counters are in a database")

	must(withBatch("live").Move(ctx, to, quick))(t)
	if got := must(codesOf(to, "live").RevokeBatch(ctx, "b"))(t); got.Revoked != 3 {
		t.Errorf("revoking the batch that was moved gave %+v", got)
	}
	// These would list the codes as live.
	wantError(t, errOf(withoutDatabase.OpenCodes(ctx, "live", cluster.CodesConfig{})), "live in a database")
	wantError(t, errOf(open(t, withAnother).OpenCodes(ctx, "live", cluster.CodesConfig{})), "another database")
}
