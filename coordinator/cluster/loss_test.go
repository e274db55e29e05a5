package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/redisstore"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// embedder is a program that runs a node on one database.
type embedder struct {
	*testing.T
	*cluster.Node
	stores *cluster.Stores
}

func (e embedder) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func shortGrace(t *testing.T) coordinator.Config {
	config := coordinator.DefaultConfig()
	config.DataDir, config.FailoverGrace = t.TempDir(), 2*time.Second
	return config
}

func embed(t *testing.T, address string, config coordinator.Config) embedder {
	t.Helper()
	e := embedder{T: t}
	var err error
	e.stores, err = cluster.Open(cluster.Config{Database: address})
	e.must(err)
	t.Cleanup(func() { e.must(e.stores.Close()) })
	e.Node, err = e.stores.Join(cluster.NodeConfig{IDs: config})
	e.must(err)
	t.Cleanup(func() { _ = e.Close() })
	storetest.Eventually(e.T, "the node has a worker", func() bool { return e.IDs.Ready() == nil })
	return e
}

func (e embedder) space(name string) *shortcode.OpenSpace {
	e.Helper()
	space, err := e.Codes.Space(e.Context(), name)
	e.must(err)
	return space
}

func (e embedder) createSpace(name string, kind shortcode.Kind) *shortcode.OpenSpace {
	e.Helper()
	format := shortcode.Format{Scheme: shortcode.SchemeKeyed, Length: 3, Key: shortcode.NewKey()}
	e.must(e.stores.CreateSpace(e.Context(), shortcode.Space{Name: name, Kind: kind, Format: format}))
	return e.space(name)
}

func TestASpaceAndAReuseThatWereLostAreBroughtBackByASuccessor(t *testing.T) {
	t.Parallel()
	pair, config, ctx := storetest.NewPair(t, storetest.StartRedis), shortGrace(t), t.Context()
	address, err := pair.CreateURL()
	e := embed(t, address, config)
	e.must(err)
	links := e.createSpace("links", shortcode.KindStored)
	e.must(segment.Advance(ctx, e.stores.Catalog(), shortcode.CounterPrefix+"links", 32768-3))
	store := func(space *shortcode.OpenSpace, value string) (string, error) {
		code, err := space.AppendStoredCodes(ctx, nil, 1, []byte(value), 0)
		return string(code), err
	}
	var codes []string
	for code, err := store(links, "old"); err == nil; code, err = store(links, "old") {
		codes = append(codes, code)
	}
	e.must(links.Revoke(ctx, codes[0]))

	e.must(pair.BeginLoss())
	reused, err := store(links, "first owner")
	e.must(err)
	invite, err := e.createSpace("invites", shortcode.KindIssued).AppendCodes(ctx, nil, 1)
	e.must(err)
	e.must(e.Close())
	e.must(pair.Failover())

	e = embed(t, address, config)
	storetest.Eventually(e.T, "the fence lifts", func() bool { return e.Fences()[0].State == "open" })
	if code, err := e.space("invites").Resolve(ctx, string(invite)); err != nil || code.Number > 16 {
		t.Errorf("the first invite now resolves to %+v, %v", code, err)
	}
	if again, err := store(e.space("links"), "second owner"); !errors.Is(err, shortcode.ErrExhausted) {
		t.Errorf("%s was reused in the lost span, and now comes %s, %v", reused, again, err)
	}
}

func TestANodeOnABareStoreRidesOutAFailover(t *testing.T) {
	t.Parallel()
	e, pair := embedder{T: t}, storetest.NewPair(t, storetest.StartRedis)
	address, err := pair.CreateURL()
	e.must(err)
	start := func(name string) *coordinator.Node {
		store, err := redisstore.Open(address)
		e.must(err)
		config := shortGrace(t)
		config.Name, config.Spares, config.FailoverGrace = name, 0, 5*time.Second
		node, err := coordinator.Start(store, config)
		e.must(err)
		t.Cleanup(func() { e.must(errors.Join(node.Close(), store.Close())) })
		storetest.Eventually(e.T, "the node has a worker", func() bool { return node.Ready() == nil })
		return node
	}
	start("old")
	e.must(pair.BeginLoss())
	joiner := start("joiner")
	e.must(pair.Failover())
	fresh := start("fresh").Status()
	if joined := joiner.Status(); joined.Unavailable != nil || joined.Workers[0] != 1 || fresh.Workers[0] <= 1 || joined.Fence.Raised == 0 {
		t.Errorf("the joiner has %+v, and the fresh node %+v", joined, fresh)
	}
}

// The first release needed CREATE only until its tables existed.
func TestAUserWhoMayCreateNoTableIsServedUnprotectedUntilTheyMay(t *testing.T) {
	t.Parallel()
	e, db, ctx := embedder{T: t}, storetest.NewPostgres(t), t.Context()
	address := db.NewURL(t)
	released, err := sqlstore.Open(address)
	e.must(err)
	_, nowErr := released.Now(ctx)
	_, pinErr := released.Pin(ctx, "id", "x")
	e.must(errors.Join(nowErr, pinErr, released.CreateTag(ctx, segment.Tag{Name: "orders", Next: 1, Step: 10, Delta: 1}), released.Close()))
	admin := db.SQL(t, address)
	run := func(statement string) {
		_, err := admin.ExecContext(context.WithoutCancel(ctx), statement)
		e.must(err)
	}
	run("DROP TABLE IF EXISTS firn_state")
	run("CREATE USER humble PASSWORD 'humble'")
	run("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO humble")
	humble, err := url.Parse(address)
	e.must(err)
	humble.User = url.UserPassword("humble", "humble")

	config := shortGrace(t)
	config.Heartbeat = 200 * time.Millisecond
	e = embed(t, humble.String(), config)
	orders, err := e.Counters.Counter(ctx, "orders")
	e.must(err)
	first, err := orders.Next(ctx)
	if got := fmt.Sprint(first, err, e.Fences()[0].State); got != "1 <nil>unprotected" {
		t.Errorf("got %s", got)
	}
	run("GRANT CREATE ON SCHEMA public TO humble")
	storetest.Eventually(e.T, "the fence is open", func() bool { return e.Fences()[0].State == "open" })
	_, err = orders.AppendRanges(ctx, nil, 1000)
	e.must(err)
}

func TestAFailoverBySentinelRepeatsNoValue(t *testing.T) {
	t.Parallel()
	e, primary, ctx := embedder{T: t}, storetest.NewRedis(t), t.Context()
	replica, err := primary.StartReplica()
	e.must(err)
	defer replica.Close()
	sentinel := storetest.NewSentinel(t, primary)
	e = embed(t, sentinel.URL(t, primary.NewURL(t)), shortGrace(t))
	e.must(e.stores.Catalog().CreateTag(ctx, segment.Tag{Name: "invoices", Next: 1, Step: 1, Delta: 1, Strict: true}))
	invoices, err := e.Counters.Counter(ctx, "invoices")
	e.must(err)
	e.must(errors.Join(replica.CatchUp(), sentinel.AwaitReplica()))

	replica.Cut()
	lost, err := invoices.Next(ctx)
	e.must(err)
	primary.Kill()
	e.must(sentinel.Failover())
	var next int64
	storetest.Eventually(t, "the counter serves again", func() bool {
		next, err = invoices.Next(ctx)
		return err == nil
	})
	if fence := e.Fences()[0]; next <= lost || fence.Raised == 0 {
		t.Errorf("%d came after %d, with the fence %+v", next, lost, fence)
	}
}
