package server

import (
	"context"
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/snowflake"
)

const markup = `<b>web</b><img src=x>`

// altered is a real source that reports another name, layout and contact with its store.
type altered struct {
	IDSource
	layout    snowflake.Layout
	connected bool
}

func (a altered) Layout() snowflake.Layout { return a.layout }

func (a altered) Status() coordinator.Status {
	status := a.IDSource.Status()
	status.Name, status.StoreConnected = markup, a.connected
	return status
}

// render returns the body of a page after three polls in Chromium, without its script.
func render(t *testing.T, address string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	profile := t.TempDir()
	// The sandbox does not start as root or in most containers. No name resolves, so the browser
	// reaches nothing but the test's own server.
	chromium := exec.CommandContext(ctx, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+profile,
		"--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom", address)
	var log strings.Builder
	chromium.Env = append(os.Environ(), "XDG_CONFIG_HOME="+profile, "XDG_CACHE_HOME="+profile)
	chromium.Stderr, chromium.WaitDelay = &log, 5*time.Second
	dom, err := chromium.Output()
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		t.Fatalf("Chromium failed (%v), or the page raised an error or broke its policy:\n%s", err, log.String())
	}
	_, body, _ := strings.Cut(string(dom), "<body>")
	body, _, _ = strings.Cut(body, "<script")
	return body
}

func wantParts(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Fatalf("no %s in\n%s", part, page)
		}
	}
}

func TestPageHeaders(t *testing.T) {
	s := bind(t).run(startNode(t))
	policy := s.do("GET /").wantOK().wantHeader("Content-Type", "text/html; charset=utf-8").header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %s", policy)
	}
	for _, path := range []string{"/cache", "/db"} {
		s.do("GET "+path).wantStatus(302).wantHeader("Location", "./")
	}
}

func TestPageShowsTheNode(t *testing.T) {
	requireTool(t, "chromium")
	backend, workers := stocked(t).backend(t), manyWorkers(1)
	workers[0].Holder = markup
	backend.IDs, backend.Workers = altered{backend.IDs, snowflake.DefaultLayout(), true}, fixedWorkers(workers)
	s := bind(t).runOn(backend)
	for _, line := range []string{"GET /ids?count=1234", "GET /seq/order?count=7", "POST /codes/tiny?count=24000"} {
		s.do(line).wantOK()
	}
	s.awaitMetric("firn_code_spaces_crowded 1")
	s.awaitWorkers()

	page := render(t, "http://"+s.Addr().String()+"/cache#9223372036854775807")
	wantParts(t, page, `id="name">`+html.EscapeString(markup)+"<", html.EscapeString(markup)+"</td><td>active<", "−1000 ms", `class="active mine"`,
		">ready<", "1,234 issued", `id="rate" class="figure">0<`, `>order</td><td class="number">7<`, `>tiny</td><td>issued</td><td class="warn">`,
		">"+strings.Repeat("1", 41)+"<", ">2089-09-06T07:47:35.551Z<", ">1023<", ">4095<", "<td>Counters</td>", ">≤ ", `id="database" hidden`)
	s.awaitMetric("firn_ids_issued_total 1234")
}

func TestPageWithoutTheStore(t *testing.T) {
	requireTool(t, "chromium")
	layout, err := snowflake.ParseLayout("sonyflake")
	must(t, err)
	s := bind(t).runOn(Backend{IDs: altered{startNode(t), layout, false}, Workers: func(context.Context) ([]coordinator.WorkerInfo, error) {
		return nil, errors.New("down")
	}})
	// 100 ticks of 10 ms, sequence 7 and worker 513.
	wantParts(t, render(t, "http://"+s.Addr().String()+"/#1678180865"),
		">ready<", "The store does not answer", "the list cannot be read", ">2014-09-01T00:00:01.000Z<", ">00000111<", ">513<")
}

func TestPageBehindAProxyThatLosesTheNode(t *testing.T) {
	requireTool(t, "chromium")
	s := bind(t).run(startNode(t))
	node := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Addr().String()})
	node.Transport = &http.Transport{DisableKeepAlives: true}
	var polls atomic.Int64
	proxy := httptest.NewServer(http.StripPrefix("/firn", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/status" && polls.Add(1) > 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		node.ServeHTTP(w, r)
	})))
	defer proxy.Close()
	wantParts(t, render(t, proxy.URL+"/firn/db#9223372036854775808"),
		">web-1<", ">not answering<", "(HTTP 502). These figures are from", `id="main" class="stale"`, "too large to be an ID")
}
