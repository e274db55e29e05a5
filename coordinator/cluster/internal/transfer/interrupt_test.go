package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/once"
)

// beforeEachCall is a context that runs a function as each call to a store begins. Every call sets
// a deadline, and so asks for that of its context.
type beforeEachCall struct {
	context.Context
	run func()
}

func (c beforeEachCall) Deadline() (time.Time, bool) {
	c.run()
	return c.Context.Deadline()
}

// sqliteSuffixes are those of the files that make up a database.
var sqliteSuffixes = []string{"", "-wal"}

// afterEveryWrite runs a job on SQLite stores. Then it runs the check on a copy of the stores as a
// kill would have left them, for each write that the job made.
func afterEveryWrite(t *testing.T, places []cluster.Config, job func(context.Context) error, verify func(*testing.T, []*cluster.Stores)) {
	pathOf := func(place cluster.Config) string { return strings.TrimPrefix(place.Database, "sqlite://") }
	var moments [][][]byte
	var remembering sync.Mutex // tags are written several at a time
	remember := func() {
		remembering.Lock()
		defer remembering.Unlock()
		var files [][]byte
		for _, place := range places {
			for _, suffix := range sqliteSuffixes {
				data, _ := os.ReadFile(pathOf(place) + suffix) // a missing file is an empty one
				files = append(files, data)
			}
		}
		if len(moments) == 0 || !slices.EqualFunc(files, moments[len(moments)-1], bytes.Equal) {
			moments = append(moments, files)
		}
	}
	check(t, job(beforeEachCall{t.Context(), remember}))
	if remember(); len(moments) < 10 {
		t.Fatalf("only %d writes were seen", len(moments))
	}
	for i, files := range moments {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			var copies []*cluster.Stores
			for files := range slices.Chunk(files, len(sqliteSuffixes)) {
				place := newPlace(t, "sqlite")
				for j, suffix := range sqliteSuffixes {
					check(t, os.WriteFile(pathOf(place)+suffix, files[j], 0o600))
				}
				copies = append(copies, open(t, place))
			}
			verify(t, copies)
		})
	}
}

// contentOf returns an export without the lines that differ from store to store.
func contentOf(t *testing.T, stores *cluster.Stores) []string {
	lines := slices.DeleteFunc(strings.Split(string(export(t, stores)), "\n"), func(line string) bool {
		return strings.HasPrefix(line, `{"store"`) || strings.HasPrefix(line, `{"sha256"`) || strings.Contains(line, `"probe"`)
	})
	slices.Sort(lines)
	return lines
}

// finishMove runs an interrupted move again.
func finishMove(t *testing.T, from, to *cluster.Stores, want []string) {
	t.Helper()
	must(from.Move(t.Context(), to, quick))(t)
	if got := contentOf(t, to); !slices.Equal(got, want) || grants(from) || !grants(to) {
		t.Fatalf("the old store grants: %t, the new: %t; it has %v, want %v", grants(from), grants(to), got, want)
	}
}

func TestMoveKilledAfterEveryWrite(t *testing.T) {
	t.Parallel()
	places := []cluster.Config{newPlace(t, "sqlite"), newPlace(t, "sqlite")}
	from, _ := used(t, places[0], true)
	want, to := contentOf(t, from), open(t, places[1])
	afterEveryWrite(t, places, func(ctx context.Context) error { return errOf(from.Move(ctx, to, quick)) },
		func(t *testing.T, left []*cluster.Stores) {
			from, to := left[0], left[1]
			if hasWorkers(t, to) && isOpen(t, to) && (isOpen(t, from) || !slices.Equal(contentOf(t, to), want)) {
				t.Fatal("both stores are open, or half a copy is")
			}
			finishMove(t, from, to, want)
		})
}

func TestMoveInterruptedBetweenOpeningTwoStores(t *testing.T) {
	t.Parallel()
	from, h := used(t, newPlace(t, "sqlite"), true)
	want, place := contentOf(t, from), newPlace(t, "zk+sqlite")
	to, database := open(t, place), open(t, cluster.Config{Database: place.Database, OnNotice: func(string) {}})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	compared := false
	_, err := from.Move(beforeEachCall{ctx, func() {
		if compared && isOpen(t, database) {
			interrupt()
		}
	}}, to, cluster.CopyConfig{OnProgress: func(step string, _, _ int64) { compared = step == "reading the copy" }})
	if !errors.Is(err, context.Canceled) || isOpen(t, to) {
		t.Fatalf("got %v, and ZooKeeper is open: %t", err, isOpen(t, to))
	}

	// The database may be in use by now, so the next run must not write its rows again.
	const revoke = "UPDATE firn_codes SET is_revoked = true, data = x'', ends_ms = 1 WHERE ends_ms > 9e18"
	execute(t, place, revoke)
	must(from.Move(t.Context(), to, quick))(t)
	got := contentOf(t, to)
	if len(got) != len(want) || slices.Equal(got, want) {
		t.Fatalf("the new stores have %v, and the old had %v", got, want)
	}
	h.use(h.start(to))
}

func TestMergeKilledAfterEveryWrite(t *testing.T) {
	t.Parallel()
	places := []cluster.Config{newPlace(t, "sqlite"), newPlace(t, "sqlite")}
	from, _ := used(t, places[0], true)
	to := founded(t, places[1], once.Key{Scope: "own", Name: "key"})
	want := slices.DeleteFunc(contentOf(t, from), func(line string) bool { return strings.HasPrefix(line, `{"worker"`) })
	want = slices.Compact(slices.Sorted(slices.Values(append(want, contentOf(t, to)...))))
	afterEveryWrite(t, places, func(ctx context.Context) error { return errOf(from.Move(ctx, to, quick)) },
		func(t *testing.T, left []*cluster.Stores) {
			from, to := left[0], left[1]
			if names := must(to.Catalog().TagNames(t.Context()))(t); len(names) > 0 && isOpen(t, from) || !isOpen(t, to) {
				t.Fatalf("the new store has the tags %v; the old one is open: %t", names, isOpen(t, from))
			}
			finishMove(t, from, to, want)
		})
}

func TestImportKilledAfterEveryWrite(t *testing.T) {
	t.Parallel()
	from, _ := used(t, newPlace(t, "sqlite"), true)
	want, backup, place := contentOf(t, from), backupOf(t, export(t, from)), newPlace(t, "sqlite")
	to := open(t, place)
	afterEveryWrite(t, []cluster.Config{place}, func(ctx context.Context) error { return errOf(to.Import(ctx, backup, quick)) },
		func(t *testing.T, left []*cluster.Stores) {
			to := left[0]
			if hasWorkers(t, to) && grants(to) {
				t.Fatal("half a copy is open")
			}
			must(to.Import(t.Context(), backup, quick))(t)
			if got := contentOf(t, to); !slices.Equal(got, want) || grants(to) {
				t.Fatalf("the store grants: %t; it has %v, want %v", grants(to), got, want)
			}
		})
}
