package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// database is one of the stores that keep stored codes and idempotency keys.
type database struct {
	label string
	start func() (*storetest.Database, error) // nil for SQLite
}

var (
	postgreSQL = database{"PostgreSQL", storetest.StartPostgres}
	databases  = []database{{"SQLite", nil}, {"MariaDB", storetest.StartMySQL}, postgreSQL, {"Redis", storetest.StartRedis}}
)

// onEachDatabase calls measure on each store in turn, with a function that makes an empty database in
// it. Only one runs at a time, and one that fails does not keep the others from their rows.
func (r *rig) onEachDatabase(ctx context.Context, measure func(label string, newURL func() string) error) (failures error) {
	for _, d := range databases {
		if err := r.onDatabase(ctx, d, measure); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", d.label, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

func (r *rig) onDatabase(ctx context.Context, d database, measure func(string, func() string) error) error {
	if err := os.Setenv("FIRN_TEST_FLUSH", "1"); err != nil {
		return err
	}
	if d.start == nil {
		return measure(d.label, func() string { return "sqlite://" + filepath.Join(r.dir, r.newName()+".db") })
	}
	running, err := d.start()
	if err != nil {
		return err
	}
	caller := &outsideTest{ctx: ctx}
	err = measure(d.label, func() string { return running.NewURL(caller) })
	return errors.Join(caller.failure, err, running.Close())
}

// outsideTest has as much of a test as [storetest.Database.NewURL] uses.
type outsideTest struct {
	testing.TB
	ctx     context.Context
	failure error
}

func (o *outsideTest) Helper()                  {}
func (o *outsideTest) Context() context.Context { return o.ctx }
func (o *outsideTest) Fatal(cause ...any)       { o.failure = errors.New(fmt.Sprint(cause...)) }

// zkFlags name a cluster in the rig's ZooKeeper.
func (r *rig) zkFlags(root string) []string {
	return []string{"--zk", r.zooKeeper.Addr(), "--zk-root", root}
}

// administer runs a firn command against a store.
func (r *rig) administer(ctx context.Context, store []string, args ...string) error {
	cmd := pinned(ctx, r.loadCore, append(append([]string{r.firnPath()}, args...), store...)...)
	cmd.Env = environWithoutFlags()
	_, err := output(cmd)
	return err
}
