package server

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/segment"
)

// fuzzed returns a function that gives the status and body of a GET. It fails the test on an answer
// that is neither a success nor the client's error, and on JSON that is not valid.
func fuzzed(f *testing.F) func(t *testing.T, target, accept string) (int, []byte) {
	router := routerOf(f, Options{CodeMissLimit: -1}, plentiful(f))
	return func(t *testing.T, target, accept string) (int, []byte) {
		var ctx fasthttp.RequestCtx
		ctx.Request.Header.SetHost("firn")
		ctx.Request.SetRequestURI(target)
		ctx.Request.Header.Set(fasthttp.HeaderAccept, accept)
		router.Serve(&ctx)
		var body bytes.Buffer
		must(t, ctx.Response.BodyWriteTo(&body))
		status, isJSON := ctx.Response.StatusCode(), string(ctx.Response.Header.ContentType()) == contentTypeJSON
		if status == 500 && strings.Contains(target, leafSegmentPrefix) && !bytes.Contains(body.Bytes(), []byte(`"code":"internal"`)) {
			status = 400 // Leaf's status for every failure
		}
		if !slices.Contains([]int{200, 400, 404}, status) || status != 200 && !isJSON || isJSON && !json.Valid(body.Bytes()) {
			t.Fatalf("got %d %.200q", status, &body)
		}
		return status, body.Bytes()
	}
}

func FuzzQueryValues(f *testing.F) {
	for _, count := range []string{"1", "017", "1001", "0", "100001", "+1", "1e3", "", "4294967297", "1&count=2"} {
		f.Add(count, "text", "7")
	}
	f.Add("2", "json", "4")
	f.Add("2", "<b>\"\xff", "5\r\n")
	get, validCount := fuzzed(f), regexp.MustCompile(`^0*([1-9]\d{0,4}|100000)$`)
	f.Fuzz(func(t *testing.T, count, format, version string) {
		query := url.Values{"count": {count}, "format": {format}, "version": {version}}.Encode()
		valid := validCount.MatchString(count) && (format == "text" || format == "json")
		for path, want := range map[string]bool{"/ids?": valid, "/seq/order?": valid, "/uuid?": valid && (version == "4" || version == "7")} {
			status, body := get(t, path+query, "")
			if (status == 200) != want {
				t.Fatalf("%s%s: got %d %.200s", path, query, status, body)
			}
			got := bytes.Count(body, []byte(",")) + bytes.Count(body, []byte("\n"))
			if want && strconv.Itoa(got) != strings.TrimLeft(count, "0") {
				t.Fatalf("%s%s: got %d values", path, query, got)
			}
		}
	})
}

func FuzzTarget(f *testing.F) {
	for _, target := range []string{
		"/id", "/ids?count=2&count=3", "/uuid?%zz=%", "/status", "/decode/924365445136396295", "/decode/", "/decode/-1",
		"/decode/%00\"<", "/decode/../id", "//id", "*", "", "http://firn/id?format=json",
		"/seq/", "/seq/order?count=17", "/range/order", "/range/%", "/api/segment/get/%ff", "/api/snowflake/get/k",
		"/decodeSnowflakeId?snowflakeId=%22", "/tinyid/id/nextId?bizType=order&batchSize=-1", "/tinyid/id/nextId?bizType=%22%ff",
		"/tinyid/id/nextIdSimple?bizType=order&batchSize=20", "/tinyid/id/nextSegmentId?bizType=order", "/tinyid/id/nextSegmentIdSimple",
	} {
		f.Add(target)
	}
	get := fuzzed(f)
	f.Fuzz(func(t *testing.T, target string) {
		// However much the client sends, an error quotes only a little of it.
		if status, body := get(t, target, ""); status != 200 && len(body) > 1024 {
			t.Fatalf("got an error of %d bytes", len(body))
		}
	})
}

// reaches reports whether a name in a target stands for one of the tags.
func reaches(target, name string) bool {
	switch {
	case strings.HasPrefix(target, "/tinyid/") && !strings.ContainsFunc(name, func(r rune) bool { return r > '~' }):
		name = strings.ToLower(name)
	case strings.HasPrefix(target, leafSegmentPrefix) && (strings.HasPrefix(target, leafSegmentPrefix+"/") || strings.HasSuffix(target, "/")):
		if !strings.HasSuffix(target, "/") {
			return reaches(leafSegmentPrefix, strings.TrimLeft(name, "/"))
		}
		name = strings.Trim(name, "/")
	case strings.HasPrefix(target, leafSegmentPrefix) && segment.CheckName(name) == nil:
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return name == "order" || name == longTag
}

// FuzzTag holds that only a tag's own name reaches it, or the spellings that Leaf or Tinyid allow.
func FuzzTag(f *testing.F) {
	for _, name := range []string{"order", "Order", "order/", "order.json", "order.a.b", "/order", "x/../order", "./order", "../id", "%6frder", "order\x00", "order ", "订单", `"`, ""} {
		f.Add(name)
	}
	get, issued := fuzzed(f), regexp.MustCompile(`^(\d|\{"first":|\{"data":[\[{])`)
	f.Fuzz(func(t *testing.T, name string) {
		escaped := url.PathEscape(name)
		var targets []string
		for _, prefix := range []string{"/seq/", "/range/", leafSegmentPrefix} {
			targets = append(targets, prefix+escaped, prefix+strings.ReplaceAll(escaped, "%2F", "/"))
		}
		for _, path := range []string{tinyidIDsPath, tinyidIDsSimplePath, tinyidSegmentPath, tinyidSegmentSimplePath} {
			targets = append(targets, path+"?bizType="+url.QueryEscape(name))
		}
		for _, target := range targets {
			if _, body := get(t, target, ""); issued.Match(body) != reaches(target, name) {
				t.Fatalf("%s: got %.200q", target, body)
			}
		}
	})
}

// FuzzAccept holds the choice of JSON against the standard library's reading of the header.
func FuzzAccept(f *testing.F) {
	for _, parameters := range []string{"", ";q=0", "; Q=0.000", ";q=0.001", ";seq=0", ";q=0;level=1", ";q", ",,;"} {
		f.Add("Application/JSON" + parameters)
	}
	f.Add("application/json-seq")
	get := fuzzed(f)
	plain, validWeight := regexp.MustCompile(`^[\w/;=. -]*$`), regexp.MustCompile(`^[01](\.\d{0,3})?$`)
	f.Fuzz(func(t *testing.T, accept string) {
		_, body := get(t, "/id", "text/html, "+accept)
		mediaType, parameters, err := mime.ParseMediaType(accept)
		weight, weighted := parameters["q"]
		if !weighted {
			weight = "1"
		}
		// HTTP allows no space around "=", as MIME does.
		if err != nil || !plain.MatchString(accept) || !validWeight.MatchString(weight) ||
			strings.Contains(accept, " =") || strings.Contains(accept, "= ") {
			return
		}
		value, err := strconv.ParseFloat(weight, 64)
		must(t, err)
		if want := mediaType == contentTypeJSON && value > 0; (body[0] == '{') != want {
			t.Fatalf("got %q", body)
		}
	})
}
