package server

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

var manyHeaders = strings.Repeat("a:b\r\n", usualRequestLines) + "a:b"

func TestCostlyRequestsAreBounded(t *testing.T) {
	source, entered, release := blocked(t)
	s := bind(t)
	s.limits.costlyRequests = 1
	s.run(source)
	busy := s.send(request("GET /id", manyHeaders))
	<-entered
	for _, text := range []string{
		request("GET /healthz", manyHeaders),
		request("GET /healthz?" + strings.Repeat("a", usualRequestBytes)),
		request("POST /id", "Content-Length: 9") + "half",
		request("POST /id", "Transfer-Encoding: chunked"),
		halfRequest,
	} {
		s.send(text).receive("GET").wantError(503, "overloaded", "large or slow").wantHeader("Retry-After", "1")
	}
	s.do("GET /healthz").wantOK()
	close(release)
	busy.receive("GET").wantOK()
	eventually(t, "the idle connection has freed its slot", func() bool { return s.do("GET /healthz", manyHeaders).status == 200 })
}

func TestSlowSendersMakeWay(t *testing.T) {
	s := bind(t)
	s.limits.costlyRequests, s.limits.timeouts[phaseReading] = 1, time.Hour
	s.run(startNode(t))
	replies := make(chan string, 2)
	for range 2 {
		slow := s.send(halfRequest)
		go func() {
			text, _ := io.ReadAll(slow)
			replies <- string(text)
		}()
	}
	first := <-replies
	s.do("GET /id", manyHeaders).wantOK()
	for _, text := range []string{first, <-replies} {
		if !strings.Contains(text, codeRequestTimeout) {
			t.Errorf("a slow sender got %q, want a timeout", text)
		}
	}
}

func TestOnlyDifferingRequestsOutgrowTheirBuffers(t *testing.T) {
	var c conn
	outgrows := func(headers ...string) bool {
		var parsed fasthttp.Request
		must(t, parsed.Read(bufio.NewReader(strings.NewReader(request("GET /id", headers...)))))
		return c.outgrows(&parsed)
	}
	long := "Cookie: " + strings.Repeat("x", keptRequestBytes/2)
	for range 10 {
		if outgrows(long, "a:b") {
			t.Fatal("a repeated request lost its buffers")
		}
	}
	if !outgrows("a:b", long) || !outgrows(manyHeaders) {
		t.Error("grown buffers were kept")
	}
}
