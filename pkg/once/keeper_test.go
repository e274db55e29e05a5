package once_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/once"
)

func newKeeper(t *testing.T, ledger once.Ledger, config once.KeeperConfig) *once.Keeper {
	keeper, err := once.NewKeeper(ledger, config)
	check(err)
	t.Cleanup(keeper.Close)
	return keeper
}

func TestKeeperOnSQLite(t *testing.T) {
	store, err := sqlstore.OpenSQLite(filepath.Join(t.TempDir(), "firn.db"))
	check(err)
	t.Cleanup(func() { check(store.Close()) })
	keeper, ctx, key := newKeeper(t, store, once.KeeperConfig{}), t.Context(), once.IDKey("orders", 7)
	claim := func(fingerprint string, want once.State) once.Outcome {
		t.Helper()
		got, err := keeper.Claim(ctx, key, fingerprint, time.Hour)
		if err != nil || got.State != want || (got.Token != "") != (want == once.Claimed) {
			t.Fatalf("got %+v (%v), want %v", got, err, want)
		}
		return got
	}

	abandoned := claim("a", once.Claimed)
	if held := claim("b", once.Held); held.Fingerprint != "a" || held.HoldLeft <= 0 {
		t.Errorf("held: %+v", held)
	}
	check(keeper.Abandon(ctx, key, abandoned.Token))
	holder := claim("c", once.Claimed)
	if err := keeper.Finish(ctx, key, abandoned.Token, nil); !errors.Is(err, once.ErrStaleToken) || errors.Is(err, once.ErrUnavailable) {
		t.Errorf("finishing with the old token: %v", err)
	}
	check(keeper.Finish(ctx, key, holder.Token, []byte("paid")))
	if done := claim("d", once.Finished); done.Fingerprint != "c" || string(done.Result) != "paid" {
		t.Errorf("finished: %+v", done)
	}
	if ids := listIDs(t, store); len(ids) != 1 || ids[0] != 7 {
		t.Errorf("a window would be warmed with %v", ids)
	}
}

// frozenLedger answers nothing but its first two sweeps, which are full.
type frozenLedger struct {
	once.Ledger
	sweeps atomic.Int32
}

func (*frozenLedger) Claim(ctx context.Context, _ once.Key, _ once.Claim) (once.Entry, error) {
	<-ctx.Done()
	return once.Entry{}, ctx.Err()
}

func (l *frozenLedger) Sweep(ctx context.Context, limit int) (int, error) {
	if l.sweeps.Add(1) <= 2 {
		return limit, nil
	}
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestKeeperBoundsItsCallsAndSweepsOnceUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ledger frozenLedger
		var failures atomic.Int32
		keeper := newKeeper(t, &ledger, once.KeeperConfig{OnSweepError: func(error) { failures.Add(1) }})
		expectAfter := func(wait time.Duration, wantSweeps, wantFailures int32) {
			t.Helper()
			if time.Sleep(wait); ledger.sweeps.Load() != wantSweeps || failures.Load() != wantFailures {
				t.Errorf("%d sweeps and %d failures, want %d and %d", ledger.sweeps.Load(), failures.Load(), wantSweeps, wantFailures)
			}
		}
		expectAfter(time.Hour, 0, 0)

		start := time.Now()
		_, err := keeper.Claim(t.Context(), order("A"), "", time.Second)
		if !errors.Is(err, once.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 2*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		expectAfter(time.Minute+time.Second, 3, 1)
		expectAfter(time.Minute, 4, 1)
		keeper.Close()
		expectAfter(time.Hour, 4, 1)
	})
}

func TestKeeperRefusesBadInput(t *testing.T) {
	keeper, ctx, key := newKeeper(t, &frozenLedger{}, once.KeeperConfig{}), t.Context(), order("A")
	for name, err := range map[string]error{
		"no ledger":   errorOf(once.NewKeeper(nil, once.KeeperConfig{})),
		"retention":   errorOf(once.NewKeeper(&frozenLedger{}, once.KeeperConfig{Retention: -1})),
		"key":         errorOf(keeper.Claim(ctx, once.Key{}, "", time.Second)),
		"fingerprint": errorOf(keeper.Claim(ctx, key, "a b", time.Second)),
		"no hold":     errorOf(keeper.Claim(ctx, key, "", 0)),
		"long hold":   errorOf(keeper.Claim(ctx, key, "", once.MaxHold+1)),
		"result":      keeper.Finish(ctx, key, "token", make([]byte, once.MaxResultBytes+1)),
		"no token":    keeper.Abandon(ctx, key, ""),
	} {
		if !errors.Is(err, once.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
