package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base/basetest"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// database prepares an empty database and returns a function that connects one more store to it.
type database func(t *testing.T) (connect func() *Store)

func openURL(t *testing.T, address string) *Store {
	t.Helper()
	s, err := Open(address)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() }) // fails on connections to a server that was killed
	return s
}

func plainTag(name string) segment.Tag { return segment.Tag{Name: name, Next: 1, Step: 10, Delta: 1} }

func increment(tag segment.Tag) (int64, error) { return tag.Next + 1, nil }

func readOrder(t *testing.T, s *Store) segment.Tag {
	t.Helper()
	tag, err := segment.Read(t.Context(), s, "order")
	check(t, err)
	return tag
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	testDialect(t, func(t *testing.T) func() *Store {
		path := tempFile(t)
		return func() *Store { return open(t, path) }
	})
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	server := storetest.NewMySQL(t)
	testServer(t, server, server.NewURL)
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := storetest.NewPostgres(t)
	shared := server.NewURL(t)
	admin, schemas := openURL(t, shared), 0
	// A schema is much quicker to create than a database.
	testServer(t, server, func(testing.TB) string {
		schemas++
		run(t, admin, fmt.Sprintf("CREATE SCHEMA s%d; GRANT USAGE ON SCHEMA s%[1]d TO PUBLIC", schemas))
		return fmt.Sprint(shared, "?search_path=s", schemas)
	})
}

func testServer(t *testing.T, server *storetest.Database, newURL func(testing.TB) string) {
	stalled := stallWithALock(t, newURL(t)) // first, so that its wait passes during the other tests
	testDialect(t, func(t *testing.T) func() *Store {
		address := newURL(t)
		return func() *Store { return openURL(t, address) }
	})
	t.Run("a locked tag holds up no other", func(t *testing.T) { testLockedTag(t, newURL(t)) })
	t.Run("rights", func(t *testing.T) { testRights(t, newURL(t)) })
	t.Run("a stalled node loses its lock", stalled)
	t.Run("outages", func(t *testing.T) { testOutages(t, server, newURL(t)) })
}

// stallWithALock leaves a transaction open on a tag, as a frozen node would.
func stallWithALock(t *testing.T, address string) (verify func(*testing.T)) {
	peer := openURL(t, address)
	check(t, peer.CreateTag(t.Context(), plainTag("order")))
	stalled, err := openURL(t, address).begin(t.Context(), writing)
	check(t, err)
	t.Cleanup(stalled.discard)
	stalled.exec("UPDATE leaf_alloc SET max_id = 100")
	check(t, stalled.err)
	return func(t *testing.T) {
		next := readOrder(t, peer).Next
		if stalled.exec("COMMIT"); next != 1 || stalled.err == nil {
			t.Errorf("the tag is at %d and the late commit gave %v, want 1 and an error", next, stalled.err)
		}
	}
}

func testDialect(t *testing.T, fresh database) {
	t.Run("workers", func(t *testing.T) { storetest.Run(t, storetest.As[coordinator.Store](fresh)) })
	t.Run("counters", func(t *testing.T) { storetest.RunCounters(t, storetest.As[storetest.CounterStore](fresh)) })
	t.Run("catalog", func(t *testing.T) { storetest.RunCatalog(t, storetest.As[shortcode.Catalog](fresh)) })
	t.Run("vault", func(t *testing.T) { storetest.RunVault(t, storetest.As[shortcode.Vault](fresh)) })
	t.Run("ledger", func(t *testing.T) { storetest.RunLedger(t, storetest.As[once.Ledger](fresh)) })
	t.Run("base", func(t *testing.T) { basetest.Run(t, fresh) })
	t.Run("look-ups pass a writer", func(t *testing.T) { testLookUpsTakeNoLock(t, fresh(t)) })
	t.Run("a repeated claim races a rival", func(t *testing.T) { testRepeatedClaimRacesARival(t, fresh(t)) })
	t.Run("shared trips", func(t *testing.T) { testSharedTrips(t, fresh(t)()) })
	t.Run("revoking", func(t *testing.T) { testRevokeDropsTheValue(t, fresh(t)()) })
	t.Run("sweeping", func(t *testing.T) { testSweepDeletesRows(t, fresh(t)()) })
	t.Run("racing first uses", func(t *testing.T) { testFirstUse(t, fresh(t)) })
	t.Run("tables come with their feature", func(t *testing.T) { testLazyTables(t, fresh(t)()) })
	t.Run("beside Leaf", func(t *testing.T) { testBesideLeaf(t, fresh(t)) })
	t.Run("Tinyid", func(t *testing.T) { testTinyid(t, fresh(t)()) })
}

func testFirstUse(t *testing.T, connect func() *Store) {
	names := []string{"order", "Order", "ORDER", "oRDER"}
	created := make(chan string, len(names))
	var group errgroup.Group
	for _, name := range names {
		s := connect()
		group.Go(func() error { return s.Init(t.Context(), identity) })
		group.Go(func() error {
			_, err := s.Pin(t.Context(), "home", name)
			return err
		})
		group.Go(func() error {
			if err := s.CreateTag(t.Context(), plainTag(name)); !errors.Is(err, segment.ErrTagExists) {
				created <- name
				return err
			}
			return nil
		})
	}
	check(t, group.Wait())
	if len(created) != 1 {
		t.Errorf("%d spellings of one name were created", len(created))
	}
}

func (s *Store) hasTable(t *testing.T, name string) bool {
	t.Helper()
	_, err := s.db.ExecContext(t.Context(), "SELECT 1 FROM "+name)
	if !s.dialect.failed(err, missingTable) {
		check(t, err)
	}
	return err == nil
}

func testLazyTables(t *testing.T, s *Store) {
	if pinned, err := s.Pin(t.Context(), "home", ""); pinned != "" || err != nil || s.hasTable(t, "firn_schema") {
		t.Fatalf("reading a pin gave %q and %v, or created a table", pinned, err)
	}
	check(t, s.CreateTag(t.Context(), plainTag("order")))
	_, err := s.Pin(t.Context(), "home", "here")
	check(t, err)
	if s.hasTable(t, "firn_identity") || s.hasTable(t, "firn_workers") || s.hasTable(t, "firn_codes") || s.hasTable(t, "firn_ledger") {
		t.Error("counters and pins created the tables of other features")
	}
	run(t, s, "UPDATE firn_schema SET version = 2")
	_, pinErr := s.Pin(t.Context(), "home", "")
	for _, err := range []error{
		pinErr, s.UpdateTag(t.Context(), "order", increment), s.CreateSpace(t.Context(), "links", nil),
		s.RevokeCode(t.Context(), "links", 1), s.Abandon(t.Context(), paidOrder, "token"),
	} {
		if !errors.Is(err, coordinator.ErrIncompatible) {
			t.Errorf("an unknown schema gave %v", err)
		}
	}
}

func wantNoPassword(t *testing.T, err error, address string) {
	t.Helper()
	parsed, parseErr := url.Parse(address)
	check(t, parseErr)
	if password, _ := parsed.User.Password(); err == nil || strings.Contains(err.Error(), password) {
		t.Errorf("want an error without the password, got %v", err)
	}
}

func testRights(t *testing.T, address string) {
	admin := openURL(t, address)
	limited, err := url.Parse(address)
	check(t, err)
	const grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON "
	if admin.dialect == mysqlDialect {
		run(t, admin, grant+"* TO app IDENTIFIED BY 'p@ss/w#rd?'")
	} else {
		run(t, admin, "CREATE USER app PASSWORD 'p@ss/w#rd?'; ALTER DEFAULT PRIVILEGES "+grant+"TABLES TO app")
	}

	limited.User = url.UserPassword("app", "mistyped")
	_, err = openURL(t, limited.String()).Now(t.Context())
	wantNoPassword(t, err, limited.String())

	limited.User = url.UserPassword("app", "p@ss/w#rd?")
	s := openURL(t, limited.String())
	err = s.CreateTag(t.Context(), plainTag("order"))
	wantNoPassword(t, err, limited.String())
	if text := fmt.Sprint(err); !strings.Contains(text, "cannot create firn's tables") || !strings.Contains(text, "CREATE until") {
		t.Errorf("got %v, want the cause and the fix", err)
	}
	check(t, admin.CreateTag(t.Context(), plainTag("order")))
	check(t, s.UpdateTag(t.Context(), "order", increment))
}

func testOutages(t *testing.T, server *storetest.Database, address string) {
	s := openURL(t, address)
	check(t, s.CreateTag(t.Context(), plainTag("order")))

	// The server freezes under an open transaction; then pooled, new and queued connections meet it.
	for _, outcome := range []error{nil, errors.New("roll back")} {
		ctx, cancel := context.WithCancel(t.Context())
		var frozen time.Time
		err := s.transact(ctx, counterTables, writing, func(open *transaction) error {
			open.flush()
			check(t, server.Freeze())
			frozen = time.Now()
			time.AfterFunc(100*time.Millisecond, cancel)
			return outcome
		})
		cancel()
		if !errors.Is(err, cmp.Or(outcome, context.Canceled)) || time.Since(frozen) > maxWait/2 {
			t.Errorf("ending a transaction on a frozen server gave %v after %v", err, time.Since(frozen))
		}
		check(t, server.Thaw())
	}
	readOrder(t, s)
	check(t, server.Freeze())
	var group errgroup.Group
	for range 2 * maxConnections {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			err := s.UpdateTag(ctx, "order", increment)
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a frozen server gave %v", err)
			}
			wantNoPassword(t, err, address)
			return nil
		})
	}
	check(t, errors.Join(group.Wait(), server.Thaw()))

	// One store meets the outage, and the other only its dead connections afterwards.
	idle := openURL(t, address)
	check(t, s.UpdateTag(t.Context(), "order", increment))
	readOrder(t, idle)
	storeOneOfEach(t, s)
	server.Kill()
	wantNoPassword(t, s.UpdateTag(t.Context(), "order", increment), address)
	check(t, server.Start())
	for _, store := range []*Store{s, idle} {
		if next := readOrder(t, store).Next; next != 2 {
			t.Errorf("after a restart the tag is at %d, want 2", next)
		}
	}
	wantOneOfEach(t, s)
}
