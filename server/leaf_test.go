package server

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/snowflake"
)

func TestLeafRoutes(t *testing.T) {
	backend, _ := withCounters(t, plainTag("order", 10))
	s := bind(t).runOn(backend)
	s.do("GET /api/segment/get/order").wantBody("1")
	s.do("POST /api/segment/get/order", "Accept: application/json", "Content-Length: 0").wantBody("2")
	s.do("GET /api/segment/get/nope").wantError(500, errcode.UnknownTag, "nope")

	id, err := strconv.ParseInt(s.do("GET /api/snowflake/get/any").wantOK().body, 10, 64)
	must(t, err)
	parts, err := backend.IDs.Layout().Decode(snowflake.ID(id))
	must(t, err)
	s.do(fmt.Sprint("GET /decodeSnowflakeId?snowflakeId=", id)).wantBody(fmt.Sprintf(
		`{"workerId":"%d","sequenceId":"%d","timestamp":"%d(%s.%03d)"}`+"\n",
		parts.Worker, parts.Sequence, parts.Time.UnixMilli(), parts.Time.Local().Format(time.DateTime), parts.Time.UnixMilli()%1000))
	if body := s.do("GET /decodeSnowflakeId?snowflakeId=x").wantOK().body; !strings.HasPrefix(body, `{"errorMsg":"`) {
		t.Fatalf("got %s", body)
	}

	down := faulty{backend.IDs, func() error { return &coordinator.UnavailableError{Code: coordinator.CodeClockRollback} }}
	bind(t).run(down).do("GET /api/snowflake/get/any").wantError(500, "clock_rollback", "")
}

func TestLeafTakesSpringsSpellings(t *testing.T) {
	backend, _ := withCounters(t, plainTag("order", 1000), segment.Tag{Name: "pay.v2", Next: 500, Step: 1000, Delta: 1})
	s := bind(t).runOn(backend)
	for i, path := range []string{"get/order/", "get/order.json", "get/order.v2", "get/order;jsessionid=1", "/get//order", "get;a=b/order.json;c"} {
		s.do("GET /api//segment/" + path).wantBody(fmt.Sprint(i + 1))
	}
	for i, name := range []string{"pay.v2", "pay.v2/", "pay.v2.json"} {
		s.do("GET " + leafSegmentPrefix + name).wantBody(fmt.Sprint(i + 500))
	}
	for _, name := range []string{"order.v2/", "order.a.b", "none.json"} {
		s.do("GET "+leafSegmentPrefix+name).wantError(500, errcode.UnknownTag, strings.TrimSuffix(name, "/"))
	}
	s.do("GET /api//snowflake/get/k/").wantOK()
	s.do("GET /decodeSnowflakeId.json?snowflakeId=1").wantOK()
	if log := s.log.String(); log != "" {
		t.Errorf("no name had two meanings, but the log has %s", log)
	}
}

func TestBareNumbersHaveTheTypeThatTheCallerAccepts(t *testing.T) {
	s := bind(t).runOn(plentiful(t))
	for _, path := range []string{leafSegmentPrefix + "order", "/api/snowflake/get/k", tinyidIDsSimplePath + "?bizType=order"} {
		// These are what Spring's RestTemplate sends for a Long and for a String.
		for accept, want := range map[string]string{
			"application/json, application/*+json":                  contentTypeJSON,
			"text/plain, application/json, application/*+json, */*": contentTypeText,
		} {
			if _, err := strconv.ParseInt(s.do("GET "+path, "Accept: "+accept).wantOK().wantHeader("Content-Type", want).body, 10, 64); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestADottedNameWithTwoMeaningsIsLogged(t *testing.T) {
	backend, _ := withCounters(t, plainTag("order", 1000), segment.Tag{Name: "order.v2", Next: 500, Step: 1000, Delta: 1})
	k, s := newKeyring(t, "root", "stem seq:order"), bind(t)
	s.options.Tokens = k.Tokens
	s.runOn(backend)
	s.do("GET "+leafSegmentPrefix+"order.v2/", k.bearer("root")).wantBody("500")
	quiet := s.log.String()
	s.do("GET "+leafSegmentPrefix+"order.v2", k.bearer("root")).wantBody("501")
	if log := s.log.String(); quiet != "" || !strings.Contains(log, `"tag":"order.v2","leafTag":"order"`) {
		t.Errorf("the log has %q, and had %q", log, quiet)
	}
	s.do("GET "+leafSegmentPrefix+"order.json", k.bearer("stem")).wantBody("1")
	s.do("GET "+leafSegmentPrefix+"order.v2", k.bearer("stem")).wantError(403, errcode.Forbidden, "seq:order.v2")
}
