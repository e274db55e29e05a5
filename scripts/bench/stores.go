package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

const (
	// Rates that a store sets have no target, and need no close comparison.
	storeRounds      = 3
	storeConnections = 16
)

// database is one of the stores that keep stored codes and idempotency keys.
type database struct {
	label string
	start func() (*storetest.Database, error) // nil for SQLite
}

// storetest's SQL servers do not flush their commits, and their labels have to say so.
var databases = []database{
	{"SQLite", nil},
	{"MariaDB without fsync", storetest.StartMySQL},
	{"PostgreSQL without fsync", storetest.StartPostgres},
	{"Redis", storetest.StartRedis},
}

// onEachDatabase calls measure with a node on each database in turn, and the flags of its store.
// Only one runs at a time, and one that fails does not keep the others from their rows.
func (r *rig) onEachDatabase(ctx context.Context, measure func(label string, node *server, store []string) error) (failures error) {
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

func (r *rig) onDatabase(ctx context.Context, d database, measure func(string, *server, []string) error) (err error) {
	url := "sqlite://" + filepath.Join(r.dir, r.newName()+".db")
	if d.start != nil {
		running, startErr := d.start()
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, running.Close()) }()
		caller := &outsideTest{ctx: ctx}
		if url = running.NewURL(caller); caller.failure != nil {
			return caller.failure
		}
	}
	store := []string{"--db", url}
	node, err := r.startNode(ctx, store...)
	if err != nil {
		return err
	}
	defer node.kill()
	return measure(d.label, node, store)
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
