package cluster_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/internal/register"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// embedQuick starts a node that soon notes what a command has issued.
func embedQuick(t *testing.T, address string) embedder {
	config := shortGrace(t)
	config.Heartbeat = 200 * time.Millisecond
	return embed(t, address, config)
}

func newSQLite(t *testing.T) string { return "sqlite://" + filepath.Join(t.TempDir(), "firn.db") }

func (e embedder) command(space string, config cluster.CodesConfig) *cluster.Codes {
	e.Helper()
	codes, err := e.stores.OpenCodes(e.Context(), space, config)
	e.must(err)
	e.Cleanup(codes.Close)
	return codes
}

func (e embedder) issue(space string, order cluster.CodeOrder) (codes []string) {
	e.Helper()
	e.must(e.command(space, cluster.CodesConfig{}).Issue(e.Context(), order, func(code string) error {
		codes = append(codes, code)
		return nil
	}))
	return codes
}

// A space's first redemption pauses after its look-up, which lets the revocation in.
func TestAStoredCodeIsEitherRedeemedOrRevoked(t *testing.T) {
	t.Parallel()
	e, ctx := embedQuick(t, newSQLite(t)), t.Context()
	for _, name := range []string{"batch", "list"} {
		space := e.createSpace(name, shortcode.KindStored)
		code, err := space.Parse(e.issue(name, cluster.CodeOrder{Count: 1, Batch: "b"})[0])
		e.must(err)
		redeemed := make(chan error)
		go func() {
			_, err := space.Redeem(ctx, code.Text, "order")
			redeemed <- err
		}()
		storetest.Eventually(t, "the redemption has begun", func() bool {
			_, err := segment.Read(ctx, e.stores.Catalog(), register.RecordsTag(name))
			return err == nil
		})
		var outcome cluster.Revocation
		if command := e.command(name, cluster.CodesConfig{}); name == "batch" {
			outcome, err = command.RevokeBatch(ctx, "b")
		} else {
			outcome, err = command.Revoke(ctx, []int64{code.Number}, nil)
		}
		e.must(err)
		if err := <-redeemed; outcome.Revoked+outcome.Redeemed != 1 || (err == nil) != (outcome.Redeemed == 1) {
			t.Errorf("revoking the %s gave %+v, and redeeming %v", name, outcome, err)
		}
	}
}

func TestReuseNeverRevivesACodeOfABatch(t *testing.T) {
	t.Parallel()
	address := newSQLite(t)
	e, ctx := embedQuick(t, address), t.Context()
	space := e.createSpace("full", shortcode.KindStored)
	batch := e.issue("full", cluster.CodeOrder{Count: 1500, Batch: "b", TTL: time.Millisecond})
	plain := e.issue("full", cluster.CodeOrder{Count: 1})[0]
	e.must(segment.Advance(ctx, e.stores.Catalog(), shortcode.CounterPrefix+"full", 32768))
	e.must(space.Revoke(ctx, plain))

	db, err := sql.Open("sqlite", strings.TrimPrefix(address, "sqlite://")+"?_pragma=busy_timeout(10000)")
	e.must(err)
	defer db.Close()
	_, err = db.ExecContext(ctx, "CREATE TRIGGER fault BEFORE UPDATE ON firn_codes WHEN NEW.is_revoked BEGIN SELECT RAISE(ABORT, 'fault'); END")
	e.must(err)
	if code, err := space.AppendStoredCodes(ctx, nil, 1, []byte("new"), 0); err == nil {
		t.Fatalf("got %s from a store that cannot end codes", code)
	}
	if code, err := space.Redeem(ctx, batch[0], "order"); !errors.Is(err, shortcode.ErrExpired) {
		t.Errorf("after a reuse that failed, redeeming an expired code gave %+v, %v", code, err)
	}

	_, err = db.ExecContext(ctx, "DROP TRIGGER fault")
	e.must(err)
	var code []byte
	storetest.Eventually(t, "the store answers in time", func() bool {
		code, err = space.AppendStoredCodes(ctx, nil, 1, []byte("new"), 0)
		return !errors.Is(err, segment.ErrUnavailable)
	})
	if string(code) != plain {
		t.Errorf("got %s, %v, want the code %s that rests behind the batch", code, err, plain)
	}
}

func TestAnOrderThatIsTooLargeUsesUpNothing(t *testing.T) {
	t.Parallel()
	e := embedQuick(t, newSQLite(t))
	e.createSpace("small", shortcode.KindIssued)
	err := e.command("small", cluster.CodesConfig{}).Issue(t.Context(), cluster.CodeOrder{Count: 32768, Batch: "b"}, nil)
	if !errors.Is(err, shortcode.ErrExhausted) {
		t.Errorf("ordering the blocked codes too gave %v", err)
	}
	e.issue("small", cluster.CodeOrder{Count: 32000})
}

func TestANameIsNoSlipWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	db, ctx := storetest.NewRedis(t), t.Context()
	address, proxy := db.NewURL(t), storetest.NewProxy(t, db.Addr())
	proxied, err := proxy.URL(address)
	e := embedQuick(t, proxied)
	e.must(err)
	links, invites := e.createSpace("links", shortcode.KindStored), e.createSpace("invites", shortcode.KindIssued)
	invite, err := invites.AppendCodes(ctx, nil, 1)
	e.must(err)
	proxy.Cut()
	defer proxy.Heal()
	for range 2 { // the second does not wait as long
		if _, err := links.Value(ctx, "summer-sale"); !errors.Is(err, segment.ErrUnavailable) {
			t.Errorf("a name gives %v", err)
		}
		_, err = invites.Resolve(ctx, string(invite))
		e.must(err)
	}
}

func TestAnExportedBatchIsNotIssuedAgainAfterALoss(t *testing.T) {
	t.Parallel()
	pair, ctx := storetest.NewPair(t, storetest.StartRedis), t.Context()
	address, err := pair.CreateURL()
	e := embedQuick(t, address)
	e.must(err)
	e.createSpace("coupons", shortcode.KindIssued)
	e.createSpace("vouchers", shortcode.KindStored)
	e.must(pair.BeginLoss())

	interrupted, interrupt := context.WithCancel(ctx)
	defer interrupt()
	command := e.command("coupons", cluster.CodesConfig{OnProgress: func(string, int64, int64) { interrupt() }})
	if command.Issue(interrupted, cluster.CodeOrder{Count: 1000, Batch: "b"}, func(string) error { return nil }) == nil {
		t.Fatal("the issue was not interrupted")
	}
	exported := map[string]bool{}
	e.must(command.Each(ctx, "b", func(code cluster.ListedCode) error {
		exported[code.Text] = true
		return nil
	}))

	// The failover comes in the middle of another issue, which must not go on outside its batch.
	var vouchers int
	err = e.command("vouchers", cluster.CodesConfig{}).Issue(ctx, cluster.CodeOrder{Count: 1000, Batch: "b"}, func(string) error {
		if vouchers++; vouchers == 1 {
			e.must(pair.Failover())
			storetest.Eventually(t, "the fence has come and gone", func() bool { return e.Fences()[0].Raised > 0 && e.Fences()[0].State == "open" })
		}
		return nil
	})
	if err == nil || vouchers == 1000 {
		t.Errorf("an issue whose batch was lost gave %d codes and %v", vouchers, err)
	}
	for _, code := range e.issue("coupons", cluster.CodeOrder{Count: 1000}) {
		if len(exported) != 1000 || exported[code] {
			t.Fatalf("%s was issued after an export of %d codes", code, len(exported))
		}
	}
}
