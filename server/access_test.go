package server

import (
	"bufio"
	"encoding/base64"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/route"
)

// wantDenied checks a 401 or a 403, or what Tinyid's routes send in their place.
func (r answer) wantDenied(line string, status int, code string) {
	r.t.Helper()
	switch {
	case strings.Contains(line, " /tinyid/"):
		r.wantStatus(200).wantHeader("Firn-Error", code)
		if bare := strings.Contains(line, "Simple") || strings.HasPrefix(line, "HEAD"); bare != (r.body == "") || !bare && !strings.HasPrefix(r.body, `{"data":null,"code":5,`) {
			r.t.Fatalf("%s: got %q", line, r.body)
		}
	case r.status != status:
		r.t.Fatalf("%s: got %d, want %d", line, r.status, status)
	case !strings.HasPrefix(line, "HEAD"):
		r.wantError(status, code, "token")
	}
}

func TestEveryRouteIsClosed(t *testing.T) {
	// The scopes that open each route, written apart from the table. A route that is not here fails.
	const open, anyToken = "open", "any"
	opensWith := map[string]string{
		"/healthz": open, "/readyz": open, "/s/{space}/{code}": open, "other": anyToken, "/openapi.json": anyToken,
		"/id": "ids", "/ids": "ids", "/uuid": "ids", "/api/snowflake/get/{key}": "ids",
		"/decode/{id}": "ids monitor", "/decodeSnowflakeId": "ids monitor",
		"/": "monitor", "/status": "monitor", "/metrics": "monitor", "/workers": "monitor", "/cache": "monitor", "/db": "monitor",
		"/seq/{tag}": "seq", "/range/{tag}": "seq", "/api/segment/get/{tag}": "seq",
		tinyidIDsPath: "seq", tinyidIDsSimplePath: "seq", tinyidSegmentPath: "seq", tinyidSegmentSimplePath: "seq",
		"/codes/{space}": "codes codes-write", "/codes/{space}/encode/{number}": "codes codes-write",
		"/codes/{space}/{code}": "codes codes-read", "DELETE /codes/{space}/{code}": "codes codes-write",
		"PUT /codes/{space}/{code}": "codes codes-write", "/codes/{space}/{code}/redeem": "codes codes-write",
		"/once/{scope}/{key}": "once", "/once/{scope}": "once", "/leases": "leases", "/leases/{worker}": "leases",
	}
	tokens := []string{"all all", "ids ids", "leases leases", "monitor monitor", "elsewhere seq:y codes:y once:y seq:X"}
	for _, family := range []string{"seq", "codes", "codes-read", "codes-write", "once"} {
		tokens = append(tokens, family+" "+family, family+".x "+family+":x")
	}
	k := newKeyring(t, tokens...)
	s := k.serve(t)
	placeholder := regexp.MustCompile(`\{\w+\}`)
	for _, route := range routerOf(t, Options{}, Backend{}).Routes() {
		path := "/" + strings.TrimPrefix(placeholder.ReplaceAllString(route.Pattern, "x"), "/")
		if patternOf(t, path) != route.Pattern || opensWith[route.Pattern] == "" {
			t.Fatalf("route %q is not covered", route.Pattern)
		}
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE"} {
			line, scopes := method+" "+path+"?bizType=x", opensWith[route.Pattern]
			if own, ok := opensWith[method+" "+route.Pattern]; ok {
				scopes = own
			}
			wantAdmitted := func(r answer) {
				if code := r.header.Get("Firn-Error"); r.status == 401 || r.status == 403 || code == errcode.Unauthorized || code == errcode.Forbidden {
					t.Fatalf("%s: got %d %s", line, r.status, r.body)
				}
			}
			if scopes == open {
				wantAdmitted(s.do(line))
				continue
			}
			s.do(line).wantDenied(line, 401, errcode.Unauthorized)
			s.do(line, k.bearer("all")+"0").wantDenied(line, 401, errcode.Unauthorized)
			for name := range k.secrets {
				got := s.do(line, k.bearer(name))
				if name == "all" || scopes == anyToken || slices.Contains(strings.Fields(scopes), strings.TrimSuffix(name, ".x")) {
					wantAdmitted(got)
				} else {
					got.wantDenied(line, 403, errcode.Forbidden)
				}
			}
		}
	}
	if log := s.log.String(); strings.Contains(log, "firn_") || !strings.Contains(log, `"token":"elsewhere"`) {
		t.Error("want tokens' names in the log, and no secret")
	}
}

func TestRouteWithoutAccessAdmitsNobody(t *testing.T) {
	k := newKeyring(t, "root all")
	router := routerOf(t, Options{Tokens: k.Tokens}, Backend{})
	router.SetRoutes([]route.Route{{Pattern: "/new", Handle: func(*fasthttp.RequestCtx) error { return nil }}})
	var ctx fasthttp.RequestCtx
	must(t, ctx.Request.Read(bufio.NewReader(strings.NewReader(request("GET /new", k.bearer("root"))))))
	if router.Serve(&ctx); ctx.Response.StatusCode() != 403 {
		t.Errorf("got %s", &ctx.Response)
	}
}

func TestOpenRoutesTellStrangersNothingOfTheStore(t *testing.T) {
	down := &coordinator.UnavailableError{Code: coordinator.CodeStoreUnavailable, Message: "cannot reach postgres://admin@db7"}
	k, s := newKeyring(t, "ops monitor"), bind(t)
	s.options.Tokens = k.Tokens
	s.run(faulty{startNode(t), func() error { return down }})
	for _, header := range []string{"Accept: */*", "Authorization: Bearer wrong"} {
		if body := s.do("GET /readyz", header).wantError(503, errcode.StoreUnavailable, "").body; strings.Contains(body, "db7") {
			t.Errorf("a stranger got %s", body)
		}
	}
	s.do("GET /readyz", k.bearer("ops")).wantError(503, errcode.StoreUnavailable, "db7")
}

func TestScopeIsCheckedOnTheNameThatIsUsed(t *testing.T) {
	k := newKeyring(t, "own seq:order codes:invite once:pay", "other seq:mine codes:mine once:mine")
	s := k.serve(t)
	own, other := k.bearer("own"), k.bearer("other")
	s.do("GET //seq/%6Frder", own).wantOK()
	s.do("POST /codes/%69nvite", own).wantOK()
	s.do("POST /once/%70ay/k", own).wantStatus(201)
	for _, line := range []string{"GET /seq/mine/../order", "GET /seq/order?bizType=mine", "POST /codes/mine%2F..%2Finvite", "POST /once/mine%2Fpay/k", "POST /once/pay/mine"} {
		s.do(line, other).wantError(403, errcode.Forbidden, "lacks")
	}
	const form, line = "Content-Type: application/x-www-form-urlencoded", "POST " + tinyidIDsPath
	s.upload(line+"?bizType=order", "bizType=mine", form, other).wantDenied(line, 403, errcode.Forbidden)
	s.upload(line+"?bizType=mine", "bizType=order", form, other).wantHeader("Firn-Error", errcode.UnknownTag)
	s.do(line+"?bizType=mine&bizType=order", other).wantHeader("Firn-Error", errcode.BadRequest)
}

func TestWaysToSendASecret(t *testing.T) {
	k := newKeyring(t, "root")
	s, secret := k.serve(t), k.secrets["root"]
	s.do("GET /id", "authorization: bearer  "+secret).wantOK()
	s.do("POST " + tinyidIDsSimplePath + "?bizType=order&token=" + secret).wantBody("1")
	s.upload("POST "+tinyidIDsSimplePath, "bizType=order&token="+secret, "Content-Type: application/x-www-form-urlencoded").wantBody("2")
	s.do("GET /seq/order?token=" + secret).wantStatus(401)
	s.do("GET /id", "Authorization: Bearer "+strings.Fields(k.lines["root"])[1]).wantStatus(401)

	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+secret))
	s.do("GET /status", basic).wantOK()
	s.do("POST /codes/invite", basic).wantError(401, errcode.Unauthorized, "Bearer")
	if offers := s.do("GET /").header.Values("WWW-Authenticate"); len(offers) != 2 || !strings.HasPrefix(offers[1], "Basic") {
		t.Errorf("the page offers %q", offers)
	}
}

func TestIdempotencyKeysBelongToATokenAndItsRights(t *testing.T) {
	k := newKeyring(t, "a seq", "b seq")
	s := k.serve(t)
	for range 2 {
		s.do("GET /seq/order", k.bearer("a"), keyed("k")).wantBody("1\n")
		s.do("GET /seq/order", k.bearer("b"), keyed("k")).wantBody("2\n")
	}
	must(t, k.replace(k.lines["a"]+":other"))
	s.do("GET /seq/order", k.bearer("a"), keyed("k")).wantError(403, errcode.Forbidden, "seq:order")
	s.do("GET /seq/order", keyed("k")).wantStatus(401)
}

func TestTokensAllocateNothing(t *testing.T) {
	k := newKeyring(t, "web ids seq:order")
	for _, line := range []string{"GET /id", "GET /seq/order"} {
		handle := handlingWith(t, Options{Tokens: k.Tokens, RateLimit: 1e9}, plentiful(t), request(line, k.bearer("web")))
		if allocations := testing.AllocsPerRun(1000, handle); allocations != 0 {
			t.Errorf("%s: %v allocations", line, allocations)
		}
	}
}

func TestWarnsOfAnOpenPort(t *testing.T) {
	for _, c := range []struct {
		ip       string
		tokens   *Tokens
		warnings int
	}{{"::", nil, 1}, {"192.0.2.1", nil, 1}, {"::", new(Tokens), 0}, {"127.0.0.1", nil, 0}, {"::1", nil, 0}} {
		var log logBuffer
		(&Options{Tokens: c.tokens, Log: zerolog.New(&log)}).warnIfOpen(&net.TCPAddr{IP: net.ParseIP(c.ip)})
		if strings.Count(log.String(), "tokens file") != c.warnings {
			t.Errorf("%s: got %q", c.ip, log.String())
		}
	}
}
