package once_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
)

var dialectOf = map[string]once.Dialect{"sqlite": once.SQLite, "mysql": once.MySQL, "pgx": once.PostgreSQL}

// shop is a database with an account and a table of operations.
type shop struct {
	driver, source string
	db             *sql.DB
	table          *once.Table
}

func connect(t *testing.T, driver, source string) shop {
	db, err := sql.Open(driver, source)
	check(err)
	t.Cleanup(func() { check(db.Close()) })
	table, err := once.NewTable(db, dialectOf[driver], "operations")
	check(err)
	return shop{driver, source, db, table}
}

func TestTable(t *testing.T) {
	sources := map[string]func(*testing.T) string{
		"sqlite": func(t *testing.T) string {
			return filepath.Join(t.TempDir(), "shop.db") + "?_pragma=busy_timeout(10000)"
		},
		"mysql": func(t *testing.T) string {
			address, err := url.Parse(storetest.NewMySQL(t).NewURL(t))
			check(err)
			// With clientFoundRows, an upsert would count a repeat as a change.
			return fmt.Sprintf("%s@tcp(%s)%s?clientFoundRows=true", address.User, address.Host, address.Path)
		},
		"pgx": func(t *testing.T) string { return storetest.NewPostgres(t).NewURL(t) },
	}
	for driver, source := range sources {
		t.Run(driver, func(t *testing.T) {
			s := connect(t, driver, source(t))
			together(4, func() {
				if err := s.table.Create(t.Context()); err != nil {
					t.Error(err)
				}
			})
			s.exec(t, "CREATE TABLE account AS SELECT 100 AS balance")
			for name, test := range map[string]func(*testing.T){
				"redelivery": s.redelivery, "crash": s.crash, "holder rolls back": s.holderRollsBack,
				"failed effect": s.failedEffect, "exact keys": s.exactKeys, "listing and purging": s.listingAndPurging,
			} {
				s.exec(t, "UPDATE account SET balance = 100")
				s.exec(t, "DELETE FROM operations_v1")
				t.Run(name, test)
			}
		})
	}
}

func together(count int, do func()) {
	var all sync.WaitGroup
	for range count {
		all.Go(do)
	}
	all.Wait()
}

func order(name string) once.Key { return once.Key{Scope: "orders", Name: name} }

func (s shop) exec(t *testing.T, query string) {
	t.Helper()
	if _, err := s.db.ExecContext(t.Context(), query); err != nil {
		t.Fatal(err)
	}
}

func (s shop) number(t *testing.T, query string) (number int) {
	t.Helper()
	if err := s.db.QueryRowContext(t.Context(), query).Scan(&number); err != nil {
		t.Fatal(err)
	}
	return number
}

func (s shop) expectBalance(t *testing.T, want int) {
	t.Helper()
	if got := s.number(t, "SELECT balance FROM account"); got != want {
		t.Errorf("the balance is %d, want %d", got, want)
	}
}

func pay(ctx context.Context, tx *sql.Tx, amount int) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE account SET balance = balance + %d", amount))
	return err
}

// deliver sends copies of an order at once, and expects wantFirsts of them to be applied.
func (s shop) deliver(t *testing.T, name string, amount, copies int, wantFirsts int32) {
	var firsts atomic.Int32
	together(copies, func() {
		first, err := s.table.Do(t.Context(), order(name), func(tx *sql.Tx) error { return pay(t.Context(), tx, amount) })
		if err != nil {
			t.Error(err)
		} else if first {
			firsts.Add(1)
		}
	})
	if firsts.Load() != wantFirsts {
		t.Errorf("order %s was applied %d times, want %d", name, firsts.Load(), wantFirsts)
	}
}

func (s shop) redelivery(t *testing.T) {
	s.deliver(t, "A", -10, 1, 1)
	s.expectBalance(t, 90)
	s.deliver(t, "B", +10, 1, 1)
	s.deliver(t, "A", -10, 10, 0)
	s.expectBalance(t, 100)
}

// holdA applies order A, and does not commit.
func (s shop) holdA(t *testing.T) *sql.Tx {
	tx, err := s.db.BeginTx(t.Context(), nil)
	check(err)
	if first, err := s.table.Record(t.Context(), tx, order("A")); !first || err != nil {
		t.Fatalf("recording A: %v, %v", first, err)
	}
	check(pay(t.Context(), tx, -10))
	return tx
}

func TestProcessThatHoldsAnOrder(t *testing.T) {
	driver, source, isChild := strings.Cut(os.Getenv("ONCE_TEST_SHOP"), " ")
	if !isChild {
		t.Skip("this is the process that TestTable kills")
	}
	connect(t, driver, source).holdA(t)
	fmt.Println("holding")
	_, _ = io.Copy(io.Discard, os.Stdin) // ends if the parent dies first
}

func (s shop) crash(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProcessThatHoldsAnOrder$")
	child.Env = append(os.Environ(), "ONCE_TEST_SHOP="+s.driver+" "+s.source)
	_, err := child.StdinPipe()
	check(err)
	output, err := child.StdoutPipe()
	check(err)
	check(child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	check(child.Process.Kill())
	if exit := child.Wait(); line != "holding\n" || exit == nil {
		t.Fatalf("the child said %q (%v) and ended with %v", line, err, exit)
	}
	s.expectBalance(t, 100)
	s.deliver(t, "B", +10, 1, 1)
	s.deliver(t, "A", -10, 10, 1)
	s.expectBalance(t, 100)
}

func (s shop) waiters(t *testing.T) int {
	switch s.driver {
	case "mysql":
		return s.number(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'INSERT%'")
	case "pgx":
		return s.number(t, "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
	default:
		return s.db.Stats().InUse - 1
	}
}

func (s shop) holderRollsBack(t *testing.T) {
	tx := s.holdA(t)
	var redeliveries sync.WaitGroup
	redeliveries.Go(func() { s.deliver(t, "A", -10, 10, 1) })
	wait, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := storetest.Until(wait, func() error {
		if waiting := s.waiters(t); waiting < 10 {
			return fmt.Errorf("only %d redeliveries wait for the holder", waiting)
		}
		return nil
	}); err != nil {
		t.Error(err) // not Fatal: the holder must still roll back
	}
	check(tx.Rollback())
	redeliveries.Wait()
	s.expectBalance(t, 90)
}

func (s shop) failedEffect(t *testing.T) {
	declined := errors.New("declined")
	first, err := s.table.Do(t.Context(), order("A"), func(tx *sql.Tx) error {
		return errors.Join(pay(t.Context(), tx, -10), declined)
	})
	if first || !errors.Is(err, declined) {
		t.Errorf("got %v, %v", first, err)
	}
	s.deliver(t, "A", -10, 1, 1)
	s.expectBalance(t, 90)
}

// recordTwice also shows that a repeat leaves the transaction usable.
func (s shop) recordTwice(t *testing.T, keys []once.Key) {
	tx, err := s.db.BeginTx(t.Context(), nil)
	check(err)
	for i, key := range slices.Concat(keys, keys) {
		if first, err := s.table.Record(t.Context(), tx, key); err != nil || first != (i < len(keys)) {
			t.Errorf("record %d, of %q: %v, %v", i, key, first, err)
		}
	}
	check(tx.Commit())
}

func (s shop) exactKeys(t *testing.T) {
	long := strings.Repeat("\xff", once.MaxKeyBytes-1)
	names := []string{"a", "A", "a ", "a\x00", "\x00", "\u00e9", "e\u0301", `\x61`, "'?;--", "7", "07", "+7", long + "1", long + "2"}
	keys := []once.Key{{Scope: "Orders", Name: "a"}}
	for _, name := range names {
		keys = append(keys, order(name))
	}
	s.recordTwice(t, keys)

	var listed []string
	check(s.table.EachFinished(t.Context(), "orders", func(name string) error {
		listed = append(listed, name)
		return nil
	}))
	if slices.Sort(names); !slices.Equal(listed, names) {
		t.Errorf("listed %q, want %q", listed, names)
	}
	if ids := listIDs(t, s.table); !slices.Equal(ids, []int64{7}) {
		t.Errorf("the IDs among them are %v", ids)
	}
	for id, want := range map[int64]bool{7: true, 8: false} {
		if got, err := (once.IDHistory{History: s.table, Scope: "orders"}).IsFinished(t.Context(), id); got != want || err != nil {
			t.Errorf("ID %d is finished: %v, %v", id, got, err)
		}
	}
}

func listIDs(t *testing.T, history once.History) (ids []int64) {
	check(once.IDHistory{History: history, Scope: "orders"}.EachFinished(t.Context(), func(id int64) error {
		ids = append(ids, id)
		return nil
	}))
	return ids
}

func (s shop) listingAndPurging(t *testing.T) {
	const old = 1010 // more than one batch of a listing
	var keys []once.Key
	for id := range int64(old) {
		keys = append(keys, once.IDKey("orders", id))
	}
	s.recordTwice(t, keys)
	s.exec(t, "UPDATE operations_v1 SET recorded_ms = recorded_ms - 61 * 60000")
	s.recordTwice(t, []once.Key{once.IDKey("orders", -5)})
	if ids := listIDs(t, s.table.Recent(2*time.Hour)); len(ids) != old+1 {
		t.Errorf("listed %d IDs, want %d", len(ids), old+1)
	}
	recent := listIDs(t, s.table.Recent(time.Hour))
	for _, want := range []int{1000, 10, 0} {
		if deleted, err := s.table.Purge(t.Context(), time.Hour, 1000); deleted != want || err != nil {
			t.Errorf("purged %d (%v), want %d", deleted, err, want)
		}
	}
	if left := listIDs(t, s.table); !slices.Equal(left, []int64{-5}) || !slices.Equal(recent, left) {
		t.Errorf("%v were recent and %v are left, want only -5", recent, left)
	}
}
