package transfer_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/shortcode"
)

func TestImportIsFencedUntilItIsRecovered(t *testing.T) {
	for _, shape := range [][2]string{
		{"postgres", "sqlite"}, {"sqlite", "zk"}, {"redis", "mysql"}, {"zk", "postgres"}, {"mysql", "redis"},
		{"zk+sqlite", "zk+redis"}, {"zk+sqlite", "sqlite"}, {"sqlite", "zk+sqlite"},
	} {
		t.Run(shape[0]+" to "+shape[1], func(t *testing.T) {
			t.Parallel()
			from, to := open(t, newPlace(t, shape[0])), open(t, newPlace(t, shape[1]))
			h := newHistory(t, from, !slices.Contains(shape[:], "zk"))
			node := h.start(from)
			h.use(node)
			backup := backupOf(t, export(t, from))
			counter := must(node.Counters.Counter(t.Context(), "Orders"))(t)
			for range 500 {
				h.note("value", must(counter.Next(t.Context()))(t))
			}
			check(t, node.Close())

			if report := must(to.Import(t.Context(), backup, quick))(t); !report.Fenced || report.Tags != 1 || grants(to) {
				t.Fatalf("the import reports %+v, and grants: %t", report, grants(to))
			}
			node = h.start(to)
			config := cluster.RecoverConfig{Grace: grace}
			if strings.Contains(shape[0], "+") != strings.Contains(shape[1], "+") {
				if _, err := to.Recover(t.Context(), config); !errors.Is(err, cluster.ErrNoWitness) {
					t.Fatalf("the node's note is of another store than the counters', and a recovery with no gap gave %v", err)
				}
				config.Gap = new(int64(100_000))
			}
			check(t, storetest.Until(bounded(t), func() error { return errOf(to.PlanRecovery(t.Context(), config)) }))
			must(to.Recover(t.Context(), config))(t)
			awaitOpen(t, node)
			h.verify(node)
			if report := must(to.Import(t.Context(), backup, quick))(t); !report.AlreadyDone || report.Fenced {
				t.Fatalf("a second import reports %+v", report)
			}
			wantError(t, errOf(to.Import(t.Context(), backupOf(t, export(t, from)), quick)), "is not empty")
		})
	}
}

func awaitOpen(t *testing.T, node *cluster.Node) {
	t.Helper()
	check(t, storetest.Until(bounded(t), func() error {
		for _, fence := range node.Fences() {
			if fence.State != "open" || fence.Advice != "" {
				return errors.New(fence.Advice)
			}
		}
		return node.IDs.Ready()
	}))
}

func TestRunningNodesComeBackAfterAWipeAndAnImport(t *testing.T) {
	for _, kinds := range []string{"redis", "zk+redis"} {
		t.Run(kinds, func(t *testing.T) {
			t.Parallel()
			place := newPlace(t, kinds)
			stores := open(t, place)
			h := newHistory(t, stores, true)
			node := h.start(stores)
			h.use(node)
			backup := backupOf(t, export(t, stores))
			check(t, stores.CreateSpace(t.Context(), newSpace("later", shortcode.KindIssued)))
			later := must(node.Codes.Space(t.Context(), "later"))(t)
			h.note("later", string(must(later.AppendCodes(t.Context(), nil, 1))(t)))
			definition := must(stores.Catalog().SpaceDefinition(t.Context(), "later"))(t)

			client := redis.NewClient(must(redis.ParseURL(place.Database))(t))
			defer client.Close()
			check(t, client.FlushDB(t.Context()).Err())
			check(t, storetest.Until(bounded(t), func() error {
				lost, _ := errors.AsType[*coordinator.UnavailableError](node.IDs.Ready())
				if lost != nil && lost.Code == coordinator.CodeClusterLost || node.Fences()[len(node.Fences())-1].State == "in_doubt" {
					return nil
				}
				return errors.New("the node has not noticed the wipe")
			}))

			// The node reaches the store while that is half filled, and is turned away.
			must(stores.Import(t.Context(), backup, cluster.CopyConfig{OnProgress: func(string, int64, int64) {
				check(t, storetest.Until(bounded(t), func() error {
					if _, err := node.Keys.Claim(t.Context(), finished, "abc", time.Minute); err == nil || !strings.Contains(err.Error(), "being filled") {
						return errors.Join(errors.New("the node has not seen the import"), err)
					}
					return nil
				}))
			}}))(t)
			check(t, storetest.Until(bounded(t), func() error { return errOf(stores.PlanRecovery(t.Context(), cluster.RecoverConfig{})) }))
			must(stores.Recover(t.Context(), cluster.RecoverConfig{Grace: grace}))(t)
			awaitOpen(t, node)
			h.verify(node)
			if got := must(stores.Catalog().SpaceDefinition(t.Context(), "later"))(t); !bytes.Equal(got, definition) {
				t.Fatal("the space from after the backup has another key")
			}
			h.note("later", string(must(later.AppendCodes(t.Context(), nil, 1))(t)))
		})
	}
}

func TestTruncationsAndAlterationsAreRefused(t *testing.T) {
	t.Parallel()
	from, _ := used(t, newPlace(t, "sqlite"), true)
	data := export(t, from)
	read := func(data []byte) error { return errOf(cluster.ReadBackup(bytes.NewReader(data), quick)) }
	for i := len(data) - 1; i >= 0; i -= 7 {
		altered := slices.Clone(data)
		altered[i] ^= 1 << (i % 8)
		if read(data[:i]) == nil || read(altered) == nil {
			t.Fatalf("a cut or a change at byte %d of %d passes", i, len(data))
		}
	}
	lines := slices.Collect(bytes.Lines(data))
	for want, data := range map[string][]byte{
		"is empty":               nil,
		"cut short":              data[:len(data)/2],
		"covers line ends":       bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")),
		"has been altered":       slices.Concat(slices.Delete(slices.Clone(lines), 2, 3)...),
		"byte for byte":          slices.Concat(data, data),
		"line 2":                 slices.Concat(lines[0], bytes.Repeat([]byte("x"), 2<<20)),
		"version 2":              bytes.Replace(data, []byte(`"firnExport":1`), []byte(`"firnExport":2`), 1),
		"not start as an export": []byte("SQLite format 3\x00"),
	} {
		wantError(t, read(data), want)
	}
}

func TestALiveExportHasNoCodeAboveItsCounter(t *testing.T) {
	t.Parallel()
	from, to := open(t, newPlace(t, "sqlite")), open(t, newPlace(t, "sqlite"))
	h := newHistory(t, from, true)
	node := h.start(from)
	var out bytes.Buffer
	must(from.Export(t.Context(), &out, cluster.CopyConfig{OnProgress: func(_ string, done, _ int64) {
		if done == 0 {
			h.use(node) // after the export has begun, and before it reads the codes
		}
	}}))(t)
	check(t, node.Close())
	must(to.Import(t.Context(), backupOf(t, out.Bytes()), quick))(t)
	must(to.Recover(t.Context(), cluster.RecoverConfig{Gap: new(int64(0)), Grace: time.Millisecond}))(t)
	h.ids.DataDir = "" // so that no note raises the counters
	h.verify(h.start(to))
}

func TestImportLeavesAloneTheStoreThatSurvived(t *testing.T) {
	t.Parallel()
	place := newPlace(t, "zk+sqlite")
	from, h := used(t, place, true)
	backup := backupOf(t, export(t, from))
	wantError(t, errOf(from.Import(t.Context(), backup, quick)), "is not empty")

	place.Database = newPlace(t, "sqlite").Database
	to := open(t, place)
	if report := must(to.Import(t.Context(), backup, quick))(t); len(report.Stores) != 1 || !isOpen(t, to) || grants(to) {
		t.Fatalf("the import reports %+v", report)
	}
	must(to.Recover(t.Context(), cluster.RecoverConfig{Gap: new(int64(0)), Grace: time.Millisecond}))(t)
	node := h.start(to)
	awaitOpen(t, node)
	h.verify(node)
}
