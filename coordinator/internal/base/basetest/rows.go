package basetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/shortcode"
)

// codes returns the codes of the suite's space, by number.
func (s *suite) codes() (codes []base.Code) {
	s.Helper()
	s.check(s.peer.(base.Rows).EachCode(s.ctx, space, func(code base.Code) error {
		codes = append(codes, code)
		return nil
	}))
	slices.SortFunc(codes, func(a, b base.Code) int { return cmp.Compare(a.Number, b.Number) })
	return codes
}

// keys returns the idempotency keys, by scope and name.
func (s *suite) keys() (keys []base.Key) {
	s.Helper()
	s.check(s.peer.(base.Rows).EachKey(s.ctx, func(key base.Key) error {
		keys = append(keys, key)
		return nil
	}))
	slices.SortFunc(keys, func(a, b base.Key) int { return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Name, b.Name)) })
	return keys
}

func wantRows[Row any](s *suite, got, want []Row) {
	s.Helper()
	if len(got) != len(want) {
		s.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i], want[i]) {
			s.Fatalf("row %d is %.500s, want %.500s", i, fmt.Sprint(got[i]), fmt.Sprint(want[i]))
		}
	}
}

func codesRoundTrip(s *suite) {
	wantRows(s, s.codes(), nil)
	s.check(s.rows.LoadCodes(s.ctx, space, nil))
	nowMs := s.nowMs()
	want := []base.Code{
		{Number: 0, EndsMs: base.Never, Value: []byte("revoked:")},
		{Number: 1, EndsMs: nowMs + shortcode.MaxTTL.Milliseconds(), Value: []byte{}},
		{Number: 2, EndsMs: nowMs - hourMs, Value: []byte("expired")},
		{Number: 1<<53 + 1, EndsMs: nowMs - 2*hourMs, Revoked: true, Value: []byte{}},
		{Number: math.MaxInt64, EndsMs: base.Never, Value: everyByte(shortcode.MaxValueBytes)},
	}
	s.check(s.database.PutCodes(s.ctx, "other", []int64{7}, nil, 0))
	// A loaded row replaces one that is stored, and an earlier one of the same call.
	s.check(s.rows.LoadCodes(s.ctx, space, []base.Code{{Number: 0, EndsMs: 1, Revoked: true}}))
	s.check(s.rows.LoadCodes(s.ctx, space, append([]base.Code{{Number: 1, EndsMs: 1}}, want...)))
	wantRows(s, s.codes(), want)

	for i, wantErr := range []error{nil, nil, shortcode.ErrExpired, shortcode.ErrRevoked, nil} {
		s.wantErr(errOf(s.database.CodeValue(s.ctx, space, want[i].Number)), wantErr)
	}
	s.check(s.database.RevokeCode(s.ctx, space, 2))
	want[2].Revoked, want[2].Value = true, []byte{}
	wantRows(s, s.codes(), want)
	for _, ended := range []base.Code{want[3], want[2]} {
		if numbers, err := s.database.ReuseCodes(s.ctx, space, 1, 0, nil, 0); err != nil || numbers[0] != ended.Number {
			s.Fatalf("reused %v with error %v, want %d", numbers, err, ended.Number)
		}
	}
	s.wantErr(errOf(s.database.ReuseCodes(s.ctx, space, 1, 0, nil, 0)), shortcode.ErrExhausted)

	// The visitor may use the store, and stops the walk.
	stop, visits := errors.New("stop"), 0
	s.wantErr(s.rows.EachCode(s.ctx, space, func(base.Code) error {
		visits++
		return cmp.Or(errOf(s.store.Now(s.ctx)), stop)
	}), stop)
	if visits != 1 {
		s.Errorf("%d codes were visited, want 1", visits)
	}
}

func retiringCodes(s *suite) {
	nowMs := s.nowMs()
	codes := []base.Code{
		{Number: 1, EndsMs: nowMs + hourMs/2, Value: []byte("live")},
		{Number: 2, EndsMs: nowMs - hourMs, Value: []byte("expired")},
		{Number: 3, EndsMs: nowMs - hourMs, Revoked: true, Value: []byte{}},
		{Number: 4, EndsMs: nowMs + 2*hourMs, Revoked: true, Value: []byte{}},
		{Number: 5, EndsMs: base.Never, Revoked: true, Value: []byte{}},
	}
	all := []int64{1, 2, 3, 4, 5, 6}
	s.check(s.rows.LoadCodes(s.ctx, space, codes))
	for limit, want := range map[int][]int64{1: {2}, 5: {2, 3}} {
		if got, err := s.rows.EndedCodes(s.ctx, space, nowMs, limit); err != nil || !slices.Equal(got, want) {
			s.Errorf("the first %d codes to have ended are %v, %v; want %v", limit, got, err, want)
		}
	}
	s.check(s.rows.RetireCodes(s.ctx, space, all, nowMs-2*hourMs))
	wantRows(s, s.codes(), codes)

	s.check(s.rows.RetireCodes(s.ctx, space, all, nowMs+hourMs))
	codes[1] = base.Code{Number: 2, EndsMs: nowMs + hourMs, Revoked: true, Value: []byte{}}
	codes[2].EndsMs = nowMs + hourMs
	wantRows(s, s.codes(), codes)

	s.check(s.rows.RetireCodes(s.ctx, space, []int64{2}, base.Never))
	codes[1].EndsMs = base.Never
	wantRows(s, s.codes(), codes)
}

func droppingValues(s *suite) {
	drop := func(ctx context.Context, afterMs, wantUntilMs int64, wantMore bool) {
		s.Helper()
		if untilMs, more, err := s.rows.DropValues(ctx, space, afterMs, time.Hour, 2); err != nil || untilMs != wantUntilMs || more != wantMore {
			s.Fatalf("dropped from %d until %d, with more %t and error %v; want %d and %t", afterMs, untilMs, more, err, wantUntilMs, wantMore)
		}
	}
	drop(s.ctx, 0, 0, false)
	nowMs, value := s.nowMs(), everyByte(shortcode.MaxValueBytes)
	oldMs := nowMs - 2*hourMs
	var codes []base.Code
	for i, endsMs := range []int64{oldMs, oldMs + 1, oldMs + 2, oldMs + 2, oldMs + 3, nowMs - hourMs/2, nowMs + hourMs, base.Never} {
		codes = append(codes, base.Code{Number: 1<<53 + int64(i), EndsMs: endsMs, Value: value})
	}
	codes[1].Revoked, codes[1].Value = true, []byte{}
	s.check(s.rows.LoadCodes(s.ctx, space, codes))

	// By a guard that takes the store's clock to be fast, none is due, and a later start is brought back.
	wary := base.WithGuard(s.ctx, base.Guard{Incarnation: s.get().Incarnation, LatestMs: oldMs})
	drop(wary, 0, 0, false)
	drop(wary, nowMs, oldMs-hourMs, false)
	wantRows(s, s.codes(), codes)

	drop(s.ctx, oldMs, oldMs+2, true)
	codes[2].Value, codes[3].Value = []byte{}, []byte{}
	wantRows(s, s.codes(), codes)
	drop(s.ctx, oldMs+2, oldMs+3, false)
	drop(s.ctx, oldMs+3, oldMs+3, false)
	codes[4].Value = []byte{}
	wantRows(s, s.codes(), codes)

	s.wantErr(errOf(s.database.CodeValue(s.ctx, space, codes[1].Number)), shortcode.ErrRevoked)
	s.wantErr(errOf(s.database.CodeValue(s.ctx, space, codes[2].Number)), shortcode.ErrExpired)
	s.check(errOf(s.database.ReuseCodes(s.ctx, space, 5, time.Hour, value, 0)))
	drop(s.ctx, 0, 0, false)
}

func keysRoundTrip(s *suite) {
	wantRows(s, s.keys(), nil)
	s.check(s.rows.LoadKeys(s.ctx, nil))
	laterMs := s.nowMs() + hourMs
	want := []base.Key{
		{Scope: "Orders", Name: string(everyByte(once.MaxKeyBytes)), Token: "a", Finished: true, HoldEndsMs: 5, ExpiresMs: laterMs, Result: []byte{}},
		{Scope: scope, Name: "a/b", Token: "b", Fingerprint: "print", Finished: true, ExpiresMs: laterMs + 1, Result: everyByte(once.MaxResultBytes)},
		{Scope: scope, Name: "held", Token: "c", Fingerprint: "print", HoldEndsMs: laterMs, ExpiresMs: laterMs + 2, Result: []byte{}},
	}
	replaced := base.Key{Scope: scope, Name: "held", Token: "old", Finished: true, ExpiresMs: laterMs, Result: []byte("old")}
	s.check(s.rows.LoadKeys(s.ctx, []base.Key{replaced, {Scope: "past", Name: "expired", Token: "d", ExpiresMs: 1}}))
	s.check(s.rows.LoadKeys(s.ctx, append([]base.Key{replaced}, want...)))
	wantRows(s, s.keys(), want)

	if entry, err := s.database.Claim(s.ctx, keyNamed("a/b"), claimWith("rival")); err != nil || !slices.Equal(entry.Result, want[1].Result) {
		s.Errorf("a loaded result has %d bytes, with error %v", len(entry.Result), err)
	}
	s.check(s.database.Finish(s.ctx, keyNamed("held"), "c", []byte("done"), 2*time.Hour))
	if key := s.keys()[2]; !key.Finished || string(key.Result) != "done" || key.HoldEndsMs != laterMs || key.ExpiresMs < laterMs+hourMs {
		s.Errorf("a key that was loaded and then finished is %+v", key)
	}
	stop := errors.New("stop")
	s.wantErr(s.rows.EachKey(s.ctx, func(base.Key) error { return cmp.Or(errOf(s.store.Now(s.ctx)), stop) }), stop)
}

// largestRows loads more bytes in one call than a MariaDB packet holds.
func largestRows(s *suite) {
	codes, value := make([]base.Code, base.MaxPage+1), everyByte(shortcode.MaxValueBytes)
	for i := range codes {
		codes[i] = base.Code{Number: int64(i), EndsMs: base.Never, Value: value}
	}
	if err := s.rows.LoadCodes(s.ctx, space, codes); err == nil {
		s.Error("more than a page of codes was taken")
	}
	s.check(errors.Join(s.rows.LoadCodes(s.ctx, space, codes[1:]), s.rows.LoadCodes(s.ctx, space, codes[:1])))
	wantRows(s, s.codes(), codes)

	keys, result, laterMs := make([]base.Key, 300), everyByte(once.MaxResultBytes), s.nowMs()+hourMs
	for i := range keys {
		keys[i] = base.Key{Scope: scope, Name: fmt.Sprintf("%04d", i), Token: "token", Finished: true, ExpiresMs: laterMs, Result: result}
	}
	s.check(s.rows.LoadKeys(s.ctx, keys))
	wantRows(s, s.keys(), keys)
}
