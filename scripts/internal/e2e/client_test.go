//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/snowflake"
)

// everyCall returns each kind of call that the Go client makes.
func everyCall(t *testing.T, urls []string) (repeatable map[string]func(context.Context) error, issueStored func(context.Context) error) {
	c := openClient(t, client.Config{URLs: urls})
	codes, err := c.Codes("links").IssueStored(bounded(t), 1, "https://example.com/", 0)
	must(t, err)
	// Each has a client of its own, and so must find the fault for itself.
	own := func() *client.Client { return openClient(t, client.Config{URLs: urls}) }
	prefetching, held := openClient(t, client.Config{URLs: urls, PrefetchMaxAge: time.Second}), own().RangeCounter("plain")
	ids, keyed, strict, invites, resolving, storing, keys := own(), own(), own().Counter("strict"), own().Codes("invites"), own(), own(), own()
	failure := func(_ any, err error) error { return err }
	drain := func(next func() error) (err error) {
		for i := 0; i < 300 && err == nil; i++ {
			err = next()
		}
		return err
	}
	return map[string]func(context.Context) error{
		"Next":       func(ctx context.Context) error { return failure(ids.Next(ctx)) },
		"prefetch":   func(ctx context.Context) error { return drain(func() error { return failure(prefetching.Next(ctx)) }) },
		"held range": func(ctx context.Context) error { return drain(func() error { return failure(held.Next(ctx)) }) },
		"FillKeyed":  func(ctx context.Context) error { return keyed.FillKeyed(ctx, rand.Text(), make([]snowflake.ID, 2)) },
		"strict":     func(ctx context.Context) error { return failure(strict.Next(ctx)) },
		"Issue":      func(ctx context.Context) error { return failure(invites.Issue(ctx, 2000)) },
		"Resolve":    func(ctx context.Context) error { return failure(resolving.Codes("links").Resolve(ctx, codes[0])) },
		"Do": func(ctx context.Context) error {
			return failure(keys.Once("pay").Do(ctx, rand.Text(), time.Minute, func(context.Context) (string, error) { return "", nil }))
		},
	}, func(ctx context.Context) error { return failure(storing.Codes("links").IssueStored(ctx, 1, "v", 0)) }
}

func TestTheClientOutlivesOneNodeOfThree(t *testing.T) {
	t.Parallel()
	server := storetest.NewPostgres(t)
	for name, harm := range map[string]func(*node, *storetest.Proxy){
		"killed":          func(n *node, _ *storetest.Proxy) { n.kill() },
		"frozen":          func(n *node, _ *storetest.Proxy) { must(n.t, n.Freeze()) },
		"database cut":    func(_ *node, link *storetest.Proxy) { link.Cut() },
		"database silent": func(_ *node, link *storetest.Proxy) { link.Blackhole() },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 0, "--db", server.NewURL(t))
			first, link := f.linkedNode("a")
			calls, issueStored := everyCall(t, []string{f.startServing(first).Address(), f.start("b").Address(), f.start("c").Address()})
			try := func(call func(context.Context) error) error { return call(within(t, 5*time.Second)) } // less than an attempt's timeout
			for _, call := range calls {
				must(t, try(call))
			}
			// A fetch ahead that is cut in its transaction would lock its tag for every node, for a while.
			_, err := server.SQL(t, f.store[1]).Exec("SELECT 1 FROM leaf_alloc FOR UPDATE")
			must(t, err)
			harm(first, link)

			var callers sync.WaitGroup
			repeat := func(name string, call func(context.Context) error) {
				pace := time.Tick(100 * time.Millisecond) // so that the calls outlast the node's first rest
				for i := range 15 {
					if err := try(call); err != nil {
						t.Errorf("%s, call %d: %v", name, i, err)
					}
					<-pace
				}
			}
			for name, call := range calls {
				callers.Go(func() { repeat(name, call) })
			}
			// This is the one call that is never sent twice, so the one that meets the fault may fail.
			if err := try(issueStored); err != nil && !errors.Is(err, client.ErrUnknownOutcome) {
				t.Errorf("IssueStored: %v", err)
			}
			repeat("IssueStored", issueStored)
			callers.Wait()
		})
	}
}
