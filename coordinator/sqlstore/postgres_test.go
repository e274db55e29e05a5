package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
)

// useEveryFeature writes to each table, and reads it back.
func useEveryFeature(t *testing.T, s *Store) {
	t.Helper()
	join(t, s)
	_, err := s.Now(t.Context())
	check(t, err)
	check(t, s.CreateTag(t.Context(), plainTag("order")))
	check(t, s.UpdateTag(t.Context(), "order", increment))
	storeOneOfEach(t, s)
	wantOneOfEach(t, s)
	incarnationOf(t, s)
	describe(t, s)
}

func testPgBouncer(t *testing.T, server *storetest.Database) {
	address := storetest.NewPgBouncer(t, server).NewURL(t)
	useEveryFeature(t, openURL(t, address))
	// Each store would prepare the same statements again, on the pooler's few connections.
	for range 5 {
		check(t, openURL(t, address).UpdateTag(t.Context(), "order", increment))
	}

	direct := openURL(t, server.NewURL(t))
	join(t, direct)
	if queryText(t, direct, "SELECT COUNT(*) FROM pg_prepared_statements") == "0" {
		t.Error("a direct connection prepares no statements either")
	}
}

func testLibpqParameters(t *testing.T, server *storetest.Database) {
	address, err := url.Parse(server.NewURL(t))
	check(t, err)
	fill := strings.NewReplacer("USER", address.User.String(), "PORT", address.Port(), "NAME", databaseOf(address))
	for _, form := range []string{
		"postgres://USER@127.0.0.1:PORT/NAME?keepalives=1&keepalives_idle=30&tcp_user_timeout=5000&gssencmode=disable&sslcompression=0" +
			"&client_encoding=auto&load_balance_hosts=disable&ssl_min_protocol_version=TLSv1.2&fallback_application_name=ids",
		"postgres://USER@127.0.0.1:PORT?dbname=NAME&application_name=ids&fallback_application_name=other",
		"postgres://USER@localhost:PORT/NAME?hostaddr=127.0.0.1&options=-c%20application_name%3Dids",
		"postgresql://USER@/NAME?hostaddr=127.0.0.1&port=PORT&application_name=ids",
		"postgres://USER@" + url.QueryEscape(t.TempDir()) + ",127.0.0.1:PORT/NAME?target_session_attrs=read-write&application_name=ids",
	} {
		if name := queryText(t, openURL(t, fill.Replace(form)), "SHOW application_name"); name != "ids" {
			t.Errorf("%s gave the application name %q", form, name)
		}
	}
}

// fillPool leaves the store with as many idle connections as it keeps.
func fillPool(t *testing.T, s *Store) {
	t.Helper()
	for range maxConnections {
		conn, err := s.db.Conn(t.Context())
		check(t, err)
		defer conn.Close()
	}
}

func testSeveralHosts(t *testing.T, server *storetest.Database) {
	address := server.NewURL(t)
	check(t, openURL(t, address).CreateTag(t.Context(), plainTag("order")))
	first := storetest.NewProxy(t, server.Addr())
	// With this timeout, only a store that does not wait for the silent host gets through.
	s := openURL(t, strings.Replace(address, server.Addr(), first.Addr()+","+server.Addr(), 1)+"?connect_timeout=60")
	fillPool(t, s)
	first.Blackhole()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_ = s.UpdateTag(ctx, "order", increment) // this call finds the host silent
	check(t, s.UpdateTag(t.Context(), "order", increment))

	// The first host is demoted under open connections, and the second is promoted.
	replica, err := server.StartReplica()
	check(t, err)
	defer replica.Close()
	standby := openURL(t, strings.Replace(address, server.Addr(), replica.Addr(), 1))
	if names, err := standby.TagNames(t.Context()); err != nil || len(names) != 1 {
		t.Errorf("reading from a standby gave %q and %v", names, err)
	}
	if err := standby.UpdateTag(t.Context(), "order", increment); !errors.Is(err, errStandby) {
		t.Errorf("writing to a standby gave %v", err)
	}
	s = openURL(t, strings.Replace(address, server.Addr(), server.Addr()+","+replica.Addr(), 1))
	fillPool(t, s)
	admin := openURL(t, address+"?default_transaction_read_only=off")
	setReadOnly := func(value string) {
		run(t, admin, fmt.Sprint("ALTER SYSTEM SET default_transaction_read_only = ", value))
		run(t, admin, "SELECT pg_reload_conf()")
		storetest.Eventually(t, "the setting is in force", func() bool {
			fresh := openURL(t, address)
			defer fresh.Close()
			return queryText(t, fresh, "SHOW transaction_read_only") == value
		})
	}
	setReadOnly("on")
	defer setReadOnly("off")
	check(t, replica.Promote())
	before := readOrder(t, standby).Next
	check(t, s.UpdateTag(t.Context(), "order", increment))
	if after := readOrder(t, standby).Next; after != before+1 {
		t.Errorf("on the new primary, the tag went from %d to %d", before, after)
	}
}
