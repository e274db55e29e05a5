package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/reply"
)

func TestIssuedCodes(t *testing.T) {
	store := stocked(t)
	s, peer := store.serve(t), store.serve(t)
	first := s.do("POST /codes/invite").line()
	codes := []string{first}
	for _, count := range []int{1, reply.InlineCount + 1, reply.MaxCount} {
		var list map[string][]string
		must(t, json.Unmarshal([]byte(peer.do(fmt.Sprint("POST /codes/invite?format=json&count=", count)).wantOK().body), &list))
		codes = append(codes, list["codes"]...)
	}
	slices.Sort(codes)
	if distinct := len(slices.Compact(codes)); distinct != reply.MaxCount+reply.InlineCount+3 {
		t.Fatalf("got %d distinct codes", distinct)
	}
	fullWidth := strings.Map(func(r rune) rune { return r + '！' - '!' }, first)
	for _, typed := range []string{first, strings.ToUpper(first[:4]) + " - " + first[4:], fullWidth} {
		peer.do("GET /codes/invite/" + url.PathEscape(typed)).wantBody(`{"code":"` + first + `","number":"0"}` + "\n")
	}
	s.do("GET /codes/invite/aaaaaaaa").wantError(404, errcode.UnknownCode, "no such code")
	s.do("GET /codes/invite/aa0aaaaa").wantError(400, errcode.BadRequest, "character 3, '0'")
	s.do("GET /codes/invite/%zz").wantError(400, errcode.BadRequest, "%25")
	s.do("POST /codes/new").wantError(404, errcode.UnknownSpace, "new; create it first")
	s.do("POST /codes/a%2Fb").wantError(400, errcode.BadRequest, "space name")
	s.do("GET /codes/invite").wantError(405, errcode.MethodNotAllowed, "POST")
	for _, line := range []string{
		"POST /codes/invite?ttl=1h", "DELETE /codes/invite/" + first, "GET /s/invite/" + first, "GET /codes/invite/encode/1", "POST /codes/ref",
	} {
		s.do(line).wantError(400, errcode.WrongKind, "")
	}
	s.upload("POST /codes/invite", "lost").wantError(400, errcode.WrongKind, "body")
	s.awaitMetric("firn_codes_issued_total 1")
}

func TestEncodedCodes(t *testing.T) {
	s := stocked(t).serve(t)
	const greatest = "9223372036854775807"
	code := s.do("GET /codes/ref/encode/" + greatest).line()
	s.do("GET /codes/ref/encode/0" + greatest + "?format=json").wantBody(`{"code":"` + code + `"}` + "\n")
	s.do("GET /codes/ref/" + code).wantBody(`{"code":"` + code + `","number":"` + greatest + `"}` + "\n")
	for _, number := range []string{"", "-1", "+1", "1/2", "9223372036854775808"} {
		s.do("GET /codes/ref/encode/"+number).wantError(400, errcode.BadRequest, greatest)
	}
}

func TestStoredCodes(t *testing.T) {
	store := stocked(t)
	s, peer := store.serve(t), store.serve(t)
	for _, value := range []string{"", "\"<券>\x00\n", strings.Repeat("v", shortcode.MaxValueBytes)} {
		target := "/codes/link/" + s.upload("POST /codes/link", value).line()
		if got := peer.do("GET " + target).wantOK(); got.field("value") != value || !strings.Contains(got.body, `"value"`) {
			t.Fatalf("got %.200s", got.body)
		}
		peer.do("DELETE " + target).wantStatus(204)
		peer.do("DELETE " + target).wantStatus(204)
		s.do("GET "+target).wantError(410, errcode.CodeRevoked, "revoked")
	}
	brief := s.upload("POST /codes/link?ttl=1ms", "https://example.com").line()
	storetest.Eventually(t, "the code expires", func() bool { return peer.do("GET /s/link/"+brief).status != 302 })
	peer.do("GET /s/link/"+brief).wantError(410, errcode.CodeExpired, "expired")

	s.do("DELETE /codes/link/aaaaaa").wantError(404, errcode.UnknownCode, "")
	s.upload("POST /codes/link", "\xff").wantError(400, errcode.BadRequest, "UTF-8")
	s.upload("POST /codes/link", strings.Repeat("v", shortcode.MaxValueBytes+1)).wantError(413, errcode.BodyTooLarge, "4096")
	s.do("POST /codes/link?count=1001").wantError(400, errcode.BadRequest, "1000")
	for _, ttl := range []string{"", "0", "60", "-1s", "1ns", "1000000h"} {
		s.do("POST /codes/link?ttl="+ttl).wantError(400, errcode.BadRequest, "ttl")
	}

	codec, err := shortcode.NewCodec(space("link", shortcode.KindStored, 6).Format)
	must(t, err)
	binary, err := codec.Encode(1 << 29)
	must(t, err)
	must(t, store.PutCodes(t.Context(), "link", []int64{1 << 29}, []byte{0xff}, 0))
	s.do("GET /codes/link/"+binary).wantError(422, errcode.NotText, "UTF-8")

	store.fail("CodeValue", errors.New("denied to admin@db7"))
	if body := s.do("GET /s/link/"+brief).wantError(503, "store_unavailable", "store failed").body; strings.Contains(body, "db7") {
		t.Fatalf("the store's text shows in %s", body)
	}
}

func TestRedirects(t *testing.T) {
	s := stocked(t).serve(t) // which allows more wrong guesses than there are below
	follow := func(value string) answer { return s.do("GET /s/link/" + s.upload("POST /codes/link", value).line()) }
	for value, location := range map[string]string{
		"https://example.com/a/../b%2F?q=1+2#top": "https://example.com/a/../b%2F?q=1+2#top",
		"HTTP://[::1]:80":                         "HTTP://[::1]:80",
		"https://example.com/é":                   "https://example.com/%C3%A9",
	} {
		follow(value).wantStatus(302).wantHeader("Location", location).wantHeader("Cache-Control", "no-store")
	}
	for _, value := range []string{
		"", "secret", "/secret", "//secret", "javascript:secret", "ftp://secret", "http:secret", "http:///secret", "http://:80/secret",
		"https://secret\n", "https://secret/\r\nSet-Cookie: a=b", "https://secret/#\x00", "https://secret/\u0085", " https://secret",
		"https://secret/a b", `https://secret/\a`, "https://bank@secret", "https://secret:port",
	} {
		if body := follow(value).wantError(404, errcode.UnknownCode, "no such code").wantHeader("Location", "").body; strings.Contains(body, "secret") {
			t.Errorf("the value shows in %s", body)
		}
	}
}

func TestCodesWithoutTheirStore(t *testing.T) {
	store := stocked(t)
	bare := bind(t).run(startNode(t))
	codes := shortcode.NewService(store, shortcode.Config{})
	t.Cleanup(codes.Close)
	noVault := bind(t).runOn(Backend{IDs: startNode(t), Codes: codes})
	for _, line := range []string{"POST /codes/link", "GET /codes/link/aaaaaa", "DELETE /codes/link/aaaaaa", "GET /s/link/aaaaaa"} {
		bare.do(line).wantError(501, errcode.NotSupported, "this node has no")
		noVault.do(line).wantError(501, errcode.NotSupported, "need a database")
	}
}

func TestSpacesTagsAreNoCounters(t *testing.T) {
	s := stocked(t).serve(t)
	const tag = shortcode.CounterPrefix + "invite"
	s.do("GET /seq/"+tag).wantError(404, errcode.UnknownTag, "code spaces")
	s.do("GET /range/%66"+tag[1:]).wantError(404, errcode.UnknownTag, "code spaces")
	s.do("GET "+leafSegmentPrefix+tag).wantError(500, errcode.UnknownTag, "code spaces")
	for _, path := range []string{tinyidIDsPath, tinyidIDsSimplePath, tinyidSegmentPath, tinyidSegmentSimplePath} {
		s.do("GET "+path+"?bizType="+tag).wantHeader("Firn-Error", errcode.UnknownTag)
	}
}

func TestCodeBatchesShareABudget(t *testing.T) {
	s := bind(t)
	s.limits.api.CodeBytes = reply.MaxCount * (8 + 8)
	s.runOn(stocked(t).backend(t))
	whole := fmt.Sprint("POST /codes/invite?count=", reply.MaxCount)
	s.do("POST /codes/tiny?count=40000").wantError(409, errcode.SpaceExhausted, "tiny")
	unread := s.send(request(whole))
	s.awaitMetric(fmt.Sprint("firn_codes_issued_total ", reply.MaxCount))
	s.do("POST /codes/invite?count=1001").wantError(503, "overloaded", "batches")
	s.do("POST /codes/invite?count=1000").wantOK()
	must(t, unread.Close())
	storetest.Eventually(t, "the budget is free", func() bool { return s.do(whole).status == 200 })
}

func BenchmarkCodeBatches(b *testing.B) {
	handle := handlingWith(b, Options{}, stocked(b).backend(b), request("POST /codes/invite?count=10000"))
	for b.Loop() {
		handle()
	}
	b.ReportMetric(float64(b.N)*10000/b.Elapsed().Seconds(), "codes/s")
}
