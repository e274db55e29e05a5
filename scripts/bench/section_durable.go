package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/scripts/internal/harness"
)

const (
	// durableRounds is few, as each store has many rows.
	durableRounds = 5
	strictTags    = 1000
	storedValue   = "https://example.com/articles/2026/a-link-that-is-worth-shortening"

	// claimNewKeys asks for each key once. A repeat would be a 409, and fail the round.
	claimNewKeys = `local n = 0
function request() n = n + 1 return wrk.format("POST", wrk.path .. "-" .. n) end`
	// claimsWith and finishesWith take the same keys in the same order.
	claimsWith = `local n = 0
function request() n = n + 1 return wrk.format("POST", wrk.path .. "-" .. n .. "?hold=10m&claimToken=` + sharedToken + `") end`
	finishesWith = `local n = 0
function request() n = n + 1 return wrk.format("PUT", wrk.path .. "-" .. n .. "?token=` + sharedToken + `", nil, "done") end`
	sharedToken = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	inTurn      = `local names, n = {"%s"}, 0
function request() n = n %% #names + 1 return wrk.format("GET", wrk.path .. "/" .. names[n]) end`

	redeemEach = `local codes, width, n = %q, %d, 0
function request() n = n + 1 return wrk.format("POST", wrk.path .. codes:sub((n - 1) * width + 1, n * width) .. "/redeem?by=order-" .. n) end`

	upsertTable = "CREATE TABLE claims (name BIGINT PRIMARY KEY, token TEXT NOT NULL, expires_ms BIGINT NOT NULL)"
	upsert      = "\\set n random(1, 1000000000000)\nINSERT INTO claims VALUES (:n, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', :n) ON CONFLICT DO NOTHING;\n"
)

// durableNode is a node on a database of its own, with what the loads ask for.
type durableNode struct {
	*server
	codes, tags []string
	coupons     *client.CodeSpace
}

// measureDurable compares what waits for the store with the last release, on stores that flush each commit.
func measureDurable(ctx context.Context, r *rig, out *report) error {
	released, err := harness.BuildReleased(ctx, r.dir)
	if err != nil {
		return err
	}
	return r.onEachDatabase(ctx, func(label string, newURL func() string) error {
		today, todayErr := r.startDurable(ctx, r.firnPath(), newURL())
		old, oldErr := r.startDurable(ctx, string(released), newURL())
		if err := errors.Join(todayErr, oldErr); err != nil {
			return err
		}
		defer today.kill()
		defer old.kill()
		writes, reads, strict := atLeast(5), atLeast(3), atLeast(5)
		switch label {
		case "Redis":
			writes, reads, strict = atLeast(1), target{}, target{}
		case "SQLite":
			reads, strict = target{}, target{}
		}
		claim := func(n durableNode, connections int) trial {
			return func() (sample, error) {
				return r.wrkScripted(ctx, n.url("/once/bench/"+r.newName()), connections, claimNewKeys)()
			}
		}
		load := func(n durableNode, path, lua string) trial {
			return r.wrkScripted(ctx, n.url(path), usualConnections, lua)
		}
		for _, row := range []struct {
			what   string
			target target
			trial  func(durableNode) trial
		}{
			{"claims", writes, func(n durableNode) trial { return claim(n, usualConnections) }},
			{"claims by one caller", atLeast(1), func(n durableNode) trial { return claim(n, 1) }},
			{"new stored codes", writes, func(n durableNode) trial {
				return load(n, "/codes/links", fmt.Sprintf(`wrk.method, wrk.body = "POST", %q`, storedValue))
			}},
			{"stored codes resolved", reads, func(n durableNode) trial {
				return load(n, "/codes/links", fmt.Sprintf(inTurn, strings.Join(n.codes, `","`)))
			}},
			{"values of 1,000 strict tags", strict, func(n durableNode) trial { return load(n, "/seq", fmt.Sprintf(inTurn, strings.Join(n.tags, `","`))) }},
		} {
			outcomes, err := interleave(ctx, min(r.rounds, durableRounds), row.trial(today), row.trial(old))
			if err != nil {
				return fmt.Errorf("%s: %w", row.what, err)
			}
			out.ratio(label+", "+row.what+"/s", outcomes[0].perSecond, "the release", outcomes[1].perSecond, row.target)
		}
		if err := r.measureRedeeming(ctx, out, label, today, claim(today, usualConnections)); err != nil {
			return err
		}
		if label != "PostgreSQL" {
			return nil
		}
		outcomes, err := interleave(ctx, min(r.rounds, durableRounds), claim(today, usualConnections), r.finishes(ctx, today), r.pgbench(ctx, newURL))
		if err == nil {
			out.ratio(label+", claims/s", outcomes[0].perSecond, "pgbench", outcomes[2].perSecond, atLeast(2))
			out.ratio(label+", finishes/s", outcomes[1].perSecond, "pgbench", outcomes[2].perSecond, atLeast(2))
		}
		return err
	})
}

func (r *rig) startDurable(ctx context.Context, program, url string) (n durableNode, err error) {
	store := []string{"--db", url}
	if err := errors.Join(r.createSpace(ctx, store, "links", shortcode.KindStored), r.createSpace(ctx, store, "coupons", shortcode.KindIssued)); err != nil {
		return n, err
	}
	stores, err := cluster.Open(cluster.Config{Database: url})
	if err != nil {
		return n, err
	}
	defer stores.Close()
	for catalog := stores.Catalog(); len(n.tags) < strictTags && err == nil; {
		n.tags = append(n.tags, fmt.Sprint("t", len(n.tags)))
		err = catalog.CreateTag(ctx, segment.Tag{Name: n.tags[len(n.tags)-1], Next: 1, Step: 1000, Delta: 1, Strict: true})
	}
	if err == nil {
		// Without the limit on wrong codes, which would let one address have only 20 look-ups at a time.
		n.server, err = r.startProgram(ctx, program, append(store, "--code-miss-limit", "none")...)
	}
	if err != nil {
		return n, err
	}
	firn, err := client.New(client.Config{URLs: []string{n.address}})
	if err != nil {
		return n, err
	}
	n.coupons = firn.Codes("coupons")
	n.codes, err = firn.Codes("links").IssueStored(ctx, batchCount, storedValue, 0)
	for i := 0; i < strictTags && err == nil; i++ { // a tag's first use is not what is measured
		_, err = firn.Counter(n.tags[i]).Next(ctx)
	}
	return n, err
}

// measureRedeeming gives each round new coupons. Were they too few, a request would get 400 and fail the round.
func (r *rig) measureRedeeming(ctx context.Context, out *report, label string, n durableNode, claims trial) error {
	const couponsPerSecond = 100_000
	redeem := func() (sample, error) {
		var coupons []byte
		for range r.seconds {
			more, err := n.coupons.Issue(ctx, couponsPerSecond)
			if err != nil {
				return sample{}, err
			}
			coupons = append(coupons, strings.Join(more, "")...)
		}
		return r.wrkScripted(ctx, n.url("/codes/coupons/"), usualConnections, fmt.Sprintf(redeemEach, coupons, codeLength))()
	}
	outcomes, err := interleave(ctx, min(r.rounds, durableRounds), redeem, claims)
	if err == nil {
		out.ratio(label+", redemptions/s", outcomes[0].perSecond, "claims", outcomes[1].perSecond, atLeast(1))
	}
	return err
}

// finishes first claims keys for four times as long. Were they too few, a finish would get 409 and fail the round.
func (r *rig) finishes(ctx context.Context, n durableNode) trial {
	return func() (sample, error) {
		url := n.url("/once/bench/" + r.newName())
		if _, err := r.wrkFor(ctx, 4*r.seconds, url, usualConnections, claimsWith)(); err != nil {
			return sample{}, err
		}
		return r.wrkScripted(ctx, url, usualConnections, finishesWith)()
	}
}

// pgbench makes one upsert a transaction, from as many connections as wrk has.
func (r *rig) pgbench(ctx context.Context, newURL func() string) trial {
	return func() (sample, error) {
		url, script := newURL(), filepath.Join(r.dir, "upsert.sql")
		_, err := output(pinned(ctx, r.loadCore, "psql", "--command", upsertTable, url))
		if err = errors.Join(err, os.WriteFile(script, []byte(upsert), 0o600)); err != nil {
			return sample{}, err
		}
		text, err := output(pinned(ctx, r.loadCore, "pgbench", "--no-vacuum", "--protocol", "prepared", "--client", strconv.Itoa(usualConnections),
			"--time", strconv.Itoa(r.seconds+1), "--file", script, url)) // its time includes connecting, and its rate does not
		if err != nil {
			return sample{}, err
		}
		perSecond, err := numberIn(text, `tps = (\d+)`)
		return sample{perSecond: perSecond}, err
	}
}
