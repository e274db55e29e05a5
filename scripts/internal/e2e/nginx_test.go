//go:build unix

package e2e

import (
	"context"
	"fmt"
	"html"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// nginxConfig has the manual's settings at /firn/, and only the defaults at /bare/.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s;
		location /bare/ { proxy_pass http://%[2]s/; }
		location /firn/ {
			proxy_pass http://%[2]s/;
			proxy_http_version 1.1;
			proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
		}
	}
}`

// behindNginx starts a node with a space of links, and Debian's nginx before it. It returns nginx's URL.
func behindNginx(t *testing.T, flags ...string) string {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/nginx")
	if err != nil && os.Getenv("FIRN_TEST_REQUIRE_SERVERS") == "" {
		t.Skip("nginx is not installed")
	}
	must(t, err)
	dir := t.TempDir()
	store := []string{"--db", "sqlite://" + filepath.Join(dir, "firn.db")}
	createSpace(t, store, "links", "--kind", "stored")
	createSpace(t, store, "others", "--kind", "stored")
	n := newNode(t, "n", append(store, flags...)...).start()

	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	config := writeFile(t, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(nginxConfig, free.Addr(), n.Address()))
	nginx := harness.Binary(program).Command("-p", dir, "-e", "stderr", "-c", config)
	nginx.Stderr = t.Output()
	must(t, nginx.Start())
	t.Cleanup(func() { _, _ = nginx.Process.Kill(), nginx.Wait() })
	must(t, storetest.Until(bounded(t), func() error {
		socket, err := net.Dial("tcp", free.Addr().String())
		if err == nil {
			err = socket.Close()
		}
		return err
	}))
	return "http://" + free.Addr().String()
}

func openClient(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	c, err := client.New(config)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// visit follows no redirect. It connects from the given address of the loopback network.
func visit(t *testing.T, from, address string, header http.Header) (status int, location, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(bounded(t), http.MethodGet, address, nil)
	must(t, err)
	maps.Copy(request.Header, header)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, response.Header.Get("Location"), string(text)
}

func TestNginxChangesNoKeyOrCode(t *testing.T) {
	t.Parallel()
	c := openClient(t, client.Config{URLs: []string{behindNginx(t) + "/firn"}})
	keys := []string{"a/b", "a//b", "u1/../a/b", "a%2Fb", "../other/k", ".", "..", "a b", "a+b", "a;b", "a?b#c", `a\b`, "\x00", "订单", "me@example.com"}
	for range 2 {
		for _, key := range keys {
			result, err := c.Once("pay").Do(bounded(t), key, time.Minute, func(context.Context) (string, error) { return key, nil })
			if err != nil || result != key {
				t.Errorf("key %q: got the result %q, %v", key, result, err)
			}
		}
	}
	if claim, err := c.Once("other").Claim(bounded(t), "k", time.Minute); err != nil || claim.Done {
		t.Errorf("a key of another scope: %+v, %v", claim, err)
	}
	codes, err := c.Codes("others").IssueStored(bounded(t), 1, "private", 0)
	must(t, err)
	if code, err := c.Codes("links").Resolve(bounded(t), "../others/"+codes[0]); lacks(fmt.Sprint(err), errcode.BadRequest) != nil {
		t.Errorf("a typed code that leads to another space: %+v, %v", code, err)
	}
}

func TestOneVisitorsWrongCodesStopNoOtherBehindNginx(t *testing.T) {
	t.Parallel()
	base := behindNginx(t, "--trusted-proxies", "127.0.0.1", "--code-miss-limit", "2") + "/firn"
	codes, err := openClient(t, client.Config{URLs: []string{base}}).Codes("links").IssueStored(bounded(t), 1, "https://example.com/", 0)
	must(t, err)
	for i := range 3 {
		visit(t, "127.0.0.2", base+"/s/links/wrong", http.Header{"X-Forwarded-For": {fmt.Sprint("192.0.2.", i)}})
	}
	for from, want := range map[string]int{"127.0.0.2": http.StatusTooManyRequests, "127.0.0.3": http.StatusFound} {
		if got, _, body := visit(t, from, base+"/s/links/"+codes[0], nil); got != want {
			t.Errorf("from %s: got %d %s, want %d", from, got, body, want)
		}
	}
}

func TestLongLinksPassThroughNginx(t *testing.T) {
	t.Parallel()
	base := behindNginx(t)
	links := openClient(t, client.Config{URLs: []string{base + "/firn"}}).Codes("links")
	for _, characters := range []int{400, 1290, 1350} {
		link := `https://example.com/?a="<&b=` + strings.Repeat("链", characters)
		codes, err := links.IssueStored(bounded(t), 1, link, 0)
		must(t, err)
		for _, prefix := range []string{"/firn", "/bare"} {
			got, location, page := visit(t, "127.0.0.1", base+prefix+"/s/links/"+codes[0], nil)
			location, _ = url.PathUnescape(location)
			if got == http.StatusOK && len(link) > 3900 {
				must(t, lacks(page, `content="0;url=`+html.EscapeString(link)+`"`))
			} else if got != http.StatusFound || location != link {
				t.Errorf("%s, %d characters: got %d %.80s", prefix, characters, got, location)
			}
		}
	}
}
