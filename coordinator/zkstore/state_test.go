package zkstore

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
)

func testState(t *testing.T, server *storetest.Server) {
	guard := base.Guard{Key: "fence", Value: []byte("open"), OwnKey: "holders/a", OwnVersion: 1}
	swap := func(t *testing.T, s *Store, key string, version int64, value string) {
		t.Helper()
		_, err := s.Base().Swap(t.Context(), key, version, []byte(value))
		check(t, err)
	}
	fresh := func(t *testing.T) *Store {
		s := open(t, server.Addr(), "/"+rand.Text())
		swap(t, s, "fence", 0, "open")
		swap(t, s, "holders/a", 0, "")
		check(t, s.CreateTag(t.Context(), segment.Tag{Name: "orders", Next: 1, Step: 10, Delta: 1}))
		return s
	}

	t.Run("format", func(t *testing.T) {
		ctx, s := t.Context(), fresh(t)
		conn := liveSession(t, s)
		swap(t, s, "lost/7/a:B", 0, "value")
		if node, err := conn.get(ctx, s.root+"/state/@lost/7%2Fa:B"); err != nil || string(node.data) != "1:value" {
			t.Errorf("the item is stored as %q, error %v", node.data, err)
		}
		_, err := conn.create(ctx, s.root+"/state/@lost/stray%zz", nil, zk.FlagPersistent)
		check(t, err)
		if items, err := s.Base().Scan(ctx, "lost/", "", 10); err != nil || len(items) != 1 {
			t.Errorf("beside a stray znode, got %+v and error %v", items, err)
		}

		_, err = conn.conn.Set(s.root+"/state/fence", []byte("2:open"), anyVersion)
		check(t, err)
		_, getErr := s.Base().Get(ctx, "fence")
		_, scanErr := s.Base().Scan(ctx, "", "", 10)
		_, swapErr := s.Base().Swap(ctx, "fence", 2, nil)
		_, guardErr := s.Now(base.WithGuard(ctx, guard))
		for _, err := range []error{getErr, scanErr, swapErr, guardErr, s.Base().Delete(ctx, "fence", 2)} {
			wantErr(t, err, coordinator.ErrIncompatible)
		}
	})

	// Each of these happens after the guard was read and before the write that it guards.
	for name, c := range map[string]struct {
		meddle func(*testing.T, *Store)
		want   error
	}{
		"the key changes":              {func(t *testing.T, s *Store) { swap(t, s, "fence", 1, "raised") }, base.ErrGuard},
		"the key is written as it was": {func(t *testing.T, s *Store) { swap(t, s, "fence", 1, "open") }, nil},
		"the own key is deleted":       {func(t *testing.T, s *Store) { check(t, s.Base().Delete(t.Context(), "holders/a", 1)) }, base.ErrGuard},
		"the key is recreated at its version": {func(t *testing.T, s *Store) {
			check(t, s.Base().Delete(t.Context(), "fence", 1))
			swap(t, s, "fence", 0, "raised")
		}, base.ErrGuard},
	} {
		t.Run(name, func(t *testing.T) {
			s := fresh(t)
			err := s.UpdateTag(base.WithGuard(t.Context(), guard), "orders", func(segment.Tag) (int64, error) {
				c.meddle(t, s)
				return 100, nil
			})
			tag, readErr := segment.Read(t.Context(), s, "orders")
			if check(t, readErr); !errors.Is(err, c.want) || (tag.Next == 100) != (c.want == nil) {
				t.Errorf("the update gave %v and left the tag at %d, want %v", err, tag.Next, c.want)
			}
		})
	}
}
