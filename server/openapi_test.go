package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/listen"
	"github.com/firn-id/firn/server/internal/reply"
)

type apiDescription struct {
	Paths      map[string]map[string]json.RawMessage
	Components map[string]map[string]json.RawMessage
}

func (s *testServer) description() apiDescription {
	var api apiDescription
	must(s.t, json.Unmarshal([]byte(s.do("GET /openapi.json").wantOK().wantHeader("Content-Type", contentTypeJSON).body), &api))
	return api
}

// resolve follows a $ref, if raw is one, and decodes what it finds.
func resolve[T any](t *testing.T, api apiDescription, raw json.RawMessage) (value T) {
	t.Helper()
	var link struct {
		Ref string `json:"$ref"`
	}
	must(t, json.Unmarshal(raw, &link))
	if kind, name, ok := strings.Cut(strings.TrimPrefix(link.Ref, "#/components/"), "/"); ok {
		raw = api.Components[kind][name]
	}
	must(t, json.Unmarshal(raw, &value))
	return value
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	s, routes := bind(t).run(startNode(t)), routerOf(t, Options{}, Backend{}).Routes()
	api := s.description()
	for _, route := range routes[:len(routes)-1] {
		want := slices.Sorted(slices.Values(route.Methods))
		if want == nil {
			want = []string{"GET", "HEAD", "POST"} // of any method, those that clients use
		}
		delete(api.Paths[route.Pattern], "parameters")
		if got := slices.Sorted(maps.Keys(api.Paths[route.Pattern])); !slices.EqualFunc(got, want, strings.EqualFold) {
			t.Errorf("%s is described with %v, and takes %v", route.Pattern, got, want)
		}
	}
	for path := range api.Paths {
		if got := patternOf(t, pathParameter.ReplaceAllString(path, "1")); got != path {
			t.Errorf("%s is described, but leads to %s", path, got)
		}
	}
	for _, ref := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(s.do("GET /openapi.json").body, -1) {
		if api.Components[ref[1]][ref[2]] == nil {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
}

func TestEveryErrorCodeIsDescribed(t *testing.T) {
	description := bind(t).run(startNode(t)).do("GET /openapi.json").body
	manual, err := os.ReadFile("../docs/reference/http.md")
	must(t, err)
	for _, entry := range errcode.All() {
		if !strings.Contains(description, `"`+entry.Code+`"`) {
			t.Errorf("the OpenAPI description lacks %s", entry.Code)
		}
		if !regexp.MustCompile(fmt.Sprintf("\\| %d \\|.*`%s`", entry.Status, entry.Code)).Match(manual) {
			t.Errorf("the manual's table lacks %d %s", entry.Status, entry.Code)
		}
	}
}

func TestOpenAPIMatchesTheAnswers(t *testing.T) {
	store := stocked(t)
	backend := store.backend(t)
	backend.Workers = fixedWorkers(manyWorkers(1))
	full := bind(t).runOn(backend)
	bare := bind(t).run(faulty{backend.IDs, func() error { return reply.ErrStopping }})
	api := full.description()

	succeeded := map[string]bool{}
	check := func(s *testServer, line, body string) answer {
		t.Helper()
		got := s.upload(line, body, "Accept: application/json")
		method, target, _ := strings.Cut(line, " ")
		path, _, _ := strings.Cut(target, "?")
		pattern := patternOf(t, path)
		operation := resolve[struct{ Responses map[string]json.RawMessage }](t, api, api.Paths[pattern][strings.ToLower(method)])
		described := operation.Responses[strconv.Itoa(got.status)]
		if described == nil {
			t.Fatalf("%s: status %d is not described: %s", line, got.status, got.body)
		}
		content := resolve[struct {
			Content map[string]struct{ Schema json.RawMessage }
		}](t, api, described).Content
		kind, _, _ := strings.Cut(got.header.Get("Content-Type"), ";")
		if media, ok := content[kind]; !ok && got.body != "" || kind == contentTypeJSON && !fits(t, api, media.Schema, []byte(got.body)) {
			t.Errorf("%s: this %s is not as described: %s", line, kind, got.body)
		}
		succeeded[pattern] = succeeded[pattern] || got.status < 400
		return got
	}

	link := full.upload("POST /codes/link", "https://example.com/").line()
	text := full.upload("POST /codes/link", "no address").line()
	token := check(full, "POST /once/pay/1", "").field("token")
	for _, line := range []string{
		"GET /id", "GET /id?format=text", "GET /id?format=x", "GET /ids?count=2", "GET /ids?count=0", "GET /uuid", "GET /uuid?count=2", "GET /uuid?version=5",
		"GET /decode/1", "GET /decode/x", "GET /seq/order", "GET /seq/none", "GET /range/order", "GET /range/none",
		"POST /codes/invite", "POST /codes/none", "POST /codes/ref", "POST /codes/tiny?count=40000", "GET /codes/ref/encode/1", "GET /codes/link/encode/1",
		"GET /codes/link/" + link, "GET /s/link/" + link, "GET /s/link/" + text, "DELETE /codes/link/" + link, "GET /codes/link/" + link, "GET /s/link/" + link,
		"POST /once/pay/1", "PUT /once/pay/1?token=" + token, "POST /once/pay/1", "DELETE /once/pay/1?token=" + token, "POST /once/pay/2?hold=x",
		"POST /once/pay?key=3&claimToken=0123456789abcdef", "GET /readyz?stores",
		"GET /healthz", "GET /readyz", "GET /status", "GET /workers", "GET /metrics", "GET /", "GET /cache", "GET /db", "GET /openapi.json",
		"GET /api/snowflake/get/k", "POST /api/segment/get/order", "GET /decodeSnowflakeId?snowflakeId=1", "GET /decodeSnowflakeId",
		"GET /tinyid/id/nextId?bizType=order", "GET /tinyid/id/nextIdSimple?bizType=order",
		"GET /tinyid/id/nextSegmentId?bizType=order", "GET /tinyid/id/nextSegmentIdSimple?bizType=order",
	} {
		check(full, line, "")
		check(bare, line, "")
	}
	whole := bind(t).runOn(wholeNode(t))
	for _, line := range []string{
		"PUT /codes/link/sale", "PUT /codes/link/sale", "POST /codes/link/sale/redeem?by=1", "POST /codes/link/sale/redeem", "GET /codes/link/sale",
		"GET /seq/invoice?key=k&ref=r", "GET /seq/invoice?key=k&ref=r&count=2", "GET /seq/invoice?key=k&count=2", "GET /status",
	} {
		check(whole, line, "")
	}
	check(full, "GET /codes/ref/encode/1,2", "")
	var lease struct {
		Worker int
		Token  string
	}
	must(t, json.Unmarshal([]byte(check(full, "POST /leases", `{"name":"app"}`).body), &lease))
	for _, method := range []string{"PUT", "DELETE", "PUT"} {
		check(full, fmt.Sprint(method, " /leases/", lease.Worker), `{"markMs":0,"token":"`+lease.Token+`"}`)
	}
	check(full, "POST /codes/link", strings.Repeat("x", listen.MaxBodyBytes+1))
	for path := range api.Paths {
		if !succeeded[path] {
			t.Errorf("no request to %s succeeded; add one above", path)
		}
	}
}

// fits reports whether a JSON value has its schema's type, its required fields, and no others.
func fits(t *testing.T, api apiDescription, rawSchema, value json.RawMessage) bool {
	t.Helper()
	schema := resolve[struct {
		Type       string
		Required   []string
		Properties map[string]json.RawMessage
		Items      json.RawMessage
		OneOf      []json.RawMessage
	}](t, api, rawSchema)
	switch schema.Type {
	case "string":
		return json.Unmarshal(value, new(string)) == nil
	case "integer":
		return json.Unmarshal(value, new(int64)) == nil
	case "array":
		var items []json.RawMessage
		return json.Unmarshal(value, &items) == nil && !slices.ContainsFunc(items, func(item json.RawMessage) bool { return !fits(t, api, schema.Items, item) })
	case "object":
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return false
		}
		for name, field := range fields {
			if described := schema.Properties[name]; schema.Properties != nil && (described == nil || !fits(t, api, described, field)) {
				return false
			}
		}
		return !slices.ContainsFunc(schema.Required, func(name string) bool { return fields[name] == nil })
	}
	return schema.OneOf == nil || slices.ContainsFunc(schema.OneOf, func(choice json.RawMessage) bool { return fits(t, api, choice, value) })
}
