package clienttest

import (
	"net/http/httptrace"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func TestOneConnectionServesEveryKind(t *testing.T) {
	store, addresses := serveStore(t, "a")
	must(0, store.CreateTag(t.Context(), segment.Tag{Name: "order", Step: 10, Delta: 1}))
	space := openSpace(t, store, client.Config{URLs: addresses}, shortcode.KindIssued)
	c := must(client.New(client.Config{URLs: addresses}))
	defer c.Close()
	connections := map[string]int{}
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { connections[info.Conn.LocalAddr().String()]++ },
	})

	must(c.Next(ctx))
	orders := c.Counter("order")
	if first, second := must(orders.Next(ctx)), must(orders.Next(ctx)); first != 0 || second != 1 {
		t.Errorf("the counter gave %d and %d", first, second)
	}
	code := must(c.Codes(string(shortcode.KindIssued)).Issue(ctx, 1))[0]
	if got := must(space.Resolve(t.Context(), code)); got.Text != code {
		t.Errorf("%s resolves to %+v", code, got)
	}
	for _, result := range []string{"first", "second"} {
		if got := must(c.Once("pay").Do(ctx, "key", time.Minute, returning(result))); got != "first" {
			t.Errorf("the %s run gave %q", result, got)
		}
	}
	if len(connections) != 1 {
		t.Errorf("requests by connection: %v", connections)
	}
}
