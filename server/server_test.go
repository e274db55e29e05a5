package server

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/listen"
)

const halfRequest = "GET /id HTTP/1.1\r\nHo"

func TestNewExplainsBadOptions(t *testing.T) {
	busy := bind(t)
	for listen, want := range map[string]string{
		busy.Addr().String(): "stop the program",
		"":                   "want host:port",
		"8080":               "want host:port",
		"::1:8080":           "[::1]:8080",
		"127.0.0.1:":         "0 to 65535",
		"127.0.0.1:65536":    "0 to 65535",
		"a\nb":               "want host:port",
	} {
		_, err := New(Options{Listen: listen})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want one line with %q", listen, err, want)
		}
	}
	for want, options := range map[string]Options{"drain": {Drain: -1}, "4096 to": {MaxHeaderBytes: 100}, "idle": {IdleTimeout: -1}} {
		options.Listen = "127.0.0.1:0"
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, busy.Close())
	must(t, busy.Close())
}

func TestIPv6(t *testing.T) {
	probe, err := new(net.ListenConfig).Listen(t.Context(), "tcp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	must(t, probe.Close())
	s := &testServer{t: t, stopped: make(chan struct{})}
	s.Server, err = New(Options{Listen: "[::1]:0"})
	must(t, err)
	s.run(startNode(t)).do("GET /id").wantOK()
}

func TestDrainServesWhileNotReady(t *testing.T) {
	s := bind(t)
	s.options.Drain = time.Hour // ended by Close
	s.run(startNode(t)).cancel()
	s.awaitMetric("firn_ready 0")
	s.do("GET /readyz").wantError(503, "stopping", "another")
	if !s.do("GET /id").wantOK().closes {
		t.Error("a draining node kept the connection open")
	}
}

// blocked returns a source whose calls announce themselves, then wait for release to be closed.
func blocked(t *testing.T) (source IDSource, entered, release chan struct{}) {
	entered, release = make(chan struct{}, 16), make(chan struct{})
	return faulty{startNode(t), func() error {
		entered <- struct{}{}
		<-release
		return nil
	}}, entered, release
}

func TestStopFinishesRequestsInFlight(t *testing.T) {
	source, entered, release := blocked(t)
	s := bind(t).run(source)
	idle, busy := s.send(""), s.send(request("GET /id"))
	<-entered
	s.cancel()
	idle.wantClosed()
	close(release)
	busy.receive("GET").wantOK()
	s.awaitStop()
}

func TestStopOutlastsNoClient(t *testing.T) {
	source, entered, release := blocked(t)
	defer close(release)
	s := bind(t)
	s.neverTimeOut()
	s.run(source)
	half, deaf, stuck := s.send(halfRequest), s.send(request("GET /uuid?count=100000")), s.send(request("GET /id"))
	<-entered
	s.cancel()
	s.awaitStop()
	half.receive("GET").wantError(503, "stopping", "another")
	deaf.wantClosed()
	stuck.wantClosed()
}

func TestUnreadableRequests(t *testing.T) {
	s := bind(t).run(startNode(t))
	filler := strings.Repeat("x", 1<<20)
	s.do("GET /id", "Cookie: "+filler[:listen.DefaultHeaderBytes-100]).wantOK()
	s.do("GET /id", "Cookie: "+filler).wantError(431, errcode.HeaderTooLarge, "16384")
	s.do("GET /id?"+filler).wantError(431, errcode.HeaderTooLarge, "16384")
	for _, header := range []string{"Accept: */*", "Content-Type: multipart/form-data; boundary=x"} {
		s.send(request("POST /id", header, fmt.Sprint("Content-Length: ", len(filler)))+filler).
			receive("POST").wantError(413, errcode.BodyTooLarge, "4096")
	}
	s.send(request("POST /id", "Transfer-Encoding: chunked")+"100000\r\n").receive("POST").wantError(413, errcode.BodyTooLarge, "4096")
	s.send("\x16\x03\x01\r\n\r\n").receive("GET").wantError(400, errcode.BadRequest, "plain HTTP")
	if log := s.log.String(); log != "" {
		t.Errorf("clients' mistakes were logged: %s", log)
	}
}

func TestConnectionOutlivesBulkyRequests(t *testing.T) {
	c := bind(t).run(startNode(t)).send(request("HEAD /healthz?"+strings.Repeat("a", 2000)) +
		request("GET /ids?count=100", strings.Repeat("a:b\r\n", 500)+"Content-Length: 4") + "body" + request("GET /id"))
	for _, method := range []string{"HEAD", "GET", "GET"} {
		c.receive(method).wantOK()
	}
}

// impatient returns a server on which only one thing times out.
func impatient(t *testing.T, shorten func(*listen.Limits)) *testServer {
	s := bind(t)
	s.neverTimeOut()
	s.limits.listen.Sweep, s.limits.api.LargeBatches = 10*time.Millisecond, 1
	shorten(&s.limits.listen)
	return s.run(startNode(t))
}

func TestTimeouts(t *testing.T) {
	t.Run("idle", func(t *testing.T) {
		c := impatient(t, func(l *listen.Limits) { l.IdleTimeout = 200 * time.Millisecond }).send(request("GET /id"))
		c.receive("GET").wantOK()
		c.wantClosed()
	})
	t.Run("reading", func(t *testing.T) {
		s := impatient(t, func(l *listen.Limits) { l.ReadTimeout = 200 * time.Millisecond })
		for _, c := range []*client{s.send(halfRequest), s.send(request("POST /id", "Content-Length: 9") + "half")} {
			c.receive("GET").wantError(408, errcode.RequestTimeout, "in time")
			c.wantClosed()
		}
	})
	t.Run("answering", func(t *testing.T) {
		s := impatient(t, func(l *listen.Limits) { l.AnswerTimeout = 200 * time.Millisecond })
		s.send(request("GET /ids?count=100000"))
		s.awaitMetric("firn_ids_issued_total 100000")
		storetest.Eventually(t, "the deaf client's slot is free", func() bool { return s.do("GET /ids?count=1001").status == 200 })
	})
}

func TestLargeBatchesAreBounded(t *testing.T) {
	s := bind(t)
	s.limits.api.LargeBatches = 1
	s.run(startNode(t))
	deaf := s.send(request("GET /ids?count=100000"))
	s.awaitMetric("firn_ids_issued_total 100000")
	for _, line := range []string{"GET /ids?count=1001", "GET /uuid?count=1001"} {
		s.do(line).wantError(503, "overloaded", "fewer").wantHeader("Retry-After", "1")
	}
	s.do("GET /ids?count=1000").wantOK()
	s.awaitMetric("firn_ids_issued_total 101000")
	must(t, deaf.Close())
	storetest.Eventually(t, "the slot is free", func() bool { return s.do("GET /ids?count=1001").status == 200 })
}

func TestWaitingConnectionsMakeWay(t *testing.T) {
	s := bind(t)
	s.limits.listen.Connections = 4
	s.run(startNode(t))
	for range 10 {
		s.send("")
		s.send(halfRequest)
	}
	if body := s.do("GET /metrics").wantOK().body; !strings.Contains(body, "\nfirn_connections 4\n") {
		t.Errorf("want 4 connections, got %s", body)
	}
	if log := s.log.String(); strings.Count(log, "\n") != 1 {
		t.Errorf("want one warning, got %s", log)
	}
}

func TestBusyConnectionsAreKept(t *testing.T) {
	source, entered, release := blocked(t)
	s := bind(t)
	s.limits.listen.Connections = 1
	s.run(source)
	busy := s.send(request("GET /id"))
	<-entered
	refused := s.send("")
	refused.receive("GET").wantError(503, "overloaded", "busy").wantHeader("Retry-After", "1")
	if _, err := refused.reader.ReadByte(); err != io.EOF {
		t.Errorf("the refused connection stayed open: %v", err)
	}
	close(release)
	busy.receive("GET").wantOK()
}
