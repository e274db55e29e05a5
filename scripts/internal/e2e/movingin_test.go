//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/snowflake"
)

// shop is a user's database, with the SQL that the guides have for it.
type shop struct {
	t  *testing.T
	db *sql.DB
	// Their blocks, in order.
	addColumn, dropCounter, selectTimes, selectSpan string
}

func newShop(t *testing.T, dialect string, server *storetest.Database) shop {
	page := readManual(t, "guides/moving-in.md") + readManual(t, "guides/primary-keys.md")
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if !regexp.MustCompile(`^-- (MySQL|PostgreSQL)`).MatchString(block[1]) {
			t.Fatalf("a block starts with %q, and not with its database", block[1])
		}
		if strings.Contains(block[1], dialect) {
			blocks = append(blocks, block[2])
		}
	}
	if len(blocks) != 4 {
		t.Fatalf("the page has %d blocks for %s, and this test runs 4", len(blocks), dialect)
	}
	db := server.SQL(t, server.NewURL(t))
	db.SetMaxOpenConns(1) // so that the session's time zone holds
	return shop{t, db, blocks[0], blocks[1], blocks[2], blocks[3]}
}

func (s shop) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := s.db.Exec(statement); err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

func (s shop) wantFailure(statement, cause string) {
	s.t.Helper()
	if _, err := s.db.Exec(statement); err == nil || !strings.Contains(err.Error(), cause) {
		s.t.Errorf("%s: got %v, want %q", statement, err, cause)
	}
}

// column returns a query's only column, sorted.
func (s shop) column(query string) (values []string) {
	s.t.Helper()
	rows, err := s.db.Query(query)
	must(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var value any
		must(s.t, rows.Scan(&value))
		switch typed := value.(type) {
		case time.Time:
			value = typed.UTC().Format(microseconds)
		case []byte:
			value = string(typed)
		}
		values = append(values, fmt.Sprint(value))
	}
	must(s.t, rows.Err())
	slices.Sort(values)
	return values
}

func (s shop) want(query string, values ...string) {
	s.t.Helper()
	if got := s.column(query); !slices.Equal(got, slices.Sorted(slices.Values(values))) {
		s.t.Errorf("%s: got %v, want %v", query, got, values)
	}
}

const (
	microseconds = "2006-01-02 15:04:05.000000"
	legacyInsert = "INSERT INTO orders (item) VALUES ('legacy')"
	selectIDs    = "SELECT CONCAT(id) FROM orders" // as text, since the driver keeps a plan while the column's type changes
	// Two IDs that a node issued one after the other.
	firstID, secondID = "924408651978899649", "924408651978899650"
)

func insertInto(column, id string) string {
	return "INSERT INTO orders (" + column + ") VALUES (" + id + ")"
}

// newOrders makes the table anew, with one row from the database's counter.
func (s shop) newOrders(idType string) {
	s.t.Helper()
	s.exec("DROP TABLE IF EXISTS orders", "CREATE TABLE orders (id "+idType+" PRIMARY KEY, item TEXT)", legacyInsert)
}

func (s shop) testSafeWays(idType, missingID string) {
	s.newOrders(idType)
	s.exec(s.addColumn, insertInto("firn_id", firstID), legacyInsert, insertInto("firn_id", secondID))
	s.want(selectIDs, "1", "2", "3", "4")

	s.newOrders(idType)
	s.exec(s.dropCounter, insertInto("id", firstID))
	s.wantFailure(legacyInsert, missingID)
	s.exec(insertInto("id", secondID))
	s.want(selectIDs, "1", firstID, secondID)
}

// testQueries tries the IDs on both sides of each end of the span, and the layout's first and last.
func (s shop) testQueries() {
	layout, january := snowflake.DefaultLayout(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	least, greatest, err := layout.Bounds(january, january.AddDate(0, 1, 0).Add(-time.Millisecond))
	must(s.t, err)
	s.exec("DELETE FROM orders")
	var times []string
	for _, id := range []snowflake.ID{0, least - 1, least, greatest, greatest + 1, 1<<63 - 1} {
		parts, err := layout.Decode(id)
		must(s.t, err)
		times = append(times, parts.Time.Format(microseconds))
		s.exec(insertInto("id", id.String()))
	}
	s.want(s.selectTimes, times...)
	s.want(s.selectSpan, least.String(), greatest.String())
}

func TestMovingInOnMySQL(t *testing.T) {
	t.Parallel()
	s := newShop(t, "MySQL", storetest.NewMySQL(t))
	s.exec("SET time_zone = '+08:00'")

	// The trap: a legacy row takes firn's next ID, even after an attempt to set the counter back.
	s.newOrders("BIGINT AUTO_INCREMENT")
	s.exec(insertInto("id", firstID), "ALTER TABLE orders AUTO_INCREMENT = 2", legacyInsert)
	s.wantFailure(insertInto("id", secondID), "Duplicate entry")

	s.testSafeWays("INT AUTO_INCREMENT", "doesn't have a default value")
	s.testQueries()
}

func TestMovingInOnPostgreSQL(t *testing.T) {
	t.Parallel()
	s := newShop(t, "PostgreSQL", storetest.NewPostgres(t))
	s.exec("SET TIME ZONE 'America/New_York'")

	// A sequence ignores firn's IDs, until someone sets it to the greatest.
	s.newOrders("bigserial")
	s.exec(insertInto("id", firstID), legacyInsert)
	s.want(selectIDs, "1", "2", firstID)
	s.exec("SELECT setval('orders_id_seq', max(id)) FROM orders", legacyInsert)
	s.wantFailure(insertInto("id", secondID), "duplicate key")

	s.testSafeWays("serial", "not-null")
	s.testSafeWays("int GENERATED ALWAYS AS IDENTITY", "not-null")
	s.testQueries()
}
