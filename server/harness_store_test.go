package server

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const spaceKey = "sixteen byte key"

// faultyStore is the embedded store, with a fault that runs before some calls and is told their names.
type faultyStore struct {
	*sqlstore.Store
	fault atomic.Pointer[func(ctx context.Context, call string) error]
}

func (f *faultyStore) on(call string, fault func(context.Context) error) {
	f.fault.Store(new(func(ctx context.Context, called string) error {
		if called != call {
			return nil
		}
		return fault(ctx)
	}))
}

func (f *faultyStore) fail(call string, err error) {
	f.on(call, func(context.Context) error { return err })
}

func (f *faultyStore) before(ctx context.Context, call string) error {
	if fault := f.fault.Load(); fault != nil {
		return (*fault)(ctx, call)
	}
	return nil
}

func (f *faultyStore) TagNames(ctx context.Context) ([]string, error) {
	if err := f.before(ctx, "TagNames"); err != nil {
		return nil, err
	}
	return f.Store.TagNames(ctx)
}

func (f *faultyStore) FindTags(ctx context.Context, names []string, anyCase bool) ([]segment.Tag, error) {
	if err := f.before(ctx, "FindTags"); err != nil {
		return nil, err
	}
	return f.Store.FindTags(ctx, names, anyCase)
}

func (f *faultyStore) CodeValue(ctx context.Context, space string, number int64) ([]byte, error) {
	if err := f.before(ctx, "CodeValue"); err != nil {
		return nil, err
	}
	return f.Store.CodeValue(ctx, space, number)
}

func (f *faultyStore) Claim(ctx context.Context, key once.Key, claim once.Claim) (once.Entry, error) {
	if err := f.before(ctx, "Claim"); err != nil {
		return once.Entry{}, err
	}
	return f.Store.Claim(ctx, key, claim)
}

func (f *faultyStore) Finish(ctx context.Context, key once.Key, token string, result []byte, retention time.Duration) error {
	if err := f.before(ctx, "Finish"); err != nil {
		return err
	}
	if err := f.Store.Finish(ctx, key, token, result, retention); err != nil {
		return err
	}
	return f.before(ctx, "Finish's reply")
}

func space(name string, kind shortcode.Kind, length int) shortcode.Space {
	format := shortcode.Format{Scheme: shortcode.SchemeKeyed, Length: length, Key: shortcode.KeyOf([16]byte([]byte(spaceKey)))}
	return shortcode.Space{Name: name, Kind: kind, Format: format, Cooldown: time.Hour}
}

// stocked returns a store with the tag "order" and spaces of every kind.
func stocked(tb testing.TB) *faultyStore {
	tb.Helper()
	store, err := sqlstore.OpenSQLite(filepath.Join(tb.TempDir(), "stocked.db"))
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	must(tb, store.CreateTag(tb.Context(), plainTag("order", 10)))
	for _, s := range []shortcode.Space{
		space("invite", shortcode.KindIssued, 8), space("tiny", shortcode.KindIssued, 3),
		space("link", shortcode.KindStored, 6), space("ref", shortcode.KindEncoded, 13),
	} {
		must(tb, shortcode.CreateSpace(tb.Context(), store, s))
	}
	return &faultyStore{Store: store}
}

// backend returns one more node's view of the store.
func (f *faultyStore) backend(tb testing.TB) Backend {
	tb.Helper()
	keeper, err := once.NewKeeper(f, once.KeeperConfig{})
	must(tb, err)
	b := Backend{IDs: startNode(tb), Counters: segment.NewAllocator(f, segment.Config{}), Codes: shortcode.NewService(f, shortcode.Config{Vault: f}), Once: keeper}
	tb.Cleanup(func() { b.Counters.Close(); b.Codes.Close(); b.Once.Close() })
	return b
}

func (f *faultyStore) serve(t *testing.T) *testServer { return bind(t).runOn(f.backend(t)) }

// upload is do with a body.
func (s *testServer) upload(line, body string, headers ...string) answer {
	s.t.Helper()
	c := s.send(request(line, append(headers, fmt.Sprint("Content-Length: ", len(body)))...) + body)
	defer func() { _ = c.Close() }()
	return c.receive("POST")
}

func (r answer) wantStatus(want int) answer {
	r.t.Helper()
	if r.status != want {
		r.t.Fatalf("got %d %.200s, want %d", r.status, r.body, want)
	}
	return r
}

func (r answer) line() string {
	r.t.Helper()
	return strings.TrimSuffix(r.wantOK().body, "\n")
}

func (r answer) field(name string) string {
	r.t.Helper()
	var fields map[string]string
	must(r.t, json.Unmarshal([]byte(r.body), &fields))
	return fields[name]
}
