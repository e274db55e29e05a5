//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/redisstore"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// tryTag runs `firn tag` with the flags of a store.
func tryTag(t *testing.T, store []string, args ...string) result {
	t.Helper()
	return firn(t, nil, slices.Concat([]string{"tag"}, args, store)...)
}

// tag returns the output of a `firn tag` that must succeed.
func tag(t *testing.T, store []string, args ...string) string {
	t.Helper()
	return succeed(t, slices.Concat([]string{"tag"}, args, store)...).stdout
}

type rawStore interface {
	shortcode.Catalog
	Pin(ctx context.Context, key, value string) (string, error)
}

// openSource goes behind the nodes' backs, to the store of --db URL or --zk SERVERS --zk-root PATH.
func openSource(t *testing.T, store []string) rawStore {
	t.Helper()
	var source interface {
		rawStore
		io.Closer
	}
	var err error
	switch scheme, path, _ := strings.Cut(store[1], "://"); {
	case store[0] == "--zk":
		source, err = zkstore.Open(zkstore.Config{Servers: store[1], Root: store[3]})
	case scheme == "sqlite":
		source, err = sqlstore.OpenSQLite(path)
	case scheme == "redis":
		source, err = redisstore.Open(store[1])
	default:
		source, err = sqlstore.Open(store[1])
	}
	must(t, err)
	t.Cleanup(func() { must(t, source.Close()) })
	return source
}

// values fetches exactly count values of a tag.
func values(t *testing.T, n *node, tag string, count int) (got []int64, err error) {
	path := "/seq/" + tag
	if count != 1 {
		path += fmt.Sprint("?count=", count)
	}
	body, err := n.Get(t.Context(), path)
	if err != nil {
		return nil, err
	}
	for line := range strings.FieldsSeq(string(body)) {
		value, err := strconv.ParseInt(line, 10, 64)
		if err != nil {
			return nil, err
		}
		got = append(got, value)
	}
	if len(got) != count {
		return nil, fmt.Errorf("%s gave %d values", path, len(got))
	}
	return got, nil
}

func wantValues(t *testing.T, n *node, tag string, want ...int64) {
	t.Helper()
	if got, err := values(t, n, tag, len(want)); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s gave %v, %v for %s; want %v", n.Name, got, err, tag, want)
	}
}

// awaitValue returns the first value that the node gives.
func awaitValue(t *testing.T, n *node, tag string) int64 {
	t.Helper()
	var got []int64
	must(t, storetest.Until(bounded(t), func() (err error) {
		got, err = values(t, n, tag, 1)
		return err
	}))
	return got[0]
}

// wantAnswer demands a refusal with the status, and the words in its message.
func wantAnswer(t *testing.T, n *node, path string, status int, words ...string) harness.Refusal {
	t.Helper()
	body, err := n.Get(t.Context(), path)
	refusal, ok := errors.AsType[*harness.Refusal](err)
	if !ok || refusal.HTTPStatus != status {
		t.Fatalf("%s gave %.80q, %v; want %d", path, body, err, status)
	}
	must(t, lacks(refusal.Message, words...))
	return *refusal
}

// wantNoPassword searches the node's log and pages, and further texts, for the password in an address.
func (n *node) wantNoPassword(address string, texts ...string) {
	n.t.Helper()
	for _, path := range []string{"/status", "/metrics"} {
		body, err := n.Get(n.t.Context(), path)
		must(n.t, err)
		texts = append(texts, string(body))
	}
	wantNoPassword(n.t, address, append(texts, n.logged("")...)...)
}

func wantNoPassword(t *testing.T, address string, texts ...string) {
	t.Helper()
	if !strings.Contains(address, "@") {
		return // ZooKeeper and SQLite have none
	}
	parsed, err := url.Parse(address)
	must(t, err)
	password, _ := parsed.User.Password()
	_, escaped, _ := strings.Cut(parsed.User.String(), ":")
	for _, text := range texts {
		if strings.Contains(text, password) || strings.Contains(text, escaped) {
			t.Errorf("the password is in: %s", text)
		}
	}
}
