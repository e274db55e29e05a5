package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
)

const (
	// newRefs draws for 1,000 tenants in turn, each time with a new ref.
	newRefs = `local n = 0
function request() n = n + 1 return wrk.format("GET", wrk.path .. n .. "&key=tenant" .. n % 1000) end`
	randomKeys = `function request() return wrk.format("GET", wrk.path .. math.random(%d)) end`
	// addKeys writes the rows that the first use of each key would.
	addKeys = `INSERT INTO firn_books SELECT 'firn.code.:root:keyed', convert_to(E'k0\n' || n, 'UTF8'), '1 2 0'
		FROM generate_series(1, %d) n ORDER BY 2`
)

// measureNumbers finds what a format costs, and how fast keyed numbers are on PostgreSQL.
func measureNumbers(ctx context.Context, r *rig, out *report) error {
	return errors.Join(measureFormat(ctx, r, out), r.onDatabase(ctx, postgreSQL, func(_ string, newURL func() string) error {
		return measureKeyed(ctx, r, out, newURL)
	}))
}

func measureFormat(ctx context.Context, r *rig, out *report) error {
	store := r.zkFlags("/" + r.newName())
	node, err := r.startNode(ctx, store...)
	err = errors.Join(err, r.administer(ctx, store, "tag", "create", "plain"),
		r.administer(ctx, store, "tag", "create", "dated", "--format", "ORD-{yyyy}{mm}{dd}-{n:6}", "--reset", "daily", "--tz", "Asia/Shanghai"))
	if err != nil {
		return err
	}
	defer node.kill()
	outcomes, err := interleave(ctx, r.rounds,
		r.wrk(ctx, node.url("/seq/dated"), usualConnections), r.wrk(ctx, node.url("/seq/plain"), usualConnections))
	if err == nil {
		out.ratio("`/seq/{tag}` with a format, requests/s", outcomes[0].perSecond, "without", outcomes[1].perSecond, atLeast(0.9))
	}
	return err
}

func measureKeyed(ctx context.Context, r *rig, out *report, newURL func() string) error {
	const few, many = 1_000_000, 10_000_000
	small, err := r.startKeyed(ctx, newURL(), few)
	if err != nil {
		return err
	}
	withRefs := func() (sample, error) {
		return r.wrkScripted(ctx, small.url("/seq/keyed?ref="+r.newName()+"-"), usualConnections, newRefs)()
	}
	outcomes, err := interleave(ctx, min(r.rounds, durableRounds), withRefs, r.pgbench(ctx, newURL))
	if err != nil {
		return err
	}
	out.ratio("PostgreSQL, keyed numbers with refs/s", outcomes[0].perSecond, "pgbench", outcomes[1].perSecond, atLeast(2))

	large, err := r.startKeyed(ctx, newURL(), many)
	if err != nil {
		return err
	}
	among := func(node *server, keys int) trial {
		return func() (sample, error) {
			seed := fmt.Sprintf("math.randomseed(%d)\n", rand.Int32())
			return r.wrkScripted(ctx, node.url("/seq/keyed?key="), usualConnections, seed+fmt.Sprintf(randomKeys, keys))()
		}
	}
	if outcomes, err = interleave(ctx, r.rounds, among(large, many), among(small, few)); err != nil {
		return err
	}
	out.ratio("PostgreSQL, numbers of 10 M keys/s", outcomes[0].perSecond, "of 1 M", outcomes[1].perSecond, atLeast(0.7))
	peakMB, err := large.memoryMB("VmHWM")
	out.figure("The node of 10 M keys, peak MB resident", peakMB, under(100))
	return err
}

func (r *rig) startKeyed(ctx context.Context, url string, keys int) (*server, error) {
	store := []string{"--db", url}
	if err := r.administer(ctx, store, "tag", "create", "keyed", "--keyed"); err != nil {
		return nil, err
	}
	node, err := r.startNode(ctx, store...)
	if err != nil {
		return nil, err
	}
	if _, err := get(node.url("/seq/keyed?key=first")); err != nil { // which creates the table
		return nil, err
	}
	_, err = output(pinned(ctx, r.loadCore, "psql", "--command", fmt.Sprintf(addKeys, keys), "--command", "VACUUM ANALYZE", "--command", "CHECKPOINT", url))
	return node, err
}
