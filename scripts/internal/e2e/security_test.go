//go:build unix

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
)

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// selfSigned returns a new certificate for loopback and its key, in PEM.
func selfSigned(t testing.TB) (cert, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func (n *node) hangUp(awaited ...string) {
	n.t.Helper()
	must(n.t, n.Signal(syscall.SIGHUP))
	for _, words := range awaited {
		n.awaitLog(words)
	}
}

func (n *node) wantUnlogged(secrets ...string) {
	n.t.Helper()
	for _, secret := range secrets {
		if lines := n.logged(secret); len(lines) > 0 {
			n.t.Errorf("a secret is in the log: %s", lines)
		}
	}
}

func TestTokensAndCertificateAreRotatedWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tokens, certFile, keyFile := filepath.Join(dir, "tokens"), filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	rotate := func(name string) (secret, ca, keyLine string) {
		token := succeed(t, "token", "new", name)
		cert, key := selfSigned(t)
		writeFile(t, tokens, token.stdout)
		writeFile(t, certFile, cert)
		writeFile(t, keyFile, key)
		return strings.TrimSpace(token.stderr), writeFile(t, filepath.Join(dir, name), cert), strings.Split(key, "\n")[1]
	}
	oldSecret, oldCA, oldKey := rotate("old")
	n := newNode(t, "n", "--tokens-file", tokens, "--tls-cert", certFile, "--tls-key", keyFile,
		"--access-log", "--log-level", "debug", "--drain", "1m")
	must(t, n.Start(bounded(t)))
	call := func(command, secret, ca string) result {
		return firn(t, []string{"FIRN_TOKEN=" + secret}, command, "--url", "https://"+n.Address(), "--ca-file", ca)
	}
	must(t, storetest.Until(bounded(t), func() error { return lacks(call("status", "", oldCA).stdout, "true") }))
	must(t, lacks(call("status", oldSecret, oldCA).stdout, "leaseSeconds"))
	wantOneComplaint(t, call("next", "", oldCA), 1, "FIRN_TOKEN")
	wantOneComplaint(t, firn(t, nil, "status", "--url", n.Address()), 1, "https://")

	// Files that are half written change nothing.
	writeFile(t, tokens, oldSecret+"\n")
	_, strayKey := selfSigned(t)
	writeFile(t, keyFile, strayKey)
	n.hangUp("cannot reload the tokens", "cannot reload the certificate")
	if got := call("next", oldSecret, oldCA); got.code != 0 {
		t.Fatalf("after a failed reload: %+v", got)
	}

	newSecret, newCA, newKey := rotate("new")
	n.hangUp("reloaded the tokens", "reloaded the certificate")
	if got := call("next", newSecret, newCA); got.code != 0 {
		t.Fatalf("after the rotation: %+v", got)
	}
	wantOneComplaint(t, call("next", oldSecret, newCA), 1, "FIRN_TOKEN")
	wantOneComplaint(t, call("status", newSecret, oldCA), 1, "--ca-file")

	// With no token, the health check still tells a node that is not ready.
	must(t, n.Signal(syscall.SIGTERM))
	must(t, storetest.Until(bounded(t), func() error { return lacks(call("status", "", newCA).stderr, "stopping") }))
	if got := call("status", "", newCA); got.code != 1 {
		t.Errorf("while draining: %+v", got)
	}
	n.wantUnlogged(oldSecret, newSecret, oldKey, newKey)
}

func TestAnOpenNodeOutlivesSIGHUPAndLimitsRates(t *testing.T) {
	t.Parallel()
	n := newNode(t, "n", "--rate-limit", "1").start()
	n.hangUp("nothing to reload")
	ask(t, n, get("/workers"), http.StatusOK, `"holder":"n"`)
	keepAskingFor(t, n, get("/id"), http.StatusTooManyRequests)
	succeed(t, "status", "--url", n.Address())
	n.stop()
}

func TestZooKeeperOverTLSWithAPassword(t *testing.T) {
	t.Parallel()
	zk, dir := storetest.NewTLSZooKeeper(t).TLS, t.TempDir()
	store := []string{"--zk", zk.Addr, "--zk-tls-ca", zk.CAFile, "--zk-tls-cert", zk.CertFile, "--zk-tls-key", zk.KeyFile}
	right := slices.Concat(store, []string{"--zk-auth-file", writeFile(t, filepath.Join(dir, "right"), "\ufefffirn:hunter2\r\n")})
	wrong := slices.Concat(store, []string{"--zk-auth-file", writeFile(t, filepath.Join(dir, "wrong"), "firn:hunter3\n")})
	n := newNode(t, "n", append(right, "--log-level", "debug")...).start()
	n.fetch(1)
	tag(t, slices.Concat(store, []string{"--zk-auth-file", writeFile(t, filepath.Join(dir, "plain"), "firn:hunter2")}), "create", "orders")
	wantValues(t, n, "orders", 1)

	for _, command := range [][]string{{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}, {"tag", "create", "users"}, {"workers"}} {
		got := firn(t, nil, slices.Concat(command, wrong)...)
		wantOneComplaint(t, got, 1, "password")
		if strings.Contains(got.stderr, "hunter") {
			t.Errorf("the password is in: %s", got.stderr)
		}
	}
	n.wantUnlogged("hunter2")
}
