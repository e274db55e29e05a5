package clienttest

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/once"
)

func openOnce(t *testing.T, config client.Config) *client.Once {
	o := must(client.NewOnce(client.OnceConfig{Config: config, Scope: "pay"}))
	t.Cleanup(func() { must(0, o.Close()) })
	return o
}

func returning(result string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return result, nil }
}

func TestKeysReachTheLedgerByteForByte(t *testing.T) {
	store, addresses := serveStore(t, "a")
	ctx, o := t.Context(), openOnce(t, client.Config{URLs: addresses})
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for i, key := range []string{"a", "A", "a ", "a+", "a/", "a%2F", ".", "..", "/", "b/../a", "a?hold=1", string(everyByte[:128]), string(everyByte[128:])} {
		want := strconv.Itoa(i)
		first, replayed := must(o.Do(ctx, key, time.Hour, returning(want))), must(o.Do(ctx, key, time.Hour, returning("again")))
		if first != want || replayed != want || !must(store.IsFinished(ctx, once.Key{Scope: "pay", Name: key})) {
			t.Errorf("%q: got %q and then %q, or it is not in the ledger", key, first, replayed)
		}
	}
	for _, key := range []string{"", string(everyByte)} {
		if _, err := o.Claim(ctx, key, time.Hour); codeOf(err) != "bad_request" {
			t.Errorf("%q: %v", key, err)
		}
	}
}

func TestRacingCallersRunTheWorkOnce(t *testing.T) {
	_, addresses := serveStore(t, "a", "b")
	var runs atomic.Int64
	var callers sync.WaitGroup
	for i := range 8 {
		o := openOnce(t, client.Config{URLs: addresses[i%2:]})
		callers.Go(func() {
			result, err := o.Do(t.Context(), "k", time.Hour, func(context.Context) (string, error) {
				return strconv.FormatInt(runs.Add(1), 10), nil
			})
			if result != "1" && !errors.Is(err, client.ErrKeyHeld) {
				t.Errorf("got %q, %v", result, err)
			}
		})
	}
	if callers.Wait(); runs.Load() != 1 {
		t.Errorf("%d runs", runs.Load())
	}
}

func TestLostAnswersOfTheLedger(t *testing.T) {
	_, addresses := serveStore(t, "a", "b")
	ctx, network := t.Context(), newLossy(t)
	o := openOnce(t, client.Config{URLs: addresses, Transport: network})

	network.loseNext(http.MethodPost)
	token := must(o.Claim(ctx, "claim", time.Hour)).Token
	if _, err := o.Claim(ctx, "claim", time.Hour); !errors.Is(err, client.ErrKeyHeld) || errors.Is(err, client.ErrUnknownOutcome) {
		t.Errorf("the claim after one that was sent twice: %v", err)
	}
	must(0, o.Finish(ctx, "claim", token, ""))

	network.loseNext(http.MethodPost)
	oneTry := openOnce(t, client.Config{URLs: addresses, Transport: network, MaxAttempts: 1})
	if _, err := oneTry.Claim(ctx, "lost", time.Hour); !errors.Is(err, client.ErrUnknownOutcome) || errors.Is(err, client.ErrKeyHeld) {
		t.Errorf("a lost claim: %v", err)
	}

	network.loseNext(http.MethodPut)
	must(o.Do(ctx, "finish", time.Hour, returning("r")))
	if claim := must(o.Claim(ctx, "finish", time.Hour)); claim != (client.Claim{Done: true, Result: "r"}) {
		t.Errorf("after a lost finish: %v", claim)
	}

	network.loseNext(http.MethodDelete)
	must(0, o.GiveUp(ctx, "give up", must(o.Claim(ctx, "give up", time.Hour)).Token))
	must(o.Claim(ctx, "give up", time.Hour))
}

func TestDoWhenTheWorkGoesWrong(t *testing.T) {
	_, addresses := serveStore(t, "a")
	ctx, o := t.Context(), openOnce(t, client.Config{URLs: addresses})

	for workErr, want := range map[error]string{nil: "first", errors.New("declined"): "second"} {
		leaving, leave := context.WithCancel(ctx)
		_, err := o.Do(leaving, want, time.Hour, func(context.Context) (string, error) { leave(); return "first", workErr })
		leave()
		if got := must(o.Do(ctx, want, time.Hour, returning("second"))); got != want || !errors.Is(err, workErr) {
			t.Errorf("work that ends with %v after its caller left: %v, and then %q", workErr, err, got)
		}
	}

	// On a slow machine a short hold lapses before the work starts.
	var result string
	var err error
	for hold := 50 * time.Millisecond; result == "" && hold < time.Minute; hold *= 2 {
		result, err = o.Do(ctx, "slow", hold, func(held context.Context) (string, error) {
			<-held.Done()
			for {
				if _, err := o.Do(ctx, "slow", time.Hour, returning("overtaker")); !errors.Is(err, client.ErrKeyHeld) {
					return "late", err
				}
			}
		})
	}
	if result != "late" || !errors.Is(err, client.ErrNotRecorded) || !errors.Is(err, client.ErrStaleToken) {
		t.Errorf("overtaken: %q, %v", result, err)
	}
	if result, err := o.Do(ctx, "brief", time.Millisecond, returning("ran")); result != "" || err == nil {
		t.Errorf("a hold that is over at once: %q, %v", result, err)
	}
}
