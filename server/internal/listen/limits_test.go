package listen

import (
	"bufio"
	"slices"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestConnectionLimitLeavesDescriptors(t *testing.T) {
	for descriptors, want := range map[uint64]int{64: 32, 1024: 896, 1 << 20: maxConnections, 1<<64 - 1: maxConnections} {
		if got := connectionLimit(descriptors); got != want {
			t.Errorf("%d descriptors: got %d connections, want %d", descriptors, got, want)
		}
	}
}

func TestOnlyDifferingRequestsLoseTheirBuffers(t *testing.T) {
	var buffers parsedBuffers
	dropped := func(headers ...string) bool {
		var parsed fasthttp.Request
		text := "GET /id HTTP/1.1\r\nHost: firn\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n"
		must(t, parsed.Read(bufio.NewReader(strings.NewReader(text))))
		return buffers.tooLargeToKeep(&parsed, RequestBytes(&parsed))
	}
	long := "Cookie: " + strings.Repeat("x", largeBytes/5)
	for range 10 {
		if dropped(long, "a:b") {
			t.Fatal("a repeated request lost its buffers")
		}
	}
	if !dropped("a:b", long) || !dropped(slices.Repeat([]string{"a:b"}, 100)...) {
		t.Error("grown buffers were kept")
	}
}
