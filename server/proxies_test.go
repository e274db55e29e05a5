package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestWhichAddressIsTheCaller(t *testing.T) {
	for lines, want := range map[string]string{
		"":                                  "127.0.0.1",
		"192.0.2.1":                         "192.0.2.1",
		"198.51.100.9, 192.0.2.1, 10.1.1.1": "192.0.2.1",
		"198.51.100.9|192.0.2.1|10.1.1.1":   "192.0.2.1",
		"192.0.2.1:4711":                    "192.0.2.1",
		"[2001:db8::1]:4711":                "2001:db8::1",
		"192.0.2.1, unknown, 10.1.1.1":      "10.1.1.1",
	} {
		var log logBuffer
		trusted := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/8")}
		router := routerOf(t, Options{TrustedProxies: trusted, AccessLog: true, Log: zerolog.New(&log)}, Backend{})
		for peer, want := range map[string]string{"127.0.0.1": want, "203.0.113.5": "203.0.113.5"} {
			var ctx fasthttp.RequestCtx
			ctx.Init(new(fasthttp.Request), &net.TCPAddr{IP: net.ParseIP(peer)}, nil)
			for line := range strings.SplitSeq(lines, "|") {
				ctx.Request.Header.Add("X-Forwarded-For", line)
			}
			if router.Serve(&ctx); !strings.Contains(log.String(), `"caller":"`+want+`","remote":"`+peer) {
				t.Errorf("%q from %s: want %s in %s", lines, peer, want, &log)
			}
		}
	}
}

func TestReadinessOfTheStores(t *testing.T) {
	var check atomic.Pointer[func(context.Context) error]
	s := bind(t).runOn(Backend{IDs: startNode(t), CheckStores: func(ctx context.Context) error { return (*check.Load())(ctx) }})
	for _, step := range []struct {
		check  func(context.Context) error
		status int
	}{
		{func(context.Context) error { return errors.New("db7 is down") }, 503},
		{func(context.Context) error { return nil }, 200},
		{func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, 503},
	} {
		check.Store(&step.check)
		storetest.Eventually(t, fmt.Sprint("the status is ", step.status), func() bool { return s.do("GET /readyz?stores").status == step.status })
		s.do("GET /readyz").wantOK()
	}
}
