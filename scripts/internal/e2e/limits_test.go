//go:build linux

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func memoryCap(overTLS bool) (bytes int) {
	if overTLS {
		return 448_000_000
	}
	return 256_000_000
}

var inContainer = flag.Bool("memory-cap", false, "run the nodes of the limits tests in Docker containers with limited memory")

// crowd is many clients that each connect, send the same text and stay.
type crowd struct {
	name    string
	clients int
	text    string
	answers []string // the statuses that a client may get; none if it is to get nothing
	files   int      // the node's ulimit -n, if lowered
	logs    string
	overTLS bool
}

func crowds(clients int) []crowd {
	const get, post = "GET /id HTTP/1.1\r\nHost: firn\r\n", "POST /id HTTP/1.1\r\nHost: firn\r\n"
	tiny, filler := strings.Repeat("a:b\r\n", 3200), strings.Repeat("x", 16_000)
	served, late, either := []string{"200", "503"}, []string{"408", "503"}, []string{"200", "408", "503"}
	all := []crowd{
		{name: "idle", clients: clients},
		{name: "idle-after-request", clients: clients, text: get + "\r\n", answers: []string{"200"}},
		{name: "large-cookie", clients: clients, text: get + "Cookie: " + filler + "\r\n\r\n", answers: either},
		{name: "half-header", clients: clients, text: get + "Cookie: " + filler, answers: late},
		{name: "half-body", clients: clients, text: post + "Transfer-Encoding: chunked\r\n\r\n1000\r\nhalf", answers: late},
		{name: "tiny-headers", clients: clients, text: get + tiny + "\r\n", answers: either},
		{name: "tiny-headers-half-body", clients: clients, text: post + tiny + "Content-Length: 4096\r\n\r\n" + filler[:4000], answers: late},
		{name: "long-query", clients: clients, text: "GET /id?" + filler + " HTTP/1.1\r\nHost: firn\r\n\r\n", answers: either},
		{name: "oversized-header", clients: clients, text: get + "Cookie: " + filler + filler + "\r\n\r\n", answers: []string{"431", "408", "503"}},
		{name: "oversized-body", clients: clients, text: post + "Content-Length: 16000\r\n\r\n" + filler, answers: []string{"413", "408", "503"}},
		{name: "unread-batches", clients: 1000, text: "GET /ids?count=100000 HTTP/1.1\r\nHost: firn\r\n\r\n", answers: served},
		{name: "few-files", clients: clients, files: 256, logs: "at the connection limit"},
		{name: "no-files-left", clients: clients, files: 20, logs: "too many open files"},
	}
	for _, c := range all {
		if c.files == 0 {
			c.name, c.overTLS = "tls-"+c.name, true
			all = append(all, c)
		}
	}
	return all
}

func TestLimits(t *testing.T) {
	for _, c := range crowds(600) {
		if c.overTLS {
			c.clients = 60 // handshakes are slow
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.visit(t)
		})
	}
}

func BenchmarkLimits(b *testing.B) {
	for _, c := range crowds(10_000) {
		b.Run(c.name, func(b *testing.B) {
			peakBytes := 0
			for b.Loop() {
				peakBytes = max(peakBytes, c.visit(b))
			}
			b.ReportMetric(float64(peakBytes)/1e6, "peak-RSS-MB")
			if peakBytes > memoryCap(c.overTLS) {
				b.Errorf("the node peaked at %d bytes, over %d", peakBytes, memoryCap(c.overTLS))
			}
		})
	}
}

// visit sends the crowd to a new node, which must answer it, serve another client meanwhile and
// afterwards, and be left with no more goroutines than before. It returns the node's peak RSS.
func (c crowd) visit(tb testing.TB) (peakBytes int) {
	_, _ = build() // before the clock starts; startLimited reports its error
	ctx, cancel := context.WithTimeout(tb.Context(), 2*patience)
	defer cancel()
	n := startLimited(ctx, tb, c.files, c.overTLS)
	serves := func() error {
		_, err := n.IDs(ctx, 1)
		return err
	}
	goroutines, err := n.Metric(ctx, "firn_goroutines")
	n.check(err)

	sockets := make([]net.Conn, 0, c.clients)
	leave := func() {
		for _, socket := range sockets {
			_ = socket.Close()
		}
	}
	defer leave()
	deadline, _ := ctx.Deadline()
	for range c.clients {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", n.Address())
		n.check(err)
		n.check(socket.SetDeadline(deadline))
		if c.overTLS {
			secured := tls.Client(socket, n.trust)
			n.check(secured.HandshakeContext(ctx))
			socket = secured
		}
		sockets = append(sockets, socket)
	}
	if c.files == 0 {
		n.check(storetest.Until(ctx, func() error { return n.metricWithin(ctx, "firn_connections", c.clients, 2*c.clients) }))
	}
	for _, socket := range sockets {
		if c.text != "" {
			_, err := io.WriteString(socket, c.text)
			n.check(err)
		}
	}
	n.check(storetest.Until(ctx, serves))
	if c.answers != nil {
		for _, socket := range sockets {
			var line [len("HTTP/1.1 200")]byte
			_, err := io.ReadFull(socket, line[:])
			n.check(err)
			if !slices.Contains(c.answers, strings.TrimPrefix(string(line[:]), "HTTP/1.1 ")) {
				tb.Fatalf("a client got %q, want one of %v", line, c.answers)
			}
		}
	}
	n.check(storetest.Until(ctx, func() error { return lacks(fmt.Sprint(n.Log()), c.logs) }))

	leave()
	// The slack is for the store's goroutines, which come and go.
	n.check(storetest.Until(ctx, func() error { return n.metricWithin(ctx, "firn_goroutines", 1, int(goroutines)+3) }))
	_, err = n.IDs(ctx, 100_000)
	n.check(err)
	peakBytes, err = peakResident(n.pid)
	n.check(err)
	n.check(n.Stop(ctx))
	return peakBytes
}

type limitedNode struct {
	*harness.Node
	tb    testing.TB
	pid   string
	trust *tls.Config // nil without TLS
}

// startLimited starts a node through a script that sets its limits.
func startLimited(ctx context.Context, tb testing.TB, files int, overTLS bool) *limitedNode {
	n, dir := &limitedNode{tb: tb}, tb.TempDir()
	firn, err := build()
	n.check(err)
	pidFile, container := filepath.Join(dir, "pid"), "firn-limits-"+strings.ToLower(rand.Text())
	script, ulimit := fmt.Sprintf(`echo $$ >'%s'; exec '%s' "$@"`, pidFile, firn), ""
	if files > 0 {
		script, ulimit = fmt.Sprintf("ulimit -n %d; %s", files, script), fmt.Sprint("--ulimit nofile=", files)
	}
	if *inContainer {
		n.docker("import", "-", container)
		tb.Cleanup(func() {
			n.docker("rm", "--force", container)
			n.docker("rmi", container)
		})
		script = fmt.Sprintf(`exec docker run --name %[1]s --memory %[2]d --memory-swap %[2]d %[3]s --network host `+
			`--volume '%[4]s:/firn:ro' --volume '%[5]s:%[5]s' %[1]s /firn "$@"`, container, memoryCap(overTLS), ulimit, firn, dir)
	}
	// Another process writes the executable, or a parallel fork could hold it open and make it busy.
	n.check(os.WriteFile(filepath.Join(dir, "start"), []byte("#!/bin/sh\n"+script+"\n"), 0o600))
	n.check(exec.CommandContext(ctx, "install", filepath.Join(dir, "start"), filepath.Join(dir, "firn")).Run())
	n.Node, err = harness.NewNode(harness.Binary(filepath.Join(dir, "firn")), dir, "crowded")
	n.check(err)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log("the node's log:", n.Log())
		}
		n.check(n.Close())
	})
	n.Env = []string{"GOMEMLIMIT="}
	var flags []string
	if overTLS {
		cert, key := selfSigned(tb)
		flags = []string{"--tls-cert", writeFile(tb, filepath.Join(dir, "cert"), cert), "--tls-key", writeFile(tb, filepath.Join(dir, "key"), key)}
		n.trust = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
		n.trust.RootCAs.AppendCertsFromPEM([]byte(cert))
		n.HTTPS = &http.Client{Transport: &http.Transport{TLSClientConfig: n.trust.Clone()}}
	}
	n.check(n.Start(ctx, flags...))
	n.check(n.WaitReady(ctx))
	if *inContainer {
		n.pid = n.docker("inspect", "--type", "container", "--format", "{{.State.Pid}}", container)
	} else {
		pid, err := os.ReadFile(pidFile)
		n.check(err)
		n.pid = string(pid)
	}
	return n
}

func (n *limitedNode) check(err error) {
	n.tb.Helper()
	if err != nil {
		n.tb.Fatal(err)
	}
}

// docker runs a command with an empty tar archive as its input, from which `import` makes an image.
func (n *limitedNode) docker(args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "docker", args...)
	command.Stdin = bytes.NewReader(make([]byte, 1024))
	output, err := command.CombinedOutput()
	if err != nil {
		n.tb.Fatalf("docker %s: %v: %s", args[0], err, output)
	}
	return string(output)
}

func (n *limitedNode) metricWithin(ctx context.Context, name string, least, most int) error {
	value, err := n.Metric(ctx, name)
	if err == nil && (int(value) < least || int(value) > most) {
		err = fmt.Errorf("%s is %v, want %d to %d", name, value, least, most)
	}
	return err
}

func peakResident(pid string) (bytes int, err error) {
	status, err := os.ReadFile(filepath.Join("/proc", strings.TrimSpace(pid), "status"))
	if err == nil {
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(peak, &bytes)
	}
	return bytes << 10, err
}
