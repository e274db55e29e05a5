package shortcode_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// storeWith returns a store that holds a three-character space named s.
func storeWith(t *testing.T, kind shortcode.Kind, cooldown time.Duration) *sqlstore.Store {
	t.Helper()
	store, err := sqlstore.OpenSQLite(filepath.Join(t.TempDir(), "firn.db"))
	check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	format := shortcode.Format{Scheme: shortcode.SchemeKeyed, Length: 3, Key: shortcode.NewKey()}
	check(t, shortcode.CreateSpace(t.Context(), store, shortcode.Space{Name: "s", Kind: kind, Format: format, Cooldown: cooldown}))
	return store
}

func openSpace(t *testing.T, catalog shortcode.Catalog, config shortcode.Config) *shortcode.OpenSpace {
	t.Helper()
	service := shortcode.NewService(catalog, config)
	t.Cleanup(service.Close)
	space, err := service.Space(t.Context(), "s")
	check(t, err)
	return space
}

func TestThreeServicesDrainASpaceWhole(t *testing.T) {
	store := storeWith(t, shortcode.KindIssued, 0)
	blocklist, err := shortcode.NewBlocklist("abc")
	check(t, err)
	var warnings atomic.Int64
	var issued [3][]byte
	var nodes sync.WaitGroup
	for i := range issued {
		space := openSpace(t, store, shortcode.Config{Blocklist: blocklist, OnCrowded: func(string) { warnings.Add(1) }})
		nodes.Go(func() {
			for _, count := range []int{999, 50, 1} {
				for err := error(nil); !errors.Is(err, shortcode.ErrExhausted); {
					if issued[i], err = space.AppendCodes(t.Context(), issued[i], count); err != nil && !errors.Is(err, shortcode.ErrExhausted) {
						t.Error(err)
						return
					}
				}
			}
		})
	}
	nodes.Wait()

	seen := map[string]int{}
	for code := range slices.Chunk(slices.Concat(issued[:]...), 3) {
		seen[string(code)]++
	}
	const a = shortcode.Alphabet
	for i := range 32768 {
		code, want := []byte{a[i>>10], a[i>>5&31], a[i&31]}, 1
		if blocklist.Blocks(code) {
			want = 0
		}
		if seen[string(code)] != want {
			t.Fatalf("%s was issued %d times, want %d", code, seen[string(code)], want)
		}
	}
	usages, err := shortcode.ListSpaces(t.Context(), store)
	check(t, err)
	if got := warnings.Load(); got < 1 || got > 3 || usages[0].Share() != 1 || usages[0].Format.Key != (shortcode.Key{}) {
		t.Errorf("%d warnings, usage %+v", got, usages)
	}
}

func TestAnIssuedCodeResolvesAnywhereAndAnUnreservedOneNowhere(t *testing.T) {
	store := storeWith(t, shortcode.KindIssued, 0)
	issuer, other := openSpace(t, store, shortcode.Config{}), openSpace(t, store, shortcode.Config{})
	unknown := 0
	for _, code := range []string{"aaa", "bbb", "ccc"} {
		if _, err := other.Resolve(t.Context(), code); errors.Is(err, shortcode.ErrUnknownCode) {
			unknown++
		}
	}
	code, err := issuer.AppendCodes(t.Context(), nil, 1)
	check(t, err)
	resolved, err := other.Resolve(t.Context(), strings.ToUpper(string(code)))
	if err != nil || resolved.Text != string(code) || unknown != 3 {
		t.Errorf("%s resolves to %+v, %v; %d of 3 unreserved codes were unknown", code, resolved, err, unknown)
	}
	_, err = issuer.Encode(1)
	wantErr(t, err, shortcode.ErrWrongKind)
	wantErr(t, issuer.Revoke(t.Context(), string(code)), shortcode.ErrWrongKind)
}

func TestAStoredCodeIsReusedOnlyAfterItsCooldown(t *testing.T) {
	for cooldown, want := range map[time.Duration]error{0: nil, time.Hour: shortcode.ErrExhausted} {
		store := storeWith(t, shortcode.KindStored, cooldown)
		space := openSpace(t, store, shortcode.Config{Vault: store})
		check(t, segment.Advance(t.Context(), store, shortcode.CounterPrefix+"s", 32768-8))
		var codes []byte
		var err error
		for err == nil {
			codes, err = space.AppendStoredCodes(t.Context(), codes, 1, []byte("old"), 0)
		}
		wantErr(t, err, shortcode.ErrExhausted)
		code := string(codes[:3])
		check(t, space.Revoke(t.Context(), code))
		_, err = space.Resolve(t.Context(), code)
		wantErr(t, err, shortcode.ErrRevoked)

		reused, err := space.AppendStoredCodes(t.Context(), nil, 1, []byte("new"), 0)
		wantErr(t, err, want)
		if resolved, _ := space.Resolve(t.Context(), code); want == nil && (string(reused) != code || string(resolved.Value) != "new") {
			t.Errorf("%s was revoked, %s was issued, and it holds %q", code, reused, resolved.Value)
		}
		_, err = openSpace(t, store, shortcode.Config{}).Resolve(t.Context(), code)
		wantErr(t, err, errors.ErrUnsupported)
	}
}

func TestARefusedBatchLeavesTheSpaceToOthers(t *testing.T) {
	store := storeWith(t, shortcode.KindIssued, 0)
	_, err := openSpace(t, store, shortcode.Config{}).AppendCodes(t.Context(), nil, 40_000)
	wantErr(t, err, shortcode.ErrExhausted)
	_, err = openSpace(t, store, shortcode.Config{}).AppendCodes(t.Context(), nil, 30_000)
	check(t, err)
}

func TestLeftoverNumbersGoWithACounterThatMovedBack(t *testing.T) {
	store := storeWith(t, shortcode.KindIssued, 0)
	space := openSpace(t, store, shortcode.Config{})
	_, err := space.AppendCodes(t.Context(), nil, 32768) // draws every number, and some are blocked
	wantErr(t, err, shortcode.ErrExhausted)
	check(t, store.UpdateTag(t.Context(), shortcode.CounterPrefix+"s", func(segment.Tag) (int64, error) { return 0, nil }))
	for deadline := time.Now().Add(time.Minute); errors.Is(err, shortcode.ErrExhausted) && time.Now().Before(deadline); {
		_, err = space.AppendCodes(t.Context(), nil, 32768)
	}
	wantErr(t, err, segment.ErrMovedBack)
	_, err = space.AppendCodes(t.Context(), nil, 1)
	wantErr(t, err, segment.ErrMovedBack)
}

// definedAs is a catalog whose space s has another definition.
type definedAs struct {
	shortcode.Catalog
	definition string
}

func (c definedAs) SpaceDefinition(ctx context.Context, name string) ([]byte, error) {
	if name != "s" {
		return c.Catalog.SpaceDefinition(ctx, name)
	}
	return []byte(c.definition), nil
}

func TestSpacesAreFrozen(t *testing.T) {
	const (
		key          = "000102030405060708090a0b0c0d0e0f"
		definitionV1 = `{"format":1,"kind":"encoded","scheme":"keyed","alphabet":"abcdefghijkmnpqrstuvwxyz23456789","length":7,"check":true,"prefix":"v2","cooldownMs":0,"key":"` + key + `"}`
	)
	store := storeWith(t, shortcode.KindEncoded, 0)
	again := shortcode.Space{Name: "s", Kind: shortcode.KindIssued, Format: shortcode.Format{Scheme: shortcode.SchemeT3, Length: 3}}
	wantErr(t, shortcode.CreateSpace(t.Context(), store, again), shortcode.ErrSpaceExists)

	again.Name = "t"
	check(t, shortcode.CreateSpace(t.Context(), store, again))
	if usages, err := shortcode.ListSpaces(t.Context(), definedAs{store, "damaged"}); err == nil || len(usages) != 1 {
		t.Errorf("beside a damaged space: %+v, %v", usages, err)
	}

	if code, err := openSpace(t, definedAs{store, definitionV1}, shortcode.Config{}).Encode(123456789); code != "v2kgp5zjqb" {
		t.Errorf("a released definition gives %s, %v", code, err)
	}
	for old, edit := range map[string]string{`"format":1`: `"format":2`, "abcd": "bacd", `0f"`: `"`, `7,`: `"7",`} {
		service := shortcode.NewService(definedAs{store, strings.Replace(definitionV1, old, edit, 1)}, shortcode.Config{})
		if _, err := service.Space(t.Context(), "s"); err == nil || strings.Contains(err.Error(), key[:20]) {
			t.Errorf("with %s: %v", edit, err)
		}
		_, err := service.Space(t.Context(), "other")
		wantErr(t, err, shortcode.ErrUnknownSpace)
		service.Close()
	}
}

func TestDiscardDropsLeftoverNumbers(t *testing.T) {
	service := shortcode.NewService(storeWith(t, shortcode.KindIssued, 0), shortcode.Config{})
	defer service.Close()
	space, err := service.Space(t.Context(), "s")
	check(t, err)
	_, err = space.AppendCodes(t.Context(), nil, 32768) // draws every number, and some are blocked
	wantErr(t, err, shortcode.ErrExhausted)
	_, err = space.AppendCodes(t.Context(), nil, 1)
	check(t, err)
	service.Discard()
	_, err = space.AppendCodes(t.Context(), nil, 1)
	wantErr(t, err, shortcode.ErrExhausted)
}

func TestABatchTakesTheLastNewCodesBeforeItReusesAndNoBlockedOne(t *testing.T) {
	store, ctx := storeWith(t, shortcode.KindStored, 0), t.Context()
	space := openSpace(t, store, shortcode.Config{Vault: store})
	// The space has ten codes that have ended, and five numbers left.
	var ended, fresh []string
	for number := int64(0); len(ended) < 10; number++ {
		if code, blocked := space.Spell(number); !blocked {
			check(t, errors.Join(store.PutCodes(ctx, "s", []int64{number}, nil, 0), store.RevokeCode(ctx, "s", number)))
			ended = append(ended, code)
		}
	}
	check(t, segment.Advance(ctx, store, shortcode.CounterPrefix+"s", 32768-5))
	blocklist, err := shortcode.NewBlocklist(ended[0])
	check(t, err)
	space = openSpace(t, store, shortcode.Config{Vault: store, Blocklist: blocklist})
	for number := int64(32768 - 5); number < 32768; number++ {
		if code, blocked := space.Spell(number); !blocked {
			fresh = append(fresh, code)
		}
	}

	_, err = space.AppendStoredCodes(ctx, nil, 16, []byte("v"), 0)
	wantErr(t, err, shortcode.ErrExhausted)
	batch, err := space.AppendStoredCodes(ctx, nil, 8, []byte("v"), 0)
	check(t, err)
	if !strings.HasPrefix(string(batch), strings.Join(fresh, "")) || len(batch) != 8*3 {
		t.Errorf("the batch is %s, and the new codes were %v", batch, fresh)
	}
	for code := range slices.Chunk(batch, 3) {
		if value, err := space.Value(ctx, string(code)); err != nil || string(value) != "v" || string(code) == ended[0] {
			t.Errorf("%s has %q, %v; %s is blocked", code, value, err, ended[0])
		}
	}
	_, err = space.Resolve(ctx, ended[0])
	wantErr(t, err, shortcode.ErrRevoked)
}

func TestTheCheckCoversThePrefixOnlyWhereItIsAskedTo(t *testing.T) {
	codecOf := func(prefix string, covered bool) *shortcode.Codec {
		codec, err := shortcode.NewCodec(shortcode.Format{Scheme: shortcode.SchemeT3, Length: 3, Check: true, Prefix: prefix, CheckPrefix: covered})
		check(t, err)
		return codec
	}
	for _, pair := range [][2]string{{"a", "b"}, {"v1", "v2"}, {"cus_", "usc_"}, {"ab", "ba"}} {
		for number := range int64(200) {
			for _, covered := range []bool{true, false} {
				code, _ := codecOf(pair[0], covered).Encode(number)
				if _, err := codecOf(pair[1], covered).Decode(pair[1] + code[len(pair[0]):]); (err != nil) != covered {
					t.Fatalf("%s with the prefix %s gave %v", code, pair[1], err)
				}
			}
		}
	}
	if code, _ := codecOf("cus_", true).Encode(41); code != "cus_h3uz" { // issued codes depend on this
		t.Errorf("got %s", code)
	}
}
