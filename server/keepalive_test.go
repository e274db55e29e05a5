package server

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/listen"
)

// BenchmarkKeepAlive compares /id and /seq with a bare fasthttp server that sends a constant. The two take
// turns, so that the machine's other work slows both alike.
func BenchmarkKeepAlive(b *testing.B) {
	b.Run("id", func(b *testing.B) { compareWithBare(b, "GET /id") })
	b.Run("seq", func(b *testing.B) { compareWithBare(b, "GET /seq/order") })
}

func compareWithBare(b *testing.B, line string) {
	firn, err := New(Options{Listen: "127.0.0.1:0"})
	must(b, err)
	backend, stopped := plentiful(b), make(chan error, 2)
	bare, err := listen.Bind("127.0.0.1:0")
	must(b, err)
	bareServer := fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString("924365445136396295\n") }}
	go func() { stopped <- firn.Run(b.Context(), backend) }()
	go func() {
		socket, err := bare.Accept()
		if err == nil {
			err = bareServer.ServeConn(socket)
		}
		stopped <- err
	}()

	b.ReportMetric(relativeRate(b, [2]net.Addr{firn.Addr(), bare.Addr()}, [2]string{request(line), request(line)}), "%-of-bare")
	must(b, firn.Close())
	must(b, bare.Close())
	must(b, <-stopped)
	must(b, <-stopped)
}

// BenchmarkTokens compares /id on a node that has tokens with /id on one that has none.
func BenchmarkTokens(b *testing.B) {
	k, backend := newKeyring(b, "web ids"), plentiful(b)
	var addresses [2]net.Addr
	for i, tokens := range []*Tokens{k.Tokens, nil} {
		firn, err := New(Options{Listen: "127.0.0.1:0", Tokens: tokens})
		must(b, err)
		addresses[i] = firn.Addr()
		stopped := make(chan error)
		go func() { stopped <- firn.Run(b.Context(), backend) }()
		b.Cleanup(func() { must(b, <-stopped) })
	}
	b.ReportMetric(relativeRate(b, addresses, [2]string{request("GET /id", k.bearer("web")), request("GET /id")}), "%-of-open")
}

// relativeRate sends two servers their requests in turn, and returns the first's rate in percent of the second's.
func relativeRate(b *testing.B, addresses [2]net.Addr, texts [2]string) float64 {
	var sides [2]struct {
		socket net.Conn
		reader *bufio.Reader
		took   time.Duration
	}
	for i, address := range addresses {
		socket, err := new(net.Dialer).DialContext(b.Context(), "tcp", address.String())
		must(b, err)
		sides[i].socket, sides[i].reader = socket, bufio.NewReader(socket)
	}
	var response fasthttp.Response
	for b.Loop() {
		for i := range sides {
			start := time.Now()
			_, err := io.WriteString(sides[i].socket, texts[i])
			if err != nil || response.Read(sides[i].reader) != nil || response.StatusCode() != fasthttp.StatusOK {
				b.Fatal("a request failed")
			}
			sides[i].took += time.Since(start)
		}
	}
	must(b, sides[0].socket.Close())
	must(b, sides[1].socket.Close())
	return 100 * sides[1].took.Seconds() / sides[0].took.Seconds()
}
