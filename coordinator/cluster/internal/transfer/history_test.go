package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const grace = time.Second

var (
	quick    = cluster.CopyConfig{Grace: grace}
	finished = once.Key{Scope: "pay", Name: "done \xff\x00/"}
	held     = once.Key{Scope: "pay", Name: "under way"}
)

// history is all that one cluster has handed out, on whichever stores.
type history struct {
	t *testing.T
	// hasRows says if it has stored codes and idempotency keys.
	hasRows bool
	ids     coordinator.Config
	seen    map[string]bool
	codes   map[string]shortcode.Code // by space and text
	revoked string
}

// newHistory creates a tag and an issued space, and a stored one if hasRows is set.
func newHistory(t *testing.T, stores *cluster.Stores, hasRows bool) *history {
	t.Helper()
	h := &history{t: t, hasRows: hasRows, ids: nodeConfig(t, "web"), seen: map[string]bool{}, codes: map[string]shortcode.Code{}}
	check(t, stores.Catalog().CreateTag(t.Context(), segment.Tag{Name: "Orders", Next: 1, Step: 10, Delta: 2, Remainder: 1}))
	for name, kind := range h.spaces() {
		check(t, stores.CreateSpace(t.Context(), newSpace(name, kind)))
	}
	return h
}

func nodeConfig(t *testing.T, name string) coordinator.Config {
	config := coordinator.DefaultConfig()
	config.Name, config.DataDir, config.Heartbeat, config.FailoverGrace = name, t.TempDir(), 100*time.Millisecond, grace
	return config
}

func newSpace(name string, kind shortcode.Kind) shortcode.Space {
	return shortcode.Space{Name: name, Kind: kind, Format: shortcode.Format{Scheme: shortcode.SchemeKeyed, Length: 6, Key: shortcode.NewKey()}}
}

func (h *history) spaces() map[string]shortcode.Kind {
	if h.hasRows {
		return map[string]shortcode.Kind{"invites": shortcode.KindIssued, "links": shortcode.KindStored}
	}
	return map[string]shortcode.Kind{"invites": shortcode.KindIssued}
}

func join(t *testing.T, stores *cluster.Stores, config coordinator.Config) *cluster.Node {
	t.Helper()
	node := must(stores.Join(cluster.NodeConfig{IDs: config}))(t)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

// start runs the cluster's node, with the data folder of its last run.
func (h *history) start(stores *cluster.Stores) *cluster.Node {
	h.t.Helper()
	node := join(h.t, stores, h.ids)
	check(h.t, storetest.Until(bounded(h.t), node.IDs.Ready))
	return node
}

func (h *history) note(what string, value any) {
	h.t.Helper()
	text := fmt.Sprint(what, " ", value)
	if h.seen[text] {
		h.t.Fatalf("%s was handed out twice", text)
	}
	h.seen[text] = true
}

// use takes some of everything from a node.
func (h *history) use(node *cluster.Node) {
	t, ctx := h.t, h.t.Context()
	t.Helper()
	check(t, storetest.Until(bounded(t), func() error { // a node may still be finding its feet
		_, err := node.Counters.Counter(ctx, "Orders")
		return err
	}))
	counter := must(node.Counters.Counter(ctx, "Orders"))(t)
	for range 25 {
		h.note("ID", must(node.IDs.Next())(t))
		value := must(counter.Next(ctx))(t)
		if h.note("value", value); value%2 != 1 {
			t.Fatalf("the counter of odd numbers gave %d", value)
		}
	}
	for name, kind := range h.spaces() {
		space := must(node.Codes.Space(ctx, name))(t)
		var codes []byte
		if kind == shortcode.KindStored {
			codes = must(space.AppendStoredCodes(ctx, nil, 2, []byte("\x00\xff:"+time.Now().String()), 0))(t)
			codes = must(space.AppendStoredCodes(ctx, codes, 2, []byte("for an hour"), time.Hour))(t)
		} else {
			codes = must(space.AppendCodes(ctx, nil, 4))(t)
		}
		for code := range slices.Chunk(codes, 6) {
			text := string(code)
			if h.note(name, text); kind == shortcode.KindStored && h.revoked == "" {
				h.revoked = text
				check(t, space.Revoke(ctx, text))
				continue
			}
			h.codes[name+" "+text] = must(space.Resolve(ctx, text))(t)
		}
	}
	if h.hasRows && !h.seen["keys"] {
		h.seen["keys"] = true
		check(t, node.Keys.Finish(ctx, finished, must(node.Keys.Claim(ctx, finished, "abc", time.Minute))(t).Token, []byte("\x00result")))
		must(node.Keys.Claim(ctx, held, "", time.Hour))(t)
	}
}

// verify demands that old codes and keys mean what they did, and that nothing new repeats them.
func (h *history) verify(node *cluster.Node) {
	t, ctx := h.t, h.t.Context()
	t.Helper()
	for key, want := range h.codes {
		name, text, _ := strings.Cut(key, " ")
		got := must(must(node.Codes.Space(ctx, name))(t).Resolve(ctx, text))(t)
		if got.Number != want.Number || !bytes.Equal(got.Value, want.Value) {
			t.Fatalf("code %s is %+v, and was %+v", key, got, want)
		}
	}
	if h.hasRows {
		if _, err := must(node.Codes.Space(ctx, "links"))(t).Resolve(ctx, h.revoked); !errors.Is(err, shortcode.ErrRevoked) {
			t.Fatalf("the revoked code gives %v", err)
		}
		if got := must(node.Keys.Claim(ctx, finished, "abc", time.Minute))(t); got.State != once.Finished || string(got.Result) != "\x00result" || got.Fingerprint != "abc" {
			t.Fatalf("the finished key is %+v", got)
		}
		if got := must(node.Keys.Claim(ctx, held, "", time.Minute))(t); got.State != once.Held {
			t.Fatalf("the held key is %+v", got)
		}
	}
	h.use(node)
}

// used returns stores on which a node has run and stopped.
func used(t *testing.T, place cluster.Config, hasRows bool) (*cluster.Stores, *history) {
	t.Helper()
	stores := open(t, place)
	h := newHistory(t, stores, hasRows)
	node := h.start(stores)
	h.use(node)
	check(t, node.Close())
	return stores, h
}

// wantNoFence demands that a node has found nothing amiss since it started.
func wantNoFence(t *testing.T, node *cluster.Node) {
	t.Helper()
	for _, fence := range node.Fences() {
		if fence.State != "open" || fence.Raised != 0 {
			t.Fatalf("the node has met a fence: %+v", fence)
		}
	}
}

// grants reports whether a command may create something in the stores. It leaves a tag if so.
func grants(stores *cluster.Stores) bool {
	err := stores.Catalog().CreateTag(context.Background(), segment.Tag{Name: "probe", Step: 1, Delta: 1})
	return err == nil || errors.Is(err, segment.ErrTagExists)
}

func export(t *testing.T, stores *cluster.Stores) []byte {
	t.Helper()
	var out bytes.Buffer
	must(stores.Export(t.Context(), &out, quick))(t)
	return out.Bytes()
}

func backupOf(t *testing.T, data []byte) *cluster.Backup {
	t.Helper()
	return must(cluster.ReadBackup(bytes.NewReader(data), quick))(t)
}

func wantEmpty(t *testing.T, stores *cluster.Stores) {
	t.Helper()
	_, err := stores.Export(t.Context(), new(bytes.Buffer), quick)
	wantError(t, err, "nothing of firn's")
}
