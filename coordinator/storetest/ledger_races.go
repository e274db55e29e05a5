package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/pkg/once"
)

// largeScope has more keys than any store reads in one batch.
func largeScope(s *ledgerSuite) {
	names := make([]string, 600)
	s.race(func(racer int, store once.Ledger) error {
		for i := racer; i < len(names); i += racers {
			names[i] = fmt.Sprint(i)
			claim := newClaim(long, long)
			_, err := store.Claim(s.Context(), keyNamed(names[i]), claim)
			if err = errors.Join(err, store.Finish(s.Context(), keyNamed(names[i]), claim.Token, nil, long)); err != nil {
				return err
			}
		}
		return nil
	})
	s.wantListed("orders", names...)

	enough, visits := errors.New("enough"), 0
	s.wantErr(s.store.EachFinished(s.Context(), "orders", func(name string) error {
		visits++
		_, err := s.store.IsFinished(s.Context(), keyNamed(name)) // visit may use the store
		s.wantErr(err, nil)
		return enough
	}), enough)
	if visits != 1 {
		s.Fatalf("got %d visits, want none after the first error", visits)
	}
}

// racingClaims has 64 callers on three clients race for a key in an empty store, then for an absent,
// a lapsed and an expired one.
func racingClaims(s *ledgerSuite) {
	const callers = 64
	stores := []once.Ledger{s.store, s.peer, s.connect()}
	raceFor := func(key once.Key) {
		s.Helper()
		var group errgroup.Group
		start, claims, entries := make(chan struct{}), make([]once.Claim, callers), make([]once.Entry, callers)
		for i := range callers {
			claims[i] = newClaim(long, long)
			group.Go(func() (err error) {
				<-start
				entries[i], err = stores[i%len(stores)].Claim(s.Context(), key, claims[i])
				return err
			})
		}
		close(start)
		s.wantErr(group.Wait(), nil)
		winner := slices.IndexFunc(claims, func(claim once.Claim) bool { return claim.Token == entries[0].Token })
		if winner < 0 {
			s.Fatalf("nobody won the key %q", key.Name)
		}
		for _, entry := range entries {
			s.wantEntry(entry, claims[winner], nil)
		}
	}
	raceFor(keyNamed("first"))
	s.win(keyNamed("lapsed"), newClaim(instant, long))
	s.finish(keyNamed("expired"), s.win(keyNamed("expired"), newClaim(long, long)), []byte("old"), instant)
	s.outlast(2 * instant)
	for _, name := range []string{"absent", "lapsed", "expired"} {
		raceFor(keyNamed(name))
	}
}

// racingHolders claims and abandons one key, where inserts that wait for a delete can deadlock.
func racingHolders(s *ledgerSuite) {
	key := keyNamed("lock")
	var holders, wins atomic.Int64
	s.race(func(_ int, store once.Ledger) error {
		for wins.Load() < 30 {
			claim := newClaim(long, long)
			entry, err := store.Claim(s.Context(), key, claim)
			if err == nil && entry.Token == claim.Token {
				wins.Add(1)
				rivals := holders.Add(1) - 1
				_, err = store.IsFinished(s.Context(), key) // keeps the key for a round trip
				holders.Add(-1)
				if err = errors.Join(err, store.Abandon(s.Context(), key, claim.Token)); rivals != 0 {
					err = errors.New("two callers held the key at once")
				}
			}
			if err != nil {
				wins.Add(30) // ends the others, who may wait for a key that nobody gives up
				return err
			}
		}
		return nil
	})
}

// racingTakeovers has one racer finish lapsed keys, and sweep, while the others claim them. They
// also claim expired keys, which the sweep must then leave alone.
func racingTakeovers(s *ledgerSuite) {
	const keys = 12
	var lapsed [keys]once.Claim
	var winners [2 * keys]atomic.Int64
	var tokens [2 * keys]atomic.Value
	for i := range keys {
		lapsed[i] = s.win(keyNamed(fmt.Sprint(i)), newClaim(instant, long))
		s.win(keyNamed(fmt.Sprint(keys+i)), newClaim(instant, instant))
	}
	s.outlast(3 * instant)
	s.race(func(racer int, store once.Ledger) (err error) {
		for turn := 0; turn < 2*keys && err == nil; turn++ {
			i := turn/2 + turn%2*keys
			key, claim, won := keyNamed(fmt.Sprint(i)), newClaim(long, long), false
			switch {
			case racer == 0 && i < keys:
				claim = lapsed[i]
				err = store.Finish(s.Context(), key, claim.Token, nil, long)
				if won = err == nil; errors.Is(err, once.ErrStaleToken) {
					err = nil
				}
			case racer == 0:
				_, err = store.Sweep(s.Context(), 2)
			default:
				var entry once.Entry
				entry, err = store.Claim(s.Context(), key, claim)
				won = entry.Token == claim.Token
			}
			if won {
				winners[i].Add(1)
				tokens[i].Store(claim.Token)
			}
		}
		return err
	})
	for i := range winners {
		if entry, _ := s.bid(keyNamed(fmt.Sprint(i))); winners[i].Load() != 1 || entry.Token != tokens[i].Load() {
			s.Fatalf("key %d had %d winners, the last with token %v, and stands as %+v", i, winners[i].Load(), tokens[i].Load(), entry)
		}
	}
}
