package admin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/segment"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, config cluster.Config) *cluster.Stores {
	tb.Helper()
	stores, err := cluster.Open(config)
	check(tb, err)
	tb.Cleanup(func() { _ = stores.Close() })
	return stores
}

func embedded(tb testing.TB) cluster.Config {
	return cluster.Config{Database: "sqlite://" + filepath.Join(tb.TempDir(), "firn.db")}
}

func rows(from, to int) (rows []segment.Tag) {
	for i := from; i < to; i++ {
		rows = append(rows, segment.Tag{Name: fmt.Sprintf("tenant-%06d.orders", i), Next: int64(i), Step: 1000, Delta: 1})
	}
	return rows
}

// quietly runs a job without its output.
func quietly(tb testing.TB, job func() error) {
	tb.Helper()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(tb, err)
	defer null.Close()
	stdout := os.Stdout
	os.Stdout = null
	err = job()
	os.Stdout = stdout
	check(tb, err)
}

// neverAlone fails a test that reads or updates a single tag.
type neverAlone struct {
	segment.Source
	segment.Finder
	t *testing.T
}

func (n neverAlone) UpdateTag(_ context.Context, name string, _ func(segment.Tag) (int64, error)) error {
	n.t.Fatalf("tag %s was read alone", name)
	return nil
}

func TestTagsAreImportedAndListedManyAtATime(t *testing.T) {
	catalog, want := open(t, embedded(t)).Catalog(), rows(0, 120)
	quietly(t, func() error { return Tinyid{Rows: want}.Import(t.Context(), catalog, 0, "", false) })
	got, _, err := ReadTags(t.Context(), neverAlone{catalog, catalog.(segment.Finder), t})
	if check(t, err); len(got) != len(want) {
		t.Fatalf("got %d tags, want %d", len(got), len(want))
	}
	for i, tag := range got {
		if tag.Tag != want[i] {
			t.Errorf("got %+v, want %+v", tag, want[i])
		}
	}
}

// BenchmarkManyTags imports 100,000 tags into each store, and reports the time for the first 10,000,
// for all, for listing them, and for a node's look-ups among them. Run it with -benchtime 1x.
func BenchmarkManyTags(b *testing.B) {
	for _, store := range []struct {
		name  string
		start func(testing.TB) cluster.Config
	}{
		{"SQLite", embedded},
		{"ZooKeeper", func(tb testing.TB) cluster.Config {
			return cluster.Config{ZooKeeper: zkstore.Config{Servers: storetest.NewZooKeeper(tb, 1).Addr(), Root: "/firn"}}
		}},
		{"MariaDB", func(tb testing.TB) cluster.Config { return cluster.Config{Database: storetest.NewMySQL(tb).NewURL(tb)} }},
		{"PostgreSQL", func(tb testing.TB) cluster.Config {
			return cluster.Config{Database: storetest.NewPostgres(tb).NewURL(tb)}
		}},
		{"Redis", func(tb testing.TB) cluster.Config { return cluster.Config{Database: storetest.NewRedis(tb).NewURL(tb)} }},
	} {
		b.Run(store.name, func(b *testing.B) { benchmarkManyTags(b, store.start(b)) })
	}
}

func benchmarkManyTags(b *testing.B, config cluster.Config) {
	const count, lookUps = 100_000, 50
	ctx, all := b.Context(), rows(0, count)
	timed := func(job func() error) float64 {
		began := time.Now()
		quietly(b, job)
		return time.Since(began).Seconds()
	}
	importing := func(rows []segment.Tag) float64 {
		return timed(func() error { return Tinyid{Rows: rows}.Import(ctx, open(b, config).Catalog(), 0, "", false) })
	}
	first := importing(all[:count/10])
	b.ReportMetric(first, "s/import-10k")
	b.ReportMetric(first+importing(all[count/10:]), "s/import-100k")
	b.ReportMetric(timed(func() error {
		tags, _, err := ReadTags(ctx, open(b, config).Catalog())
		if err != nil || len(tags) != count {
			return fmt.Errorf("listed %d tags: %w", len(tags), err)
		}
		return report.Tags(tags, false)
	}), "s/list-100k")

	allocator := segment.NewAllocator(open(b, config).Catalog(), segment.Config{})
	defer allocator.Close()
	b.ReportMetric(1000/lookUps*timed(func() (err error) {
		for i := 0; i < lookUps && err == nil; i++ {
			_, err = allocator.Counter(ctx, all[i*count/lookUps].Name)
		}
		return err
	}), "ms/look-up")
	b.ReportMetric(1000*timed(func() error {
		_, err := allocator.OtherCase(ctx, "TENANT-000007.orders")
		return err
	}), "ms/other-case")
	b.ReportMetric(0, "ns/op")
}
