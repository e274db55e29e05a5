package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/shortcode"
)

// RunVault checks a store against the contract of [shortcode.Vault]. Its argument is as for [Run].
func RunVault(t *testing.T, open func(t *testing.T) (connect func() shortcode.Vault)) {
	t.Helper()
	runChecks(t, open, func(c clients[shortcode.Vault]) *vaultSuite { return &vaultSuite{c} }, []namedCheck[*vaultSuite]{
		{"any value reads back under any number, in its own space", codesReadBack},
		{"a batch is stored whole or not at all", wholeBatches},
		{"a code ends by expiry or revocation, and an expired one can be revoked", codesEnd},
		{"reuse takes those that ended first, or none", reuseInOrder},
		{"reuse waits for the cool-down", reuseAfterCooldown},
		{"an ended context changes nothing", endedVaultContext},
		{"racing puts have one winner", racingPuts},
		{"racing reuses share no code and strand none", racingReuses},
	})
}

// space is the one that the helpers of a vaultSuite use.
const space = "links"

type vaultSuite struct{ clients[shortcode.Vault] }

func (s *vaultSuite) put(value string, ttl time.Duration, numbers ...int64) {
	s.Helper()
	s.wantErr(s.store.PutCodes(s.Context(), space, numbers, []byte(value), ttl), nil)
}

func (s *vaultSuite) revoke(number int64) {
	s.Helper()
	s.wantErr(s.store.RevokeCode(s.Context(), space, number), nil)
}

func (s *vaultSuite) wantCodes(want string, wantErr error, numbers ...int64) {
	s.Helper()
	for _, number := range numbers {
		if got, err := s.peer.CodeValue(s.Context(), space, number); !errors.Is(err, wantErr) || string(got) != want {
			s.Fatalf("code %d has %.40q and error %v, want %.40q and %v", number, got, err, want, wantErr)
		}
	}
}

// wantReuse gives codes the value "reused". Without numbers, it wants ErrExhausted.
func (s *vaultSuite) wantReuse(count int, cooldown, ttl time.Duration, want ...int64) {
	s.Helper()
	got, err := s.store.ReuseCodes(s.Context(), space, count, cooldown, []byte("reused"), ttl)
	if len(want) == 0 {
		s.wantErr(err, shortcode.ErrExhausted)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Fatalf("reused %v with error %v, want %v", got, err, want)
	}
}

func (s *vaultSuite) awaitExpiry(number int64, start time.Time, ttl time.Duration) {
	s.Helper()
	s.await("a code to expire", start, ttl, func() bool {
		_, err := s.peer.CodeValue(s.Context(), space, number)
		return err != nil
	})
	s.wantCodes("", shortcode.ErrExpired, number)
}

func (s *vaultSuite) putExpired(numbers ...int64) {
	s.Helper()
	start := time.Now()
	s.put("old", instant, numbers...)
	s.awaitExpiry(numbers[0], start, instant)
}

func numbersFrom(first int64, count int) []int64 {
	numbers := make([]int64, count)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	return numbers
}

func codesReadBack(s *vaultSuite) {
	s.wantCodes("", shortcode.ErrUnknownCode, 0)
	values := map[int64]string{
		0: "", 1: "revoked:", 2: `'"\?`, 1 << 53: "even", 1<<53 + 1: "odd", math.MaxInt64: string(everyByte(shortcode.MaxValueBytes)),
	}
	for number, value := range values {
		s.put(value, shortcode.MaxTTL, number)
	}
	s.wantErr(s.store.PutCodes(s.Context(), "other", []int64{1, 3}, nil, 0), nil)
	s.wantErr(s.store.RevokeCode(s.Context(), "other", 1), nil)
	for number, value := range values {
		s.wantCodes(value, nil, number)
	}
	s.wantCodes("", shortcode.ErrUnknownCode, 3, math.MaxInt64-1)
	s.wantReuse(1, 0, 0)
}

func wholeBatches(s *vaultSuite) {
	const last = shortcode.MaxStoredBatch - 1
	s.put("live", 0, last)
	s.putExpired(last + 1)
	s.put("revoked", 0, last+2)
	s.revoke(last + 2)
	for _, taken := range []int64{last, last + 1, last + 2} {
		err := s.store.PutCodes(s.Context(), space, append(numbersFrom(0, last), taken), []byte("new"), 0)
		if err == nil || errors.Is(err, context.DeadlineExceeded) {
			s.Fatalf("a batch with the taken number %d gave error %v", taken, err)
		}
	}
	s.wantCodes("", shortcode.ErrUnknownCode, 0, last-1)
	s.wantCodes("live", nil, last)

	batch := numbersFrom(1<<60, shortcode.MaxStoredBatch)
	s.putExpired(batch...)
	s.wantReuse(2, 0, 0, last+1, last+2)
	s.wantReuse(len(batch), 0, 0, batch...)
	s.wantCodes("reused", nil, batch[0], batch[last])
	s.wantReuse(1, 0, 0)
}

func codesEnd(s *vaultSuite) {
	s.wantErr(s.store.RevokeCode(s.Context(), space, 1), shortcode.ErrUnknownCode)
	s.put("for ever", 0, 1, 2)
	s.put("for long", long, 3, 4)
	for _, number := range []int64{1, 3, 1, 3} {
		s.revoke(number)
	}
	start := time.Now()
	s.put("briefly", brief, 5)
	s.awaitExpiry(5, start, brief)
	s.revoke(5)
	s.wantCodes("", shortcode.ErrRevoked, 1, 3, 5)
	s.wantCodes("for ever", nil, 2)
	s.wantCodes("for long", nil, 4)
}

func reuseInOrder(s *vaultSuite) {
	s.put("live", 0, 0, 2, 8)
	s.put("live", long, 1)
	s.revoke(8)
	s.putExpired(7)
	s.putExpired(5, 6)
	s.putExpired(4)
	s.revoke(8) // neither moves an end
	s.revoke(7)

	s.wantReuse(6, 0, 0)
	s.wantCodes("", shortcode.ErrRevoked, 7, 8)
	s.wantCodes("", shortcode.ErrExpired, 4, 5, 6)
	s.wantReuse(1, 0, 0, 8)
	s.wantReuse(1, 0, long, 7)
	s.wantReuse(2, 0, 0, 5, 6)
	s.wantCodes("reused", nil, 5, 6, 7, 8)
	s.wantCodes("live", nil, 0, 1, 2)

	start := time.Now()
	s.wantReuse(1, 0, brief, 4)
	s.awaitExpiry(4, start, brief)
	s.wantReuse(2, 0, 0)
	s.wantReuse(1, 0, 0, 4)
}

func reuseAfterCooldown(s *vaultSuite) {
	awaitReuse := func(start time.Time, span time.Duration) {
		s.Helper()
		s.wantReuse(1, long, 0)
		s.await("a code to have rested", start, span, func() bool {
			_, err := s.store.ReuseCodes(s.Context(), space, 1, brief, nil, 0)
			return !errors.Is(err, shortcode.ErrExhausted)
		})
		s.wantCodes("", nil, 1)
	}
	s.wantReuse(1, 0, 0)
	start := time.Now()
	s.put("expires", brief, 1)
	awaitReuse(start, 2*brief)
	start = time.Now()
	s.revoke(1)
	awaitReuse(start, brief)
}

func endedVaultContext(s *vaultSuite) {
	s.put("live", 0, 1)
	s.putExpired(2)
	ctx := s.endedContext()
	_, reuseErr := s.store.ReuseCodes(ctx, space, 1, 0, nil, 0)
	_, readErr := s.store.CodeValue(ctx, space, 1)
	for _, err := range []error{reuseErr, readErr, s.store.RevokeCode(ctx, space, 1), s.store.PutCodes(ctx, space, []int64{3}, nil, 0)} {
		s.wantErr(err, context.Canceled)
	}
	s.wantCodes("live", nil, 1)
	s.wantCodes("", shortcode.ErrExpired, 2)
	s.wantCodes("", shortcode.ErrUnknownCode, 3)
}

// racingPuts starts on an empty store. Each batch has a number of its own and one that all want.
func racingPuts(s *vaultSuite) {
	outcomes := make([]error, racers)
	s.race(func(racer int, store shortcode.Vault) error {
		outcomes[racer] = store.PutCodes(s.Context(), space, []int64{int64(racer), racers}, fmt.Append(nil, racer), 0)
		return nil
	})
	winner := slices.Index(outcomes, nil)
	s.wantCodes(fmt.Sprint(winner), nil, int64(winner), racers)
	for racer, err := range outcomes {
		if racer != winner {
			s.wantCodes("", shortcode.ErrUnknownCode, int64(racer))
			if err == nil {
				s.Fatalf("racers %d and %d both won", winner, racer)
			}
		}
	}
}

// racingReuses has just enough codes for all, so that none may be told of exhaustion.
func racingReuses(s *vaultSuite) {
	const rounds, count = 5, 3
	all := numbersFrom(0, racers*rounds*count)
	s.putExpired(all...)
	taken := make([][]int64, racers)
	s.race(func(racer int, store shortcode.Vault) error {
		mine := fmt.Append(nil, racer)
		for range rounds {
			numbers, err := store.ReuseCodes(s.Context(), space, count, 0, mine, 0)
			if err != nil {
				return err
			}
			if value, err := store.CodeValue(s.Context(), space, numbers[0]); err != nil || !bytes.Equal(value, mine) {
				return errors.Join(fmt.Errorf("racer %d read %q under its own code", racer, value), err)
			}
			taken[racer] = append(taken[racer], numbers...)
		}
		return nil
	})
	if got := slices.Sorted(slices.Values(slices.Concat(taken...))); !slices.Equal(got, all) {
		s.Fatalf("reused %v, want each of %d once", got, len(all))
	}
	s.wantReuse(1, 0, 0)
}
