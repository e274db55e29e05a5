package redisstore

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/base/basetest"
	"github.com/firn-id/firn/coordinator/storetest"
)

// firstRights are all that the first release asked for, but SCAN, which the table must do without.
const firstRights = "~firn:* +select +eval +evalsha +type +time +hget +hgetall +hset +hincrby +hexists +del +pexpire +zadd +zrem +zrangebyscore"

// newUser returns the address as a user with the given rights.
func newUser(t *testing.T, address, name, rights string) string {
	t.Helper()
	command := []any{"ACL", "SETUSER", name, "on", ">password"}
	for right := range strings.FieldsSeq(rights) {
		command = append(command, right)
	}
	check(t, open(t, address).client.Do(t.Context(), command...).Err())
	parsed, err := url.Parse(address)
	check(t, err)
	parsed.User = url.UserPassword(name, "password")
	return parsed.String()
}

func incarnationOf(t *testing.T, s *Store) string {
	t.Helper()
	reading, err := s.Base().Get(t.Context())
	check(t, err)
	return reading.Incarnation
}

func TestState(t *testing.T) {
	server := storetest.NewRedis(t)
	t.Run("the manual's rights", func(t *testing.T) {
		manual, err := os.ReadFile("../../docs/reference/stores.md")
		check(t, err)
		rights := string(regexp.MustCompile("~firn:[^`]+").Find(manual))
		basetest.Run(t, func(t *testing.T) func() *Store {
			address := newUser(t, server.NewURL(t), "manual", rights)
			return func() *Store { return open(t, address) }
		})
	})
	for name, test := range map[string]func(*testing.T, *storetest.Database){
		"the first release's rights": testFirstRights, "formats": testStateFormats, "restart": testRestartIsNoticed,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func testFirstRights(t *testing.T, server *storetest.Database) {
	s := open(t, newUser(t, server.NewURL(t), "first", firstRights))
	state := s.Base()
	_, err := state.Swap(t.Context(), "fence", 0, []byte("open"))
	check(t, err)
	if got := incarnationOf(t, s); got != "" {
		t.Errorf("without INFO, got the incarnation %q", got)
	}
	ctx := base.WithGuard(t.Context(), base.Guard{Key: "fence", Value: []byte("open")})
	for _, key := range []string{"holders/a", "holders/b", "holders/c"} {
		_, err := state.Swap(ctx, key, 0, nil)
		check(t, err)
	}
	check(t, state.Delete(ctx, "holders/b", 1))
	if items, err := state.Scan(ctx, "holders/", "holders/a", 10); err != nil || len(items) != 1 || items[0].Key != "holders/c" {
		t.Errorf("got %+v and error %v, want holders/c", items, err)
	}
	if description, err := state.Describe(ctx); err != nil || fmt.Sprint(description.Risks) != fmt.Sprint([]string{configRefused, infoRefused}) {
		t.Errorf("got %+v and error %v", description, err)
	}
}

func testStateFormats(t *testing.T, server *storetest.Database) {
	ctx, s := t.Context(), open(t, server.NewURL(t))
	state := s.Base()
	_, err := state.Swap(ctx, "fence", 0, []byte("open"))
	check(t, err)
	if got := s.client.HMGet(ctx, "firn:state:item:fence", ".format", "version", "value").Val(); fmt.Sprint(got) != "[1 1 open]" {
		t.Errorf("the item is stored as %v", got)
	}
	guard := base.Guard{Incarnation: incarnationOf(t, s), Key: "fence", Value: []byte("open")}
	for _, key := range []string{"firn:state", "firn:state:item:fence"} {
		check(t, s.client.HSet(ctx, key, ".format", "2").Err())
		_, getErr := state.Get(ctx, "fence")
		_, scanErr := state.Scan(ctx, "", "", 1)
		_, swapErr := state.Swap(ctx, "fence", 1, nil)
		_, guardErr := state.Swap(base.WithGuard(ctx, guard), "other", 0, nil)
		for _, err := range []error{getErr, scanErr, swapErr, guardErr, state.Delete(ctx, "fence", 1)} {
			wantErr(t, err, coordinator.ErrIncompatible)
		}
		check(t, s.client.HSet(ctx, key, ".format", "1").Err())
	}
}

func testRestartIsNoticed(t *testing.T, server *storetest.Database) {
	s := open(t, server.NewURL(t))
	before := incarnationOf(t, s)
	if description, err := s.Base().Describe(t.Context()); err != nil || len(description.Risks) != 0 || description.Settings[1].Value != "always" {
		t.Errorf("got %+v and error %v", description, err)
	}
	server.Kill()
	check(t, server.Start())
	list(t, s)
	if after := incarnationOf(t, s); after == before || after == "" {
		t.Errorf("a restart turned the incarnation %q into %q", before, after)
	}
	_, err := s.Now(base.WithGuard(t.Context(), base.Guard{Incarnation: before}))
	wantErr(t, err, base.ErrGuard)
}

func TestPromotion(t *testing.T) { basetest.RunPromotion(t, storetest.NewRedis(t), open) }

// TestInitCutShort changes the guard's key between the two scripts of an Init.
func TestInitCutShort(t *testing.T) {
	s := open(t, storetest.NewRedis(t).NewURL(t))
	_, err := s.Base().Swap(t.Context(), "fence", 0, nil)
	check(t, err)
	err = s.Init(base.WithGuard(t.Context(), base.Guard{Incarnation: incarnationOf(t, s), Key: "fence"}), func(int64) []byte {
		check(t, s.Base().Delete(t.Context(), "fence", 1))
		return []byte("identity")
	})
	if got := list(t, s); err == nil || errors.Is(err, base.ErrGuard) || got.Identity != nil {
		t.Errorf("got %+v and error %v, want no identity and no promise that nothing was written", got, err)
	}
}
