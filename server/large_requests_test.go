package server

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/listen"
)

var manyHeaders = strings.Repeat("a:b\r\n", 100) + "a:b"

func TestLargeRequestsAreBounded(t *testing.T) {
	source, entered, release := blocked(t)
	s := bind(t)
	s.limits.listen.LargeBytes, s.limits.listen.ArrivingBytes = 12<<10, 1
	s.run(source)
	busy := s.send(request("GET /id", manyHeaders))
	<-entered
	for _, text := range []string{
		request("GET /healthz", manyHeaders),
		request("GET /healthz?" + strings.Repeat("a", 3000)),
		request("POST /id", "Content-Length: 9") + "half",
		request("POST /id", "Transfer-Encoding: chunked"),
		halfRequest,
	} {
		s.send(text).receive("GET").wantError(503, "overloaded", "large or slow").wantHeader("Retry-After", "1")
	}
	s.do("GET /healthz").wantOK()
	close(release)
	busy.receive("GET").wantOK()
	s.do("GET /healthz", manyHeaders).wantOK()
}

func TestLargeCookies(t *testing.T) {
	s := stocked(t).serve(t)
	link, cookie := s.upload("POST /codes/link", "https://example.com/").line(), "Cookie: "+strings.Repeat("x", 15_000)
	s.do("GET /s/link/"+link, cookie).wantStatus(302)
	s.do("GET /", cookie).wantOK()
	s.do("GET /id", cookie).wantOK()
}

func TestARefusalOfHEADHasNoBody(t *testing.T) {
	text, err := io.ReadAll(bind(t).run(startNode(t)).send(request("HEAD /id", "Cookie: "+strings.Repeat("x", 20_000))))
	if err != nil || !bytes.HasPrefix(text, []byte("HTTP/1.1 431")) || !bytes.HasSuffix(text, []byte("\r\n\r\n")) {
		t.Errorf("got %q, %v", text, err)
	}
}

// A crowded server takes a connection's buffers back between its requests.
func TestCrowdedConnectionsLoseNoRequest(t *testing.T) {
	s, connect := bindTLS(t)
	plain := bind(t)
	s.limits.listen.IdleBytes, plain.limits.listen.IdleBytes = 0, 0
	s.runOn(stocked(t).backend(t))
	plain.runOn(stocked(t).backend(t))
	texts := []string{request("GET /id"), request("GET /ids?count=100", "Cookie: "+strings.Repeat("x", 1500)), request("POST /codes/link", "Content-Length: 4") + "body"}
	for _, c := range []*client{connect(), plain.send("")} {
		for _, text := range slices.Repeat(texts, 3) {
			c.next(text).wantOK()
		}
		const rounds = 20
		_, err := io.WriteString(c, strings.Repeat(texts[0]+texts[2], rounds))
		must(t, err)
		for range 2 * rounds {
			c.receive("GET").wantOK()
		}
	}
}

func TestSlowSendersMakeWay(t *testing.T) {
	s := bind(t)
	// Room for two arriving requests, of which the second takes the pool over half.
	s.limits.listen.ArrivingBytes, s.limits.listen.ReadTimeout = 3*(listen.DefaultHeaderBytes+listen.MaxBodyBytes), time.Hour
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
	late := s.send(request("POST /id", "Expect: 100-continue", "Content-Length: 1"))
	late.receive("POST").wantStatus(100)
	second := <-replies
	late.next("x").wantStatus(405)
	for _, text := range []string{first, second} {
		if !strings.Contains(text, errcode.RequestTimeout) {
			t.Errorf("a slow sender got %q, want a timeout", text)
		}
	}
}
