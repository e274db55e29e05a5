package clienttest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
)

// openSpace creates a space with the longest codes that there are.
func openSpace(t *testing.T, catalog shortcode.Catalog, config client.Config, kind shortcode.Kind) *client.CodeSpace {
	format := shortcode.Format{Scheme: shortcode.SchemeKeyed, Length: shortcode.MaxLength, Check: true, Prefix: "long0123", Key: shortcode.NewKey()}
	must(0, shortcode.CreateSpace(t.Context(), catalog, shortcode.Space{Name: string(kind), Kind: kind, Format: format}))
	space := must(client.NewCodeSpace(client.CodeSpaceConfig{Config: config, Space: string(kind)}))
	t.Cleanup(func() { must(0, space.Close()) })
	return space
}

func TestCodesOfEachKind(t *testing.T) {
	store, addresses := serveStore(t, "a")
	ctx, config := t.Context(), client.Config{URLs: addresses}
	issued, encoded, stored := openSpace(t, store, config, shortcode.KindIssued),
		openSpace(t, store, config, shortcode.KindEncoded), openSpace(t, store, config, shortcode.KindStored)

	codes := must(issued.Issue(ctx, 2000))
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(codes)))); distinct != 2000 {
		t.Errorf("%d distinct codes", distinct)
	}
	typed := " " + strings.ToUpper(codes[7][:10]) + "－" + codes[7][10:]
	if got := must(issued.Resolve(ctx, typed)); got.Text != codes[7] {
		t.Errorf("%q resolves to %v", typed, got)
	}
	if got := must(encoded.Resolve(ctx, must(encoded.Encode(ctx, 1<<62+1)))); got.Number != 1<<62+1 {
		t.Errorf("the number came back as %v", got)
	}
	value := strings.Repeat("\x01", shortcode.MaxValueBytes) // the longest in JSON
	link := must(stored.IssueStored(ctx, 2, value, time.Hour))[1]
	if must(stored.Resolve(ctx, link)).Value != value {
		t.Error("the value changed")
	}
	must(0, errors.Join(stored.Revoke(ctx, link), stored.Revoke(ctx, link)))
	if _, err := stored.Resolve(ctx, link); codeOf(err) != "code_revoked" {
		t.Errorf("a revoked code: %v", err)
	}
	brief := must(stored.IssueStored(ctx, 1, "", time.Millisecond))[0]
	var err error
	for start := time.Now(); err == nil && time.Since(start) < time.Minute; {
		_, err = stored.Resolve(ctx, brief)
	}
	if codeOf(err) != "code_expired" {
		t.Errorf("a code past its ttl: %v", err)
	}

	for _, typed := range []string{"", "..", "encode/5", "../../id", codes[0] + "?", codes[0] + "#", "%", "\x00\xff\r\n"} {
		if got, err := encoded.Resolve(ctx, typed); codeOf(err) != "bad_request" {
			t.Errorf("%q: %v, %v", typed, got, err)
		}
	}
	for _, count := range []int{-1, 0, 100_001} {
		if _, err := issued.Issue(ctx, count); codeOf(err) != "bad_request" {
			t.Errorf("count %d: %v", count, err)
		}
	}
}

func TestOnlyAKeyMakesAStoredCodeSafeToRetry(t *testing.T) {
	store, addresses := serveStore(t, "a", "b")
	network := newLossy(t)
	links := openSpace(t, store, client.Config{URLs: addresses, Transport: network}, shortcode.KindStored)
	network.loseNext(http.MethodPost)
	if codes, err := links.IssueStored(t.Context(), 1, "v", 0); codes != nil || !errors.Is(err, client.ErrUnknownOutcome) {
		t.Errorf("without a key: %v, %v", codes, err)
	}
	network.loseNext(http.MethodPost)
	if codes := must(links.IssueStoredKeyed(t.Context(), "k", 1, "v", 0)); codes[0]+"\n" != network.lost {
		t.Errorf("got %v, and the lost answer was %q", codes, network.lost)
	}
	if _, err := links.IssueStoredKeyed(t.Context(), "k", 1, "another", 0); codeOf(err) != "key_reused" {
		t.Errorf("another value: %v", err)
	}
}

func TestAKeyedCallGetsItsLostAnswerFromAnotherNode(t *testing.T) {
	store, addresses := serveStore(t, "a", "b")
	must(0, store.CreateTag(t.Context(), segment.Tag{Name: "order", Step: 10, Delta: 1}))
	ctx, network := t.Context(), newLossy(t)
	config := client.Config{URLs: addresses, Transport: network}
	c, counter := must(client.New(config)), must(client.NewCounter(client.CounterConfig{Config: config, Tag: "order"}))
	defer c.Close()
	defer counter.Close()
	invites := openSpace(t, store, config, shortcode.KindIssued)
	ids, values := make([]snowflake.ID, 3), make([]int64, 3)

	// The keys differ only in what a header loses unless it is quoted.
	for _, call := range []struct {
		method string
		answer func() string
	}{
		{http.MethodGet, func() string { return fmt.Sprint(must(ids, c.FillKeyed(ctx, `"k\`, ids))) }},
		{http.MethodGet, func() string { return fmt.Sprint(must(values, counter.FillKeyed(ctx, `"k\ `, values))) }},
		{http.MethodPost, func() string { return fmt.Sprint(must(invites.IssueKeyed(ctx, ` "k\`, 3))) }},
	} {
		network.loseNext(call.method)
		if got := call.answer(); got != fmt.Sprint(strings.Fields(network.lost)) {
			t.Errorf("got %s, and the lost answer was %q", got, network.lost)
		}
	}
	for _, key := range []string{"", "a\nb", "é", strings.Repeat("k", 256)} {
		if err := c.FillKeyed(ctx, key, ids); err == nil || !strings.Contains(err.Error(), "idempotency key") || ids[0] != 0 {
			t.Errorf("key %q: %v, %v", key, ids, err)
		}
	}
}
