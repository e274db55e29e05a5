package placement_test

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
)

// These tests cover what is hard to stage with processes: races, and pins of later versions. The
// rules ask nothing of a store but Pin, so SQLite plays both parts; the e2e package has the real pairs.
func newStore(t *testing.T) *sqlstore.Store {
	t.Helper()
	store, err := sqlstore.OpenSQLite(filepath.Join(t.TempDir(), "firn.db"))
	want(t, err, nil)
	t.Cleanup(func() { want(t, store.Close(), nil) })
	return store
}

func want(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

var orders = segment.Tag{Name: "orders", Next: 1, Step: 10, Delta: 1}

// outrun lets a rival pin its value between this node's read and its write.
type outrun struct {
	*sqlstore.Store
	rival string
}

func (o outrun) Pin(ctx context.Context, key, value string) (string, error) {
	if value != "" {
		value = o.rival
	}
	return o.Store.Pin(ctx, key, value)
}

func TestOnlyAWritePinsCounters(t *testing.T) {
	ctx, zooKeeper, database := t.Context(), newStore(t), newStore(t)
	want(t, database.CreateTag(ctx, orders), nil)
	with, without := placement.Counters(zooKeeper, database, nil), placement.Counters(zooKeeper, nil, nil)

	_, err := segment.Read(ctx, with, "orders")
	want(t, err, nil)
	want(t, segment.Advance(ctx, with, "unknown", 5), segment.ErrUnknownTag)
	want(t, segment.Advance(ctx, with, "orders", 0), segment.ErrInvalid)
	_, err = without.TagNames(ctx)
	want(t, err, nil)

	want(t, segment.Advance(ctx, with, "orders", 5), nil)
	_, err = without.TagNames(ctx)
	want(t, err, errors.ErrUnsupported)
}

func TestTheLoserOfARaceWritesNothingToItsOwnChoice(t *testing.T) {
	ctx, database := t.Context(), newStore(t)
	want(t, database.CreateTag(ctx, orders), nil)
	for rival, wantErr := range map[string]error{"here": segment.ErrUnknownTag, "database:other": errors.ErrUnsupported, "moon:1": errors.ErrUnsupported} {
		counters := placement.Counters(outrun{newStore(t), rival}, database, func(string) {})
		want(t, segment.Advance(ctx, counters, "orders", 5), wantErr)
		if tag, err := segment.Read(ctx, database, "orders"); tag != orders || err != nil {
			t.Errorf("against %s: the database has %+v, %v", rival, tag, err)
		}
	}
}

func TestAClusterHasOneDatabaseWhicheverJobComesFirst(t *testing.T) {
	ctx, ours, theirs := t.Context(), newStore(t), newStore(t)
	useCounters := func(zooKeeper, database *sqlstore.Store) error {
		return placement.Counters(zooKeeper, database, nil).CreateSpace(ctx, strings.ToLower(rand.Text()), []byte("{}"))
	}
	useLedger := func(zooKeeper, database *sqlstore.Store) error {
		_, err := placement.ClusterDatabase(zooKeeper, database).Sweep(ctx, 1)
		return err
	}
	for _, jobs := range [][]func(zooKeeper, database *sqlstore.Store) error{{useCounters, useLedger}, {useLedger, useCounters}} {
		zooKeeper := newStore(t)
		want(t, jobs[0](zooKeeper, ours), nil)
		want(t, jobs[1](zooKeeper, theirs), errors.ErrUnsupported)
		want(t, jobs[1](zooKeeper, ours), nil)
	}
}

func TestADatabaseThatARivalOutranIsRefused(t *testing.T) {
	ctx, key := t.Context(), once.Key{Scope: "pay", Name: "1"}
	for _, rival := range []string{"database:other", "moon:1"} {
		database := placement.ClusterDatabase(outrun{newStore(t), rival}, newStore(t))
		for _, err := range []error{
			database.PutCodes(ctx, "links", []int64{1}, nil, 0),
			errorOf(database.ReuseCodes(ctx, "links", 1, 0, nil, 0)),
			errorOf(database.CodeValue(ctx, "links", 1)),
			database.RevokeCode(ctx, "links", 1),
			errorOf(database.Claim(ctx, key, once.Claim{Token: "a", Hold: time.Hour, Retention: time.Hour})),
			database.Finish(ctx, key, "a", nil, time.Hour),
			database.Abandon(ctx, key, "a"),
			errorOf(database.IsFinished(ctx, key)),
			database.EachFinished(ctx, key.Scope, func(string) error { return nil }),
			errorOf(database.Sweep(ctx, 1)),
		} {
			want(t, err, errors.ErrUnsupported)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestLeasesThatARivalPinnedAreRefused(t *testing.T) {
	ctx, zooKeeper := t.Context(), newStore(t)
	for _, rival := range []string{"here", "zookeeper:other", "zookeeper:", "moon:1"} {
		want(t, placement.PinLeasesToZooKeeper(ctx, zooKeeper, outrun{newStore(t), rival}, 0), coordinator.ErrIncompatible)
	}
	for _, rival := range []string{"zookeeper:other", "moon:1"} {
		leases := placement.LeasesInDatabase(outrun{newStore(t), rival}, 0)
		want(t, leases.Init(ctx, func(int64) []byte { return []byte("{}") }), coordinator.ErrIncompatible)
		_, err := leases.Create(ctx, "node", []byte("{}"), 8)
		want(t, err, coordinator.ErrIncompatible)
		_, err = leases.CreateAt(ctx, 3, []byte("{}"))
		want(t, err, coordinator.ErrIncompatible)
		_, err = leases.Swap(ctx, nil)
		want(t, err, coordinator.ErrIncompatible)
	}
}
