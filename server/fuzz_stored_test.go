package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/server/internal/listen"
)

// fuzzedStore is fuzzed for any method, with a body and an Idempotency-Key unless they are empty.
func fuzzedStore(f *testing.F) func(t *testing.T, method, target, body, key string) *fasthttp.Response {
	router := routerOf(f, Options{CodeMissLimit: -1}, stocked(f).backend(f))
	return func(t *testing.T, method, target, body, key string) *fasthttp.Response {
		var ctx fasthttp.RequestCtx
		ctx.Request.Header.SetHost("firn")
		ctx.Request.Header.SetMethod(method)
		ctx.Request.SetRequestURI(target)
		ctx.Request.SetBodyString(body)
		if key != "" {
			ctx.Request.Header.Set(headerIdempotencyKey, key)
		}
		router.Serve(&ctx)
		r := &ctx.Response
		if r.StatusCode() >= 500 || r.StatusCode() >= 400 && !json.Valid(r.Body()) {
			t.Fatalf("%s %s: got %.400s", method, target, r)
		}
		return r
	}
}

// FuzzStoredValue holds that a value comes back as it was sent or is refused, and that a redirect is
// one header with an http or https URL.
func FuzzStoredValue(f *testing.F) {
	for _, value := range []string{"", "https://example.com/é?a=b#c", "http://a/\r\nX: y", "javascript:alert(1)", "\xff", "\u2028\x00"} {
		f.Add(value)
	}
	do, location := fuzzedStore(f), regexp.MustCompile(`^(?i:https?)://[^/?#@]+([/?#][!-~]*)?$`)
	f.Fuzz(func(t *testing.T, value string) {
		issued := do(t, "POST", "/codes/link", value, "")
		if ok := issued.StatusCode() == 200; ok != (utf8.ValidString(value) && len(value) <= listen.MaxBodyBytes) {
			t.Fatalf("got %.400s", issued)
		} else if !ok {
			return
		}
		code := strings.TrimSpace(string(issued.Body()))
		var got map[string]string
		if err := json.Unmarshal(do(t, "GET", "/codes/link/"+code, "", "").Body(), &got); err != nil || got["value"] != value {
			t.Fatalf("got %q (%v)", got, err)
		}
		if r := do(t, "GET", "/s/link/"+code, "", ""); r.StatusCode() != 404 && !location.Match(r.Header.Peek("Location")) {
			t.Fatalf("got %.400s", r)
		}
	})
}

func FuzzCodeRoutes(f *testing.F) {
	for _, rest := range []string{"", "/", "tiny/abc", "tiny/%EF%BD%81b-c", "tiny/%", "ref/encode/7", "ref/encode/", "ref/encode%2F7", "link?ttl=1x", "link/aaaaaa", "%ff/%00"} {
		f.Add(rest)
	}
	do := fuzzedStore(f)
	f.Fuzz(func(t *testing.T, rest string) {
		for _, method := range []string{"GET", "POST", "DELETE"} {
			for _, prefix := range []string{"/codes/", "/s/"} {
				// However much the client sends, an error quotes at most a typed code of it.
				if r := do(t, method, prefix+rest, "", ""); len(r.Body()) > 2048 && r.StatusCode() != 200 {
					t.Fatalf("got an error of %d bytes", len(r.Body()))
				}
			}
		}
	})
}

// FuzzKeys holds that a key of /once, or an Idempotency-Key, meets itself and no other.
func FuzzKeys(f *testing.F) {
	for _, key := range []string{"a", "A", "a ", "a/b", "a%2Fb", "../a", `"a"`, `a\"`, "\x00", "\xff", "", strings.Repeat("k", 256)} {
		f.Add(key)
	}
	do, printable := fuzzedStore(f), regexp.MustCompile(`^[ -~]{1,255}$`)
	answers := map[string][]byte{}
	f.Fuzz(func(t *testing.T, key string) {
		earlier, seen := answers[key]
		want := 201
		if key == "" || len(key) > once.MaxKeyBytes {
			want = 400
		} else if seen {
			want = 409
		}
		if r := do(t, "POST", "/once/s/"+url.PathEscape(key)+"?hold=1h", "", ""); r.StatusCode() != want {
			t.Fatalf("got %.400s, want %d", r, want)
		}
		r := do(t, "GET", "/uuid", "", fmt.Sprintf(`"%s"`, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(key)))
		answers[key] = r.Body()
		if strings.ContainsAny(key, "\r\n") { // which Header.Set turns into spaces
			return
		}
		valid, replayed := r.StatusCode() == 200, len(r.Header.Peek(headerReplayed)) > 0
		if valid != printable.MatchString(key) || valid && seen && (!replayed || !bytes.Equal(earlier, r.Body())) {
			t.Fatalf("got %.400s", r)
		}
	})
}
