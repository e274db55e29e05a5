package server

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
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
