package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/base/basetest"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func incarnationOf(t *testing.T, s *Store) string {
	t.Helper()
	reading, err := s.Base().Get(t.Context(), "fence")
	check(t, err)
	return reading.Incarnation
}

func describe(t *testing.T, s *Store) (settings, risks string) {
	t.Helper()
	description, err := s.Base().Describe(t.Context())
	check(t, err)
	return fmt.Sprint(description.Settings), strings.Join(description.Risks, "\n")
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

func asUser(t *testing.T, address, name string) *Store {
	t.Helper()
	parsed, err := url.Parse(address)
	check(t, err)
	parsed.User = url.UserPassword(name, "password")
	return openURL(t, parsed.String())
}

func queryText(t *testing.T, s *Store, query string) (text string) {
	t.Helper()
	check(t, s.db.QueryRowContext(t.Context(), query).Scan(&text))
	return text
}

// repeats has each call that can find its own work done, by the table that holds that work.
func repeats(ctx context.Context, s *Store) map[string][]func() error {
	tolerate := func(err, answer error) error {
		if errors.Is(err, answer) {
			return nil
		}
		return err
	}
	return map[string][]func() error{
		"firn_identity": {func() error { return s.Init(ctx, identity) }},
		"firn_schema":   {func() error { return tolerate(s.CreateTag(ctx, plainTag("order")), segment.ErrTagExists) }},
		"firn_spaces":   {func() error { return tolerate(s.CreateSpace(ctx, "links", nil), shortcode.ErrSpaceExists) }},
		"firn_pins":     {func() error { _, err := s.Pin(ctx, "home", "here"); return err }},
		"firn_codes":    {func() error { return s.RevokeCode(ctx, "links", 1) }},
		"firn_ledger": {
			func() error {
				_, err := s.Claim(ctx, paidOrder, once.Claim{Token: "token", Hold: time.Hour, Retention: time.Hour})
				return err
			},
			func() error { return s.Finish(ctx, paidOrder, "token", nil, time.Hour) },
		},
	}
}

// testRepeatsWrite takes a query for something that changes when a table, named by @table, is written.
func testRepeatsWrite(t *testing.T, s *Store, query string) {
	check(t, s.PutCodes(t.Context(), "links", []int64{1}, nil, 0))
	for table, calls := range repeats(t.Context(), s) {
		for i, call := range calls {
			check(t, call())
			before := queryText(t, s, strings.ReplaceAll(query, "@table", table))
			check(t, call())
			if after := queryText(t, s, strings.ReplaceAll(query, "@table", table)); after == before {
				t.Errorf("repeating call %d on %s wrote nothing, so it waited for no standby", i, table)
			}
		}
	}
	if rows := queryText(t, s, "SELECT COUNT(*) FROM firn_schema"); rows != "1" {
		t.Errorf("firn_schema has %s rows", rows)
	}
}

// testIncarnation takes the statements that recreate firn_schema, as restoring a dump does.
func testIncarnation(t *testing.T, server *storetest.Database, s *Store, recreate ...string) {
	first := incarnationOf(t, s)
	// MySQL's creation time counts in seconds, so only in a later one could a change show.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1100 * time.Millisecond)))
	storeOneOfEach(t, s)
	server.Kill()
	if reading, err := s.Base().Get(t.Context()); err == nil {
		t.Errorf("a server that is down gave %+v", reading)
	}
	check(t, server.Start())
	if got := incarnationOf(t, s); got != first {
		t.Errorf("a crash turned the incarnation %q into %q", first, got)
	}
	for _, statement := range recreate {
		run(t, s, statement)
	}
	if incarnationOf(t, s) == first {
		t.Errorf("the incarnation is still %q after a restore", first)
	}
}

// testNoTable takes a user who may use the tables that the administrator creates, but create none.
func testNoTable(t *testing.T, admin, limited *Store, grantTable ...string) {
	_, getErr := limited.Base().Get(t.Context(), "fence")
	_, scanErr := limited.Base().Scan(t.Context(), "", "", 1)
	for _, err := range []error{getErr, scanErr} {
		if !errors.Is(err, base.ErrNoTable) || !strings.Contains(err.Error(), "CREATE until") {
			t.Errorf("got %v, want ErrNoTable and the fix", err)
		}
	}
	want := incarnationOf(t, admin)
	for _, statement := range grantTable {
		run(t, admin, statement)
	}
	if got := incarnationOf(t, limited); got != want {
		t.Errorf("a plain user reads the incarnation %q, and the administrator %q", got, want)
	}
}

func TestPostgresState(t *testing.T) {
	t.Parallel()
	server := storetest.NewPostgres(t)
	t.Run("repeats write", func(t *testing.T) { testRepeatsWrite(t, openURL(t, server.NewURL(t)), "SELECT xmin::text FROM @table") })
	t.Run("synchronous_commit", func(t *testing.T) {
		address := server.NewURL(t)
		for given, want := range map[string]string{"off": "on", "local": "on", "remote_write": "on", "on": "on", "remote_apply": "remote_apply"} {
			s := openURL(t, address+"?synchronous_commit="+given)
			settings, risks := describe(t, s)
			wantText(t, settings, "{synchronous_commit "+want+"}", "{fsync off}")
			wantText(t, risks, "set fsync on")
			if outside := queryText(t, s, "SHOW synchronous_commit"); outside != given || strings.Contains(risks, "\n") {
				t.Errorf("the session's %s became %s, with the risks %q", given, outside, risks)
			}
		}
	})
	t.Run("rights", func(t *testing.T) {
		address := server.NewURL(t)
		admin, limited := openURL(t, address), asUser(t, address, "app")
		run(t, admin, "CREATE USER app PASSWORD 'password'; ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO app")
		testNoTable(t, admin, limited)

		whole := incarnationOf(t, limited)
		run(t, admin, "REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC; REVOKE SELECT ON pg_stat_replication FROM PUBLIC")
		if got := incarnationOf(t, limited); !strings.HasPrefix(got, "timeline=00000001 table=") || !strings.HasSuffix(whole, got) {
			t.Errorf("without the system identifier, %q became %q", whole, got)
		}
		run(t, admin, "ALTER FUNCTION pg_walfile_name RENAME TO withheld")
		limited = asUser(t, address, "app")
		guard := base.Guard{Incarnation: incarnationOf(t, limited)}
		_, err := limited.Base().Swap(base.WithGuard(t.Context(), guard), "fence", 0, nil)
		check(t, err)
		_, risks := describe(t, limited)
		wantText(t, risks, "its system identifier", "its timeline", "set synchronous_standby_names")
	})
	t.Run("PgBouncer", func(t *testing.T) { testPgBouncer(t, server) })
	t.Run("libpq's parameters", func(t *testing.T) { testLibpqParameters(t, server) })
	t.Run("several hosts", func(t *testing.T) { testSeveralHosts(t, server) })
	t.Run("incarnation", func(t *testing.T) {
		testIncarnation(t, server, openURL(t, server.NewURL(t)),
			"ALTER TABLE firn_schema RENAME TO old; CREATE TABLE firn_schema AS TABLE old; DROP TABLE old")
	})
	t.Run("promotion", func(t *testing.T) { basetest.RunPromotion(t, server, openURL) })
}

func TestMySQLState(t *testing.T) {
	t.Parallel()
	server := storetest.NewMySQL(t)
	t.Run("repeats write", func(t *testing.T) {
		s := openURL(t, server.NewURL(t))
		s.db.SetMaxOpenConns(1)
		// These count the rows that really changed, which are those that a binary log gets.
		testRepeatsWrite(t, s, "SELECT SUM(variable_value) FROM information_schema.session_status WHERE variable_name IN ('HANDLER_UPDATE', 'HANDLER_DELETE')")
	})
	t.Run("settings", func(t *testing.T) {
		s := openURL(t, server.NewURL(t))
		run(t, s, "CREATE TABLE leaf_alloc (id INTEGER) ENGINE=MyISAM")
		settings, risks := describe(t, s)
		wantText(t, settings, "{innodb_flush_log_at_trx_commit 2}", "{sync_binlog ")
		wantText(t, risks, "set innodb_flush_log_at_trx_commit 1", "ALTER TABLE leaf_alloc ENGINE=InnoDB")
	})
	t.Run("rights", func(t *testing.T) {
		const grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON "
		for user, tables := range map[string]string{"wide": "*", "narrow": "firn_schema"} {
			address := server.NewURL(t)
			admin := openURL(t, address)
			join(t, admin)
			run(t, admin, grant+tables+" TO "+user+" IDENTIFIED BY 'password'")
			testNoTable(t, admin, asUser(t, address, user), grant+"firn_state TO "+user)
		}
	})
	t.Run("safe updates", func(t *testing.T) { testSafeUpdates(t, server) })
	t.Run("read-only", func(t *testing.T) { testReadOnlyMySQL(t, server) })
	t.Run("MyISAM", func(t *testing.T) { testMyISAM(t, server) })
	t.Run("another server", func(t *testing.T) {
		address := server.NewURL(t)
		s := openURL(t, address)
		first := incarnationOf(t, s)
		run(t, s, "SET GLOBAL time_zone = '+05:30'")
		if got := incarnationOf(t, openURL(t, address)); got != first {
			t.Errorf("another time zone turned the incarnation %q into %q", first, got)
		}
		run(t, s, "SET GLOBAL server_id = 77, GLOBAL read_only = 1")
		if reading, err := s.Base().Get(t.Context()); !errors.Is(err, errStandby) {
			t.Errorf("a read-only server gave %+v and error %v", reading, err)
		}
		run(t, s, "SET GLOBAL read_only = 0")
		wantText(t, incarnationOf(t, s), "server=77 created=")
		defer run(t, s, "SET GLOBAL server_id = 1")
		if _, err := s.Now(base.WithGuard(t.Context(), base.Guard{Incarnation: first})); !errors.Is(err, base.ErrGuard) {
			t.Errorf("the old incarnation's guard gave %v", err)
		}
	})
	t.Run("incarnation", func(t *testing.T) {
		testIncarnation(t, server, openURL(t, server.NewURL(t)), "DROP TABLE firn_schema", "CREATE TABLE firn_schema AS SELECT 1 id, 1 version")
	})
	t.Run("promotion", func(t *testing.T) { basetest.RunPromotion(t, storetest.NewMySQL(t), openURL) })
}

func TestMySQLRisks(t *testing.T) {
	const logged = "log_bin=ON sync_binlog=1 "
	const semiSync = logged + "rpl_semi_sync_source_enabled=ON rpl_semi_sync_source_wait_point=AFTER_SYNC "
	for settings, want := range map[string]string{
		"innodb_flush_log_at_trx_commit=1 log_bin=OFF sync_binlog=0": "",
		"log_bin=ON sync_binlog=0 wsrep_on=ON":                       "set sync_binlog 1",
		logged:                                                       "waits for no replica",
		logged + "group_replication_group_name=name":                 "",
		logged + "rpl_semi_sync_master_enabled=ON rpl_semi_sync_master_wait_point=AFTER_COMMIT": "wait_point AFTER_SYNC",
		semiSync + "rpl_semi_sync_source_timeout=10000":                                         "turns asynchronous",
		semiSync + "rpl_semi_sync_source_timeout=18446744073709551615":                          "",
	} {
		values := map[string]string{}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			values[name] = value
		}
		if risks := mysqlRisks(values); len(risks) != min(len(want), 1) || !strings.Contains(strings.Join(risks, ""), want) {
			t.Errorf("%s: got %q, want %q", settings, risks, want)
		}
	}
}

func TestSQLiteState(t *testing.T) {
	s := open(t, tempFile(t))
	if settings, risks := describe(t, s); settings != "[{journal_mode wal} {synchronous full}]" || risks != "" || !s.Base().Local() {
		t.Errorf("got the settings %s and the risks %q", settings, risks)
	}
	_, err := s.Now(base.WithGuard(t.Context(), base.Guard{Key: "fence"}))
	if !errors.Is(err, base.ErrGuard) || s.hasTable(t, "firn_schema") {
		t.Errorf("a guard on an empty database gave %v, or created a table", err)
	}
}
