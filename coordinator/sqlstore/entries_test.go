package sqlstore

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/pkg/once"
)

var paidOrder = once.Key{Scope: "orders", Name: "paid"}

func storeOneOfEach(t *testing.T, s *Store) {
	t.Helper()
	ctx := t.Context()
	_, err := s.Claim(ctx, paidOrder, once.Claim{Token: "token", Hold: time.Hour, Retention: time.Hour})
	check(t, errors.Join(err, s.Finish(ctx, paidOrder, "token", nil, time.Hour),
		s.CreateSpace(ctx, "links", []byte("definition")), s.PutCodes(ctx, "links", []int64{1}, []byte("value"), 0)))
}

func wantOneOfEach(t *testing.T, s *Store) {
	t.Helper()
	definition, spaceErr := s.SpaceDefinition(t.Context(), "links")
	value, codeErr := s.CodeValue(t.Context(), "links", 1)
	finished, keyErr := s.IsFinished(t.Context(), paidOrder)
	listed := 0
	check(t, errors.Join(spaceErr, codeErr, keyErr, s.EachFinished(t.Context(), paidOrder.Scope, func(string) error { listed++; return nil })))
	if string(definition) != "definition" || string(value) != "value" || !finished || listed != 1 {
		t.Errorf("got definition %q, value %q, finished %v and %d keys listed", definition, value, finished, listed)
	}
}

func testLookUpsTakeNoLock(t *testing.T, connect func() *Store) {
	s := connect()
	storeOneOfEach(t, s)
	check(t, connect().transact(t.Context(), nil, exclusive, func(writer *transaction) error {
		for _, table := range []string{"firn_spaces", "firn_codes", "firn_ledger"} {
			writer.exec("DELETE FROM " + table)
		}
		wantOneOfEach(t, s)
		return nil
	}))
}

// testSweepDeletesRows has more expired rows than one statement lists.
func testSweepDeletesRows(t *testing.T, s *Store) {
	storeOneOfEach(t, s)
	const expired = maxListed + 10
	check(t, s.transact(t.Context(), ledgerTables, writing, func(tx *transaction) error {
		for i := range expired {
			tx.exec("INSERT INTO firn_ledger VALUES ('orders', ?, '', '', TRUE, 0, 0, '')", fmt.Append(nil, i))
		}
		return nil
	}))
	swept, err := s.Sweep(t.Context(), 2*expired)
	var left int
	check(t, errors.Join(err, s.db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM firn_ledger").Scan(&left)))
	if swept != expired || left != 1 {
		t.Errorf("swept %d rows and left %d, want %d and 1", swept, left, expired)
	}
}

func testRevokeDropsTheValue(t *testing.T, s *Store) {
	check(t, s.PutCodes(t.Context(), "links", []int64{1}, []byte("value"), 0))
	check(t, s.RevokeCode(t.Context(), "links", 1))
	var left []byte
	if check(t, s.db.QueryRowContext(t.Context(), "SELECT data FROM firn_codes").Scan(&left)); len(left) != 0 {
		t.Errorf("a revoked code still holds %q", left)
	}
}

// testRepeatedClaimRacesARival has both read the same lapsed hold, which the repeat renews under its old token.
func testRepeatedClaimRacesARival(t *testing.T, connect func() *Store) {
	s, peer := connect(), connect()
	_, err := peer.Claim(t.Context(), paidOrder, once.Claim{Token: "first", Hold: time.Millisecond, Retention: time.Hour})
	check(t, err)
	time.Sleep(5 * time.Millisecond)
	var repeat, rival once.Entry
	var racing errgroup.Group
	check(t, s.transact(t.Context(), ledgerTables, writing, func(tx *transaction) error {
		call := claimCall{key: paidOrder, claim: once.Claim{Token: "first", Hold: time.Hour, Retention: time.Hour}}
		check(t, claimAll(tx, []*claimCall{&call}))
		repeat = call.entry
		racing.Go(func() (err error) {
			rival, err = peer.Claim(t.Context(), paidOrder, once.Claim{Token: "rival", Hold: time.Hour, Retention: time.Hour})
			return err
		})
		time.Sleep(100 * time.Millisecond) // for the rival to read, and wait for the row
		return nil
	}))
	if check(t, racing.Wait()); repeat.Token != "first" || rival.Token != "first" {
		t.Errorf("the repeat sees the key held by %q, and its rival by %q", repeat.Token, rival.Token)
	}
}
