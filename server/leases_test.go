package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
)

func TestLeases(t *testing.T) {
	s := bind(t).run(startNode(t))
	var lease struct {
		Worker, FloorMs, CeilingMs, RenewAfterMs int64
		Token                                    string
		Layout                                   struct{ Fields string }
	}
	must(t, json.Unmarshal([]byte(s.upload("POST /leases", `{"name":"orders"}`).wantStatus(201).body), &lease))
	if now := time.Now().UnixMilli(); lease.Worker < 2 || lease.FloorMs > now || lease.CeilingMs > now+15_000 || lease.RenewAfterMs != 5000 || lease.Layout.Fields == "" {
		t.Fatalf("got %+v", lease)
	}
	path, token := fmt.Sprint(" /leases/", lease.Worker), `{"token":"`+lease.Token+`"`
	for _, c := range [][3]string{
		{"POST /leases", "", "JSON"}, {"POST /leases", "{}", "name"}, {"POST /leases", `{"name":"` + strings.Repeat("x", 201) + `"}`, "200 bytes"},
		{"PUT /leases/x", token + "}", "worker"}, {"PUT" + path, "{}", "token"}, {"DELETE" + path, token + "}", "markMs"},
		{"DELETE" + path, token + `,"markMs":"1"}`, "JSON"},
	} {
		s.upload(c[0], c[1]).wantError(400, errcode.BadRequest, c[2])
	}
	s.upload("PUT"+path, `{"token":"other"}`).wantError(409, errcode.StaleToken, "new lease")
	s.upload("PUT /leases/999999", token+"}").wantError(409, errcode.StaleToken, "new lease")
	s.upload("PUT"+path, token+"}").wantOK()
	for range 2 {
		s.upload("DELETE"+path, token+`,"markMs":0}`).wantStatus(204)
	}
	s.upload("PUT"+path, token+"}").wantError(409, errcode.StaleToken, "new lease")
}
