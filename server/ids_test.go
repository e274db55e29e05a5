package server

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

// handling returns a function that takes one request through the whole handler, with no socket.
func handling(tb testing.TB, text string) func() {
	tb.Helper()
	return handlingWith(tb, Options{}, plentiful(tb), text)
}

func handlingWith(tb testing.TB, options Options, backend Backend, text string) func() {
	tb.Helper()
	router := routerOf(tb, options, backend)
	var ctx fasthttp.RequestCtx
	ctx.Init(new(fasthttp.Request), nil, nil)
	must(tb, ctx.Request.Read(bufio.NewReader(strings.NewReader(text))))
	return func() {
		ctx.Response.Reset()
		router.Serve(&ctx)
		if ctx.Response.StatusCode() != fasthttp.StatusOK || len(ctx.Response.Body()) == 0 {
			tb.Fatalf("got %s", &ctx.Response)
		}
	}
}

func TestIDAllocatesNothing(t *testing.T) {
	c, answer := bind(t).run(startNode(t)).send(""), make([]byte, 1024)
	for _, text := range []string{request("GET /id"), request("GET /id?format=json"), request("GET /id", "Accept: text/html, application/json;q=0.9")} {
		sent := []byte(text)
		allocations := testing.AllocsPerRun(1000, func() {
			_, _ = c.Write(sent)
			if n, _ := c.Read(answer); !bytes.HasPrefix(answer[:n], []byte("HTTP/1.1 200")) {
				t.Fatalf("got %q", answer[:n])
			}
		})
		if allocations != 0 {
			t.Errorf("%q: %v allocations", text, allocations)
		}
	}
}

func BenchmarkID(b *testing.B) {
	k := newKeyring(b, "web ids")
	for name, tokens := range map[string]*Tokens{"open": nil, "tokens": k.Tokens} {
		b.Run(name, func(b *testing.B) {
			handle := handlingWith(b, Options{Tokens: tokens}, plentiful(b), request("GET /id", k.bearer("web")))
			b.ReportAllocs()
			for b.Loop() {
				handle()
			}
		})
	}
}
