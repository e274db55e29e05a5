package server

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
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
	bare, err := listen("127.0.0.1:0")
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

	var sides [2]struct {
		socket net.Conn
		reader *bufio.Reader
		took   time.Duration
	}
	for i, address := range []net.Addr{firn.Addr(), bare.Addr()} {
		sides[i].socket, err = new(net.Dialer).DialContext(b.Context(), "tcp", address.String())
		must(b, err)
		sides[i].reader = bufio.NewReader(sides[i].socket)
	}
	text := request(line)
	var response fasthttp.Response
	for b.Loop() {
		for i := range sides {
			start := time.Now()
			_, err := io.WriteString(sides[i].socket, text)
			if err != nil || response.Read(sides[i].reader) != nil || response.StatusCode() != fasthttp.StatusOK {
				b.Fatal("a request failed")
			}
			sides[i].took += time.Since(start)
		}
	}
	b.ReportMetric(100*sides[1].took.Seconds()/sides[0].took.Seconds(), "%-of-bare")
	for _, closer := range []io.Closer{sides[0].socket, sides[1].socket, firn, bare} {
		must(b, closer.Close())
	}
	must(b, <-stopped)
	must(b, <-stopped)
}
