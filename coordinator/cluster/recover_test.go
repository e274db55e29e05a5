package cluster

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func TestHowFarACounterJumps(t *testing.T) {
	spaceOf := func(kind shortcode.Kind, length int) *shortcode.Space {
		return &shortcode.Space{Kind: kind, Format: shortcode.Format{Length: length}}
	}
	for name, c := range map[string]struct {
		gap                 *int64
		space               *shortcode.Space
		step, next, missing int64
		unsigned            int
		want                int64
	}{
		"ten steps at least":        {step: 100, missing: 5, want: 1000},
		"as much again":             {step: 100, missing: 7000, want: 7000},
		"two fetches for each node": {step: 100, unsigned: 3, want: 6_001_000},
		"a step above a fetch":      {step: 5_000_000, unsigned: 1, want: 60_000_000},
		"no overflow":               {step: 1, missing: math.MaxInt64, unsigned: 1, want: math.MaxInt64},
		"a gap is all":              {gap: new(int64(3)), step: 100, missing: 7000, unsigned: 1, want: 3},
		"a share of a small space":  {space: spaceOf(shortcode.KindIssued, 3), step: 16, unsigned: 1, want: 160 + 128},
		"a space's end":             {space: spaceOf(shortcode.KindStored, 3), step: 16, next: 32_700, want: 68},
		"the longest space":         {space: spaceOf(shortcode.KindIssued, 13), step: 16, unsigned: 1, want: 2_000_160},
		"an encoded space":          {space: spaceOf(shortcode.KindEncoded, 6), gap: new(int64(3)), want: 0},
	} {
		job := recoveryJob{config: RecoverConfig{Gap: c.gap}, spaces: spacesByTag{"tag": c.space}}
		gap := job.gap(fence.Report{Status: fence.Status{Unsigned: make([]string, c.unsigned)}})
		if got := gap(segment.Tag{Name: "tag", Step: c.step, Next: c.next}, c.missing); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestStatusAndRecoveryOnTwoStores(t *testing.T) {
	zk, database := storetest.NewZooKeeper(t, 1), "sqlite://"+t.TempDir()+"/firn.db"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var notices []string
	open := func(root, database string) *Stores {
		stores, err := Open(Config{ZooKeeper: zkstore.Config{Servers: zk.Addr(), Root: root}, Database: database,
			OnNotice: func(message string) { notices = append(notices, message) }})
		check(err)
		t.Cleanup(func() { check(stores.Close()) })
		return stores
	}
	want := func(stores *Stores, wanted ...string) {
		t.Helper()
		statuses, err := stores.Status(t.Context())
		check(err)
		var got []string
		for _, status := range statuses {
			got = append(got, strings.Join(append(status.Holds, status.State), " "))
		}
		if !slices.Equal(got, wanted) {
			t.Fatalf("got %q, want %q", got, wanted)
		}
	}
	create := func(stores *Stores, name string) {
		check(stores.Catalog().CreateTag(t.Context(), segment.Tag{Name: name, Next: 1, Step: 10, Delta: 1}))
	}

	create(open("/other", "sqlite://"+t.TempDir()+"/firn.db"), "orders")
	want(open("/other", database), "leases open", "open")
	if len(notices) != 1 || !strings.Contains(notices[0], "live in another database") {
		t.Errorf("the notices are %q", notices)
	}

	both := open("/firn", database)
	want(both, "leases open", "counters keys open")
	create(open("/firn", ""), "orders")
	create(both, "damaged")
	_, err := zk.Servers[0].CLI("set", "/firn/tags/damaged", "nonsense")
	check(err)
	want(both, "leases counters open", "keys open")

	// A recovery that is interrupted leaves its store fenced, and the next takes only that store.
	config := RecoverConfig{Gap: new(int64(100)), Grace: 50 * time.Millisecond}
	interrupted, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := config
	first.OnProgress = func(_ string, moved, total int) {
		if moved == total {
			cancel()
		}
	}
	if done, err := both.Recover(interrupted, first); err == nil || len(done) != 1 || done[0].Lifted {
		t.Fatalf("got %+v, %v", done, err)
	}
	want(both, "leases counters fenced", "keys open")
	if _, err := both.Recover(t.Context(), RecoverConfig{}); !errors.Is(err, ErrNoWitness) {
		t.Fatalf("without a gap: %v", err)
	}
	done, err := both.Recover(t.Context(), config)
	check(err)
	if len(done) != 1 || !done[0].Lifted || len(done[0].Jumps) != 2 || done[0].Jumps[0].Damage == nil || done[0].Jumps[1].To != 201 {
		t.Fatalf("got %+v", done)
	}
	want(both, "leases counters open", "keys open")
}
