package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/once"
)

// RunLedger checks a store against the contract of [once.Ledger]. Its argument is as for [Run].
func RunLedger(t *testing.T, open func(t *testing.T) (connect func() once.Ledger)) {
	t.Helper()
	runChecks(t, open, func(c clients[once.Ledger]) *ledgerSuite { return &ledgerSuite{c} }, []namedCheck[*ledgerSuite]{
		{"a key is held, then finished with its first result", heldThenFinished},
		{"only its holder gives a key up", abandonedKeys},
		{"keys are compared byte for byte", exactKeys},
		{"a lapsed hold can be finished until it is taken over", lapsedHolds},
		{"an entry past its retention is absent", retainedEntries},
		{"Sweep deletes only what has expired, up to its limit", sweptEntries},
		{"an ended context changes nothing", endedLedgerContext},
		{"EachFinished lists a large scope", largeScope},
		{"racing claims have one winner", racingClaims},
		{"a key that changes hands has one holder at a time", racingHolders},
		{"a late finish and a takeover do not both win", racingTakeovers},
	})
}

type ledgerSuite struct{ clients[once.Ledger] }

func keyNamed(name string) once.Key { return once.Key{Scope: "orders", Name: name} }

func newClaim(hold, retention time.Duration) once.Claim {
	return once.Claim{Token: rand.Text(), Fingerprint: rand.Text(), Hold: hold, Retention: retention}
}

// bid claims a key for long.
func (s *ledgerSuite) bid(key once.Key) (entry once.Entry, won bool) {
	s.Helper()
	claim := newClaim(long, long)
	entry, err := s.peer.Claim(s.Context(), key, claim)
	s.wantErr(err, nil)
	return entry, entry.Token == claim.Token
}

func (s *ledgerSuite) win(key once.Key, claim once.Claim) once.Claim {
	s.Helper()
	entry, err := s.store.Claim(s.Context(), key, claim)
	s.wantErr(err, nil)
	s.wantEntry(entry, claim, nil)
	return claim
}

// wantEntry wants an entry of the claim: held if result is nil, and otherwise finished.
func (s *ledgerSuite) wantEntry(got once.Entry, claim once.Claim, result []byte) {
	s.Helper()
	held := got.HoldLeft > max(claim.Hold-patience, 0) && got.HoldLeft <= claim.Hold+patience
	if got.Token != claim.Token || got.Fingerprint != claim.Fingerprint || !bytes.Equal(got.Result, result) ||
		got.Finished != (result != nil) || got.Finished == held {
		got.Result = got.Result[:min(len(got.Result), 20)]
		s.Fatalf("got %+v, want that of %+v with the result %.20q", got, claim, result)
	}
}

// wantStanding checks what a rival sees.
func (s *ledgerSuite) wantStanding(key once.Key, claim once.Claim, result []byte) {
	s.Helper()
	entry, _ := s.bid(key)
	if s.wantEntry(entry, claim, result); s.isFinished(key) != entry.Finished {
		s.Fatalf("IsFinished and Claim disagree on %q", key)
	}
}

func (s *ledgerSuite) isFinished(key once.Key) bool {
	s.Helper()
	finished, err := s.peer.IsFinished(s.Context(), key)
	s.wantErr(err, nil)
	return finished
}

func (s *ledgerSuite) finish(key once.Key, claim once.Claim, result []byte, retention time.Duration) {
	s.Helper()
	s.wantErr(s.store.Finish(s.Context(), key, claim.Token, result, retention), nil)
}

func (s *ledgerSuite) wantStale(key once.Key, token string) {
	s.Helper()
	s.wantErr(s.store.Finish(s.Context(), key, token, []byte("stale"), long), once.ErrStaleToken)
	s.wantErr(s.store.Abandon(s.Context(), key, token), once.ErrStaleToken)
}

func (s *ledgerSuite) wantListed(scope string, want ...string) {
	s.Helper()
	seen := map[string]bool{}
	s.wantErr(s.peer.EachFinished(s.Context(), scope, func(name string) error {
		seen[name] = true
		return nil
	}), nil)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.Fatalf("scope %s lists %d keys, want %d: %.20q", scope, len(got), len(want), got[:min(len(got), 20)])
	}
}

// outlast waits until a span has passed on the store's clock, by letting a hold lapse.
func (s *ledgerSuite) outlast(span time.Duration) {
	s.Helper()
	key, start := once.Key{Scope: "clock", Name: rand.Text()}, time.Now()
	s.win(key, newClaim(span, long))
	s.await("a hold to lapse", start, span, func() bool {
		_, won := s.bid(key)
		return won
	})
}

func heldThenFinished(s *ledgerSuite) {
	for name, result := range map[string][]byte{"empty": {}, "largest": everyByte(once.MaxResultBytes)} {
		key := keyNamed(name)
		if s.wantStale(key, "unknown"); s.isFinished(key) {
			s.Fatal("an absent key is finished")
		}
		claim := once.Claim{Token: strings.Repeat("T", 64), Fingerprint: strings.Repeat("f", min(len(result), 64)), Hold: once.MaxHold, Retention: once.MaxRetention}
		s.win(key, claim)
		s.wantStale(key, strings.ToLower(claim.Token))
		s.wantStanding(key, claim, nil)

		s.finish(key, claim, result, once.MaxRetention)
		s.finish(key, claim, []byte("second"), instant)
		s.outlast(2 * instant)
		s.wantStale(key, "another")
		s.wantErr(s.store.Abandon(s.Context(), key, claim.Token), once.ErrStaleToken)
		s.wantStanding(key, claim, result)
	}
}

func abandonedKeys(s *ledgerSuite) {
	key := keyNamed("a")
	first := s.win(key, newClaim(long, long))
	s.wantErr(s.peer.Abandon(s.Context(), key, first.Token), nil)
	s.wantStale(key, first.Token)
	second := s.win(key, newClaim(long, long))
	s.wantStale(key, first.Token)
	s.finish(key, second, nil, long)
	s.wantStanding(key, second, []byte{})
}

func exactKeys(s *ledgerSuite) {
	scopes := map[string][]string{
		"a":   {"k", "K", "k ", "k\x00", "\x00", "e", "\u00e9", "e\u0301", "\xff", "\xfe", "b:c", "b/c", "*", `'"\?%`, string(everyByte(once.MaxKeyBytes))},
		"A":   {"k"},
		"a:b": {"c"}, strings.Repeat("a", 64): {"k"},
	}
	for scope, names := range scopes {
		for _, name := range names {
			key := once.Key{Scope: scope, Name: name}
			claim := s.win(key, newClaim(long, long))
			s.finish(key, claim, []byte(name), long)
			s.wantStanding(key, claim, []byte(name))
		}
		s.win(once.Key{Scope: scope, Name: "only held"}, newClaim(long, long))
	}
	for scope, names := range scopes {
		s.wantListed(scope, names...)
	}
	s.wantListed("unused")
}

func lapsedHolds(s *ledgerSuite) {
	claims := map[string]once.Claim{}
	for _, name := range []string{"finished", "abandoned", "taken"} {
		claims[name] = s.win(keyNamed(name), newClaim(instant, long))
	}
	s.outlast(brief)
	s.finish(keyNamed("finished"), claims["finished"], []byte("late"), long)
	s.wantStanding(keyNamed("finished"), claims["finished"], []byte("late"))
	s.wantErr(s.store.Abandon(s.Context(), keyNamed("abandoned"), claims["abandoned"].Token), nil)
	next := s.win(keyNamed("taken"), newClaim(long, long))
	s.wantStale(keyNamed("taken"), claims["taken"].Token)
	s.wantStanding(keyNamed("taken"), next, nil)
}

func retainedEntries(s *ledgerSuite) {
	lapsed := s.win(keyNamed("lapsed"), newClaim(instant, instant))
	held := s.win(keyNamed("held"), newClaim(long, instant))
	key := keyNamed("finished")
	finished := s.win(key, newClaim(long, long))
	s.outlast(brief) // so that a retention counted from the claim would show
	start := time.Now()
	s.finish(key, finished, []byte("result"), brief)
	s.await("a result to expire", start, brief, func() bool { return !s.isFinished(key) })

	s.wantListed(key.Scope)
	s.wantStale(keyNamed("lapsed"), lapsed.Token)
	s.wantStale(key, finished.Token)
	s.wantStanding(keyNamed("held"), held, nil)
	s.wantStanding(key, s.win(key, newClaim(long, long)), nil)
}

func sweptEntries(s *ledgerSuite) {
	for _, key := range []once.Key{keyNamed("a"), keyNamed("\xff"), {Scope: "other", Name: "a"}, {Scope: "other", Name: "held"}} {
		s.win(key, newClaim(instant, instant))
	}
	s.finish(keyNamed("old"), s.win(keyNamed("old"), newClaim(long, long)), nil, instant)
	held, lapsed := s.win(keyNamed("held"), newClaim(long, instant)), s.win(keyNamed("lapsed"), newClaim(instant, long))
	s.finish(keyNamed("new"), s.win(keyNamed("new"), newClaim(long, long)), nil, long)
	s.outlast(3 * instant)

	var counts [3]int
	for i := range counts {
		var err error
		counts[i], err = s.peer.Sweep(s.Context(), 3)
		s.wantErr(err, nil)
	}
	if counts != [3]int{3, 2, 0} && counts != [3]int{} {
		s.Fatalf("swept %v, want 3, 2 and 0, or none in a store that expires entries itself", counts)
	}
	s.wantStanding(keyNamed("held"), held, nil)
	s.finish(keyNamed("lapsed"), lapsed, nil, long)
	s.wantListed("orders", "lapsed", "new")
}

func endedLedgerContext(s *ledgerSuite) {
	key, ctx := keyNamed("held"), s.endedContext()
	claim := s.win(key, newClaim(long, long))
	_, claimErr := s.store.Claim(ctx, keyNamed("absent"), newClaim(long, long))
	_, readErr := s.store.IsFinished(ctx, key)
	_, sweepErr := s.store.Sweep(ctx, 1)
	for _, err := range []error{
		claimErr, readErr, sweepErr, s.store.Finish(ctx, key, claim.Token, nil, long), s.store.Abandon(ctx, key, claim.Token),
		s.store.EachFinished(ctx, key.Scope, func(string) error { return errors.New("visited") }),
	} {
		s.wantErr(err, context.Canceled)
	}
	s.wantStanding(key, claim, nil)
	s.win(keyNamed("absent"), newClaim(long, long))
}
