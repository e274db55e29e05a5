package server

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	"go.uber.org/goleak"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/listen"
	"github.com/firn-id/firn/server/internal/route"
)

// patience bounds every wait; a passing test never comes near it.
const patience = 20 * time.Second

// What clients see is written out here, apart from the code that is tested.
const (
	tinyidIDsPath           = "/tinyid/id/nextId"
	tinyidIDsSimplePath     = "/tinyid/id/nextIdSimple"
	tinyidSegmentPath       = "/tinyid/id/nextSegmentId"
	tinyidSegmentSimplePath = "/tinyid/id/nextSegmentIdSimple"
	leafSegmentPrefix       = "/api/segment/get/"
	headerIdempotencyKey    = "Idempotency-Key"
	headerReplayed          = "Idempotent-Replayed"
	contentTypeText         = "text/plain; charset=utf-8"
	contentTypeJSON         = "application/json"

	listedCounters, listedSpaces, listedWorkers, maxHolderRunes = 20, 50, 1024, 128
)

func TestMain(m *testing.M) {
	// fasthttp keeps one goroutine per process, for the Date header.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// startNode returns a ready node on the embedded store.
func startNode(tb testing.TB) *coordinator.Node {
	tb.Helper()
	store, err := sqlstore.OpenSQLite(filepath.Join(tb.TempDir(), "firn.db"))
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	config := coordinator.DefaultConfig()
	config.Name = "web-1"
	node, err := coordinator.Start(store, config)
	must(tb, err)
	tb.Cleanup(func() { must(tb, node.Close()) })
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	must(tb, node.WaitReady(ctx))
	return node
}

// faulty is a real source that first runs a fault, which may fail, block or panic.
type faulty struct {
	IDSource
	fault func() error
}

func (f faulty) Ready() error { return f.fault() }

func (f faulty) Next() (snowflake.ID, error) {
	if err := f.fault(); err != nil {
		return 0, err
	}
	return f.IDSource.Next()
}

func (f faulty) AppendRuns(dst []snowflake.Run, count int) ([]snowflake.Run, error) {
	if err := f.fault(); err != nil {
		return dst, err
	}
	return f.IDSource.AppendRuns(dst, count)
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type testServer struct {
	*Server
	t       *testing.T
	log     logBuffer
	cancel  context.CancelFunc
	stopped chan struct{}
}

// bind returns a server on a free loopback port, whose options and limits may still be changed.
func bind(t *testing.T) *testServer {
	t.Helper()
	s := &testServer{t: t, stopped: make(chan struct{})}
	var err error
	s.Server, err = New(Options{Listen: "127.0.0.1:0", Version: "v1.2.3", Log: zerolog.New(&s.log)})
	must(t, err)
	return s
}

func (s *testServer) run(ids IDSource) *testServer { return s.runOn(Backend{IDs: ids}) }

func (s *testServer) runOn(backend Backend) *testServer {
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(s.stopped)
		if err := s.Run(ctx, backend); err != nil {
			s.t.Error(err)
		}
	}()
	s.t.Cleanup(func() {
		must(s.t, s.Close())
		s.awaitStop()
	})
	return s
}

func (s *testServer) awaitStop() {
	s.t.Helper()
	select {
	case <-s.stopped:
	case <-time.After(patience):
		s.t.Fatal("Run did not return")
	}
}

// routerOf returns a server's router, which takes requests without a socket.
func routerOf(tb testing.TB, options Options, backend Backend) *route.Router {
	tb.Helper()
	options.Listen = "127.0.0.1:0"
	s, err := New(options)
	must(tb, err)
	must(tb, s.Close())
	router, monitor := s.wire(backend, listen.New(s.limits.listen, nil, options.Log))
	tb.Cleanup(monitor.Stop)
	return router
}

// patternOf returns the pattern of the route that a path leads to.
func patternOf(tb testing.TB, path string) (found string) {
	tb.Helper()
	router := routerOf(tb, Options{}, Backend{})
	var ctx fasthttp.RequestCtx
	ctx.Request.Header.SetMethod("TRACE")
	ctx.Request.SetRequestURI(path)
	router.Serve(&ctx)
	router.EachCount(func(pattern string, _ int, _ int64) { found = pattern })
	return found
}

// neverTimeOut keeps a test's connections open until the test ends them.
func (s *testServer) neverTimeOut() {
	limits := &s.limits.listen
	limits.IdleTimeout, limits.ReadTimeout, limits.AnswerTimeout = time.Hour, time.Hour, time.Hour
}

// client speaks over a bare socket, so that it can send what net/http would not.
type client struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

// send opens a connection and writes the text to it.
func (s *testServer) send(text string) *client {
	s.t.Helper()
	socket, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.Addr().String())
	must(s.t, err)
	s.t.Cleanup(func() { _ = socket.Close() })
	must(s.t, socket.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(socket, text)
	must(s.t, err)
	return &client{Conn: socket, t: s.t, reader: bufio.NewReader(socket)}
}

// request completes a line such as "GET /id".
func request(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: firn"}, headers...), "\r\n") + "\r\n\r\n"
}

func (s *testServer) do(line string, headers ...string) answer {
	s.t.Helper()
	c := s.send(request(line, headers...))
	defer func() { _ = c.Close() }()
	method, _, _ := strings.Cut(line, " ")
	return c.receive(method)
}

// awaitMetric waits for a line of /metrics.
func (s *testServer) awaitMetric(line string) {
	s.t.Helper()
	storetest.Eventually(s.t, line, func() bool { return strings.Contains(s.do("GET /metrics").body, "\n"+line+"\n") })
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	closes bool
}

func (c *client) receive(method string) answer {
	c.t.Helper()
	response, err := http.ReadResponse(c.reader, &http.Request{Method: method})
	must(c.t, err)
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	must(c.t, response.Body.Close())
	return answer{c.t, response.StatusCode, response.Header, string(body), response.Close}
}

func (c *client) wantClosed() {
	c.t.Helper()
	_, err := io.Copy(io.Discard, c.reader)
	must(c.t, err)
}

func (r answer) wantOK() answer {
	r.t.Helper()
	if r.status != http.StatusOK {
		r.t.Fatalf("got %d %.200s, want 200", r.status, r.body)
	}
	return r.wantHeader("Cache-Control", "no-store")
}

func (r answer) wantError(status int, code, inMessage string) answer {
	r.t.Helper()
	var envelope map[string]map[string]string
	err := json.Unmarshal([]byte(r.body), &envelope)
	if got := envelope["error"]; err != nil || r.status != status || got["code"] != code || !strings.Contains(got["message"], inMessage) {
		r.t.Fatalf("got %d %.200s, want %d %s with %q", r.status, r.body, status, code, inMessage)
	}
	return r.wantHeader("Content-Type", contentTypeJSON)
}

func (r answer) wantHeader(name, want string) answer {
	r.t.Helper()
	if got := r.header.Get(name); got != want {
		r.t.Fatalf("%s is %q, want %q", name, got, want)
	}
	return r
}
