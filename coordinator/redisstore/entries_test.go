package redisstore

import (
	"errors"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
)

// useCodesAndLedger makes Redis run every command that spaces, codes and the ledger need.
func useCodesAndLedger(t *testing.T, s *Store) {
	t.Helper()
	ctx, key := t.Context(), once.Key{Scope: "orders", Name: "paid"}
	check(t, s.CreateSpace(ctx, "links", []byte("definition")))
	check(t, s.PutCodes(ctx, "links", []int64{1}, []byte("old"), time.Hour))
	check(t, s.RevokeCode(ctx, "links", 1))
	if left := s.client.HGet(ctx, "firn:codes:links", "1").Val(); left != "revoked:" {
		t.Errorf("a revoked code holds %q", left)
	}
	_, err := s.ReuseCodes(ctx, "links", 1, 0, []byte("value"), 0)
	check(t, err)

	claim := once.Claim{Token: "token", Hold: time.Minute, Retention: time.Minute}
	_, err = s.Claim(ctx, key, claim)
	check(t, errors.Join(err, s.Abandon(ctx, key, claim.Token)))
	_, err = s.Claim(ctx, key, claim)
	check(t, errors.Join(err, s.Finish(ctx, key, claim.Token, []byte("result"), time.Hour)))
	check(t, s.EachFinished(ctx, key.Scope, func(string) error { return nil }))
}

// wantStoredForms checks what useCodesAndLedger leaves.
func wantStoredForms(t *testing.T, s *Store) {
	t.Helper()
	for _, c := range []struct{ key, field, want string }{
		{"firn:spaces", "links", "definition"}, {"firn:codes:links", "1", "never:value"}, {"firn:once:orders/paid", "result", "result"},
	} {
		if got, err := s.client.HGet(t.Context(), c.key, c.field).Result(); got != c.want {
			t.Errorf("field %s of %s holds %q with error %v, want %q", c.field, c.key, got, err, c.want)
		}
	}
	if ttl := s.client.PTTL(t.Context(), "firn:once:orders/paid").Val(); ttl < 50*time.Minute || ttl > time.Hour {
		t.Errorf("the finished key expires in %v, want about an hour", ttl)
	}
}

func TestABadCallOfASharedScriptFailsAlone(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), open(t, storetest.NewRedis(t).NewURL(t))
	check(t, s.client.Set(ctx, "firn:once:s/no hash", "x", 0).Err())
	check(t, s.client.HSet(ctx, "firn:once:s/raises", formatField, "1", "holdEnds", "no number").Err())
	claim := func(name, token string) *sharedCall {
		return &sharedCall{keys: entryKeys(once.Key{Scope: "s", Name: name}), args: []string{token, "", "60000", "60000"}}
	}
	calls := []*sharedCall{claim("no hash", "a"), claim("good", "b"), claim("raises", "c"), claim("good", "d")}
	check(t, s.runShared(ctx, claimScript, calls))
	for i, winner := range []string{"", "b", "", "b"} {
		if c := calls[i]; (c.err != nil) != (winner == "") || c.err == nil && c.reply[0] != winner {
			t.Errorf("call %d: got %q and %v, want the winner %q", i, c.reply, c.err, winner)
		}
	}
	if err := s.explain(calls[0].err); !errors.Is(err, coordinator.ErrIncompatible) {
		t.Errorf("a key of another kind gave %v", err)
	}
}
