package once_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"

	_ "modernc.org/sqlite"

	"github.com/firn-id/firn/pkg/once"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// openShop returns a new SQLite database with an account of 100, and its table of operations.
func openShop(ctx context.Context) (db *sql.DB, table *once.Table, remove func()) {
	folder, err := os.MkdirTemp("", "shop")
	check(err)
	db, err = sql.Open("sqlite", filepath.Join(folder, "shop.db")+"?_pragma=busy_timeout(10000)")
	check(err)
	_, err = db.ExecContext(ctx, "CREATE TABLE account AS SELECT 100 AS balance")
	check(err)
	table, err = once.NewTable(db, once.SQLite, "operations")
	check(err)
	check(table.Create(ctx))
	return db, table, func() {
		check(db.Close())
		check(os.RemoveAll(folder))
	}
}

// Order A takes 10 and order B adds 10. The balance is then as it was before A, so only A's record
// can tell that it is done.
func ExampleTable() {
	ctx := context.Background()
	db, table, remove := openShop(ctx)
	defer remove()

	// The first delivery of A ends before its commit, and leaves neither effect nor record.
	tx, err := db.BeginTx(ctx, nil)
	check(err)
	_, err = table.Record(ctx, tx, once.Key{Scope: "orders", Name: "A"})
	check(err)
	_, err = tx.ExecContext(ctx, "UPDATE account SET balance = balance - 10")
	check(err)
	check(tx.Rollback())

	deliver := func(order string, amount int) {
		first, err := table.Do(ctx, once.Key{Scope: "orders", Name: order}, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "UPDATE account SET balance = balance + ?", amount)
			return err
		})
		check(err)
		if first {
			fmt.Println("applied", order)
		}
	}
	deliver("A", -10)
	deliver("B", +10)
	var redeliveries sync.WaitGroup
	for range 10 {
		redeliveries.Go(func() { deliver("A", -10) })
	}
	redeliveries.Wait()

	var balance int
	check(db.QueryRowContext(ctx, "SELECT balance FROM account").Scan(&balance))
	fmt.Println("balance", balance)
	// Output:
	// applied A
	// applied B
	// balance 100
}

// A consumer that restarts warms its window from its table.
func ExampleWindow() {
	ctx := context.Background()
	_, table, remove := openShop(ctx)
	defer remove()
	_, err := table.Do(ctx, once.IDKey("orders", 41), func(*sql.Tx) error { return nil })
	check(err)

	orders := once.IDHistory{History: table, Scope: "orders"}
	window, err := once.NewWindow(once.WindowConfig{SoleWriter: true, Fallback: orders.IsFinished})
	check(err)
	fmt.Println(window.Lookup(41))
	check(window.Warm(ctx, math.MinInt64, orders.EachFinished))
	fmt.Println(window.Lookup(41), window.Lookup(42))
	// Output:
	// not warmed
	// seen unseen
}
