package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/reply"
)

func TestShapes(t *testing.T) {
	s := bind(t).run(startNode(t))
	const text, object = `^\d+\n$`, `^\{"id":"\d+"\}\n$`
	for _, c := range []struct{ target, accept, body string }{
		{"/id", "*/*", text},
		{"/id", "text/html, Application/JSON;q=0.5", object},
		{"/id", "text/plain, application/json;q=0.1", text},
		{"/id", "application/json;q=0.5, */*", text},
		{"/id", "application/json, text/plain, */*", object},
		{"/id", "text/*;q=0.2, application/*", object},
		{"/id", "application/json;q=0", text},
		{"/id?format=json", "*/*", object},
		{"/id?format=text", "application/json", text},
		{"/ids", "application/json", `^\{"ids":\["\d+"\]\}\n$`},
		{"/ids?count=010", "*/*", `^(\d+\n){10}$`},
		{"/uuid", "application/json", `^\{"uuid":"[-0-9a-f]{36}"\}\n$`},
		{"/uuid?count=1", "application/json", `^\{"uuids":\["[-0-9a-f]{36}"\]\}\n$`},
		{"/decode/4206599", "*/*", `^\{"id":"4206599","time":"2019-12-31T16:00:00.001Z","unixMs":1577808000001,"worker":3,"sequence":7\}\n$`},
		{"/healthz", "*/*", `^ok\n$`},
		{"/readyz", "*/*", `^ready\n$`},
	} {
		got := s.do("GET "+c.target, "Accept: "+c.accept).wantOK()
		isJSON := got.header.Get("Content-Type") == contentTypeJSON
		if !regexp.MustCompile(c.body).MatchString(got.body) || isJSON != strings.HasPrefix(got.body, "{") {
			t.Errorf("%s for %s: got %q as %s, want %s", c.target, c.accept, got.body, got.header.Get("Content-Type"), c.body)
		}
	}
	if log := s.log.String(); log != "" {
		t.Errorf("requests were logged: %s", log)
	}
}

// The requests are pipelined, so a wrong Content-Length or a held write would garble the next one.
func TestBatchesAreWholeAndRise(t *testing.T) {
	counts := []int{1, reply.InlineCount, reply.InlineCount + 1, reply.ChunkCount, 2, reply.ChunkCount + 1, reply.MaxCount}
	var requests string
	for _, count := range counts {
		requests += request(fmt.Sprint("GET /ids?count=", count)) + request(fmt.Sprint("GET /ids?format=json&count=", count))
	}
	c := bind(t).run(startNode(t)).send(requests)
	var last snowflake.ID
	for _, count := range counts {
		lines := strings.Fields(c.receive("GET").wantOK().body)
		var list map[string][]string
		must(t, json.Unmarshal([]byte(c.receive("GET").wantOK().body), &list))
		if len(lines) != count || len(list["ids"]) != count {
			t.Fatalf("got %d in text and %d in JSON, want %d", len(lines), len(list["ids"]), count)
		}
		for _, text := range append(lines, list["ids"]...) {
			id, err := snowflake.ParseID(text)
			if err != nil || id <= last {
				t.Fatalf("%q follows %d (%v)", text, last, err)
			}
			last = id
		}
	}
}

func TestUUIDs(t *testing.T) {
	s := bind(t).run(startNode(t))
	for query, version := range map[string]uuid.Version{"": 7, "&version=7": 7, "&version=4": 4} {
		var list map[string][]string
		must(t, json.Unmarshal([]byte(s.do("GET /uuid?format=json&count=2500"+query).wantOK().body), &list))
		texts := list["uuids"]
		if version == 7 && !slices.IsSorted(texts) {
			t.Error("version 7 UUIDs do not rise")
		}
		slices.Sort(texts)
		if distinct := len(slices.Compact(slices.Clone(texts))); distinct != 2500 {
			t.Errorf("%q: %d distinct UUIDs", query, distinct)
		}
		for _, text := range texts {
			if got := uuid.MustParse(text); got.Version() != version || got.Variant() != uuid.RFC4122 {
				t.Fatalf("%q: got %s", query, text)
			}
		}
	}
}

func TestDecodeShowsTheDatacenter(t *testing.T) {
	layout, err := snowflake.ParseLayout("twitter")
	must(t, err)
	decoded, err := Decode(layout, 1541815603606036480)
	must(t, err)
	got, err := json.Marshal(decoded)
	must(t, err)
	const want = `{"id":"1541815603606036480","time":"2022-06-28T16:07:40.105Z","unixMs":1656432460105,"datacenter":11,"worker":26,"sequence":0}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestBadInput(t *testing.T) {
	s := bind(t).run(startNode(t))
	for _, count := range []string{"", "0", "-1", "%2B1", "+1", "1e3", "0x10", "1_0", "1.0", "100001", "18446744073709551617", "%22%ff%0a"} {
		s.do("GET /ids?count="+count).wantError(400, errcode.BadRequest, "from 1 to 100000")
	}
	for target, inMessage := range map[string]string{
		"/ids?count=1&count=2":        "twice",
		"/id?count=5":                 "/ids?count=N",
		"/id?format=xml":              "json or text",
		"/uuid?version=5":             "7 or 4",
		"/uuid?version=4&version=4":   "twice",
		"/uuid?count=100001":          "100000",
		"/decode/":                    "digits",
		"/decode/9.2E+17":             "digits",
		"/decode/9223372036854775808": "greatest",
	} {
		s.do("GET "+target).wantError(400, errcode.BadRequest, inMessage)
	}
	s.do("GET /id?"+strings.Repeat("a&", 32)+"a").wantError(400, errcode.BadRequest, "32 parameters")
	s.do("POST /idz").wantError(404, errcode.NotFound, "/ids")
	s.do("DELETE /id").wantError(405, errcode.MethodNotAllowed, "GET").wantHeader("Allow", "GET, HEAD")
	s.awaitMetric("firn_ids_issued_total 0")
}

func TestHeadAndMetrics(t *testing.T) {
	s := bind(t).run(startNode(t))
	for _, line := range []string{"HEAD /id", "HEAD /ids?count=5000", "HEAD /uuid?count=5000", "HEAD /metrics", "GET /id", "GET /ids?count=50"} {
		s.do(line).wantOK()
	}
	s.do("GET /nowhere")
	for _, line := range []string{
		"firn_ids_issued_total 51", "firn_ready 1", "firn_workers 1", "firn_store_connected 1", "firn_rollbacks_total 0",
		`firn_build_info{version="v1.2.3"} 1`, `firn_errors_total{code="not_found"} 1`,
		`firn_http_requests_total{route="/id",status="200"} 2`, `firn_http_requests_total{route="other",status="404"} 1`,
	} {
		s.awaitMetric(line)
	}
}

// rolledBack is a real source whose status tells of a rollback.
type rolledBack struct{ IDSource }

func (r rolledBack) Status() coordinator.Status {
	status := r.IDSource.Status()
	status.Unavailable = &coordinator.UnavailableError{Code: coordinator.CodeClockRollback, Message: "wait"}
	status.Rollbacks, status.SpareShortage = 1, "pool full"
	status.LastRollback = &coordinator.Rollback{At: time.UnixMilli(5), Behind: time.Second, Outcome: "reject"}
	return status
}

func TestStatus(t *testing.T) {
	node := startNode(t)
	for source, parts := range map[IDSource][]string{
		node: {
			`"name":"web-1","ready":true,"state":"ready"`, `"version":"v1.2.3"`, `"onRollback":"spare","rollbacks":0,"storeConnected":true`,
			`"layout":{"fields":"time:41,worker:10,seq:12","epochMs":1577808000000,"unitMs":1}`,
			`"cluster":"` + node.Status().Cluster, fmt.Sprintf(`"workers":%v,"spares":[`, node.Status().Workers),
		},
		rolledBack{node}: {
			`"ready":false,"state":"clock_rollback","message":"wait"`, `"spareShortage":"pool full"`,
			`"rollbacks":1,"lastRollback":{"at":"1970-01-01T00:00:00.005Z","behindMs":1000,"outcome":"reject"}`,
		},
	} {
		body := bind(t).run(source).do("GET /status").wantOK().body
		for _, part := range parts {
			if !strings.Contains(body, part) {
				t.Errorf("%s lacks %s", body, part)
			}
		}
	}
}

func TestUnavailable(t *testing.T) {
	node := startNode(t)
	for wait, seconds := range map[time.Duration]string{0: "1", 2 * time.Second: "2", 2001 * time.Millisecond: "3"} {
		s := bind(t)
		s.limits.api.Batches = 1 // a slot that leaked would show as overloaded
		s.run(faulty{node, func() error {
			return &coordinator.UnavailableError{Code: coordinator.CodeClockRollback, Message: "behind", RetryAfter: wait}
		}})
		for _, target := range []string{"/id", "/ids", "/ids?count=100", "/ids?count=100", "/readyz"} {
			s.do("GET "+target).wantError(503, "clock_rollback", "behind").wantHeader("Retry-After", seconds)
		}
		if got := s.do("HEAD /id").status; got != http.StatusServiceUnavailable {
			t.Errorf("HEAD /id: got %d", got)
		}
		s.do("GET /healthz").wantOK()
		s.do("GET /uuid").wantOK()
	}
}

func TestFaultsAreHiddenAndLoggedOnce(t *testing.T) {
	node := startNode(t)
	for _, fault := range []func() error{func() error { panic("boom") }, func() error { return errors.New("boom") }} {
		s := bind(t)
		s.limits.api.Batches = 1
		s.run(faulty{node, fault})
		for _, target := range []string{"/id", "/ids?count=100", "/ids?count=100"} {
			if body := s.do("GET "+target).wantError(500, errcode.Internal, "log").body; strings.Contains(body, "boom") {
				t.Errorf("the client saw the fault: %s", body)
			}
		}
		if log := s.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "boom") {
			t.Errorf("want the fault in one line, got %s", log)
		}
	}
}

func TestAccessLogHoldsNoRequestBytes(t *testing.T) {
	s := bind(t)
	s.options.AccessLog = true
	s.run(startNode(t))
	s.do("GET /decode/SECRET?token=SECRET", "Authorization: SECRET")
	s.do("SECRET /SECRET")
	s.send("SECRET\r\n\r\n").receive("GET")
	log := s.log.String()
	if strings.Contains(log, "SECRET") || strings.Count(log, "\n") != 3 || !strings.Contains(log, `"method":"GET","route":"/decode/{id}","status":400`) {
		t.Errorf("got %s", log)
	}
}
