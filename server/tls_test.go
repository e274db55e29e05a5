package server

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/listen"
)

// bindTLS returns a server with a certificate of its own, and a function that connects to it.
func bindTLS(t *testing.T) (s *testServer, connect func() *client) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"firn"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	s = bind(t)
	s.options.TLS, err = listen.ServerTLS(&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, NextProtos: []string{"h2"}})
	must(t, err)
	return s, func() *client {
		secured := tls.Client(s.send("").Conn, &tls.Config{ServerName: "firn", RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}})
		must(t, secured.HandshakeContext(t.Context()))
		return &client{Conn: secured, t: t, reader: bufio.NewReader(secured)}
	}
}

const halfRecord = "\x16\x03\x03\x02\x00\x01"

func TestTLS(t *testing.T) {
	s, connect := bindTLS(t)
	s.run(startNode(t))
	c := connect()
	c.next(request("GET /id")).wantOK()
	if lines := strings.Count(c.next(request("GET /ids?count=5000")).wantOK().body, "\n"); lines != 5000 {
		t.Errorf("got %d IDs", lines)
	}
	c.next(request("GET /id", "Cookie: "+strings.Repeat("x", 3000))).wantOK()
	c.next(request("GET /id", "Cookie: "+strings.Repeat("x", 17_000))).wantError(431, errcode.HeaderTooLarge, "")
	s.do("GET /id").wantError(400, errcode.BadRequest, "https://")

	stalled, idle := s.send(halfRecord), connect()
	s.cancel()
	s.awaitStop()
	stalled.wantClosed()
	idle.wantClosed()
	if _, err := New(Options{Listen: "127.0.0.1:0", TLS: new(tls.Config)}); err == nil {
		t.Error("TLS without a certificate was accepted")
	}
}

func TestHandshakesTimeOutAsRequestsDo(t *testing.T) {
	s, _ := bindTLS(t)
	s.limits.listen.Sweep = 10 * time.Millisecond
	s.neverTimeOut()
	s.limits.listen.ReadTimeout = 100 * time.Millisecond
	s.run(startNode(t)).send(halfRecord).wantClosed()
}

func TestLongHandshakeIsCutOff(t *testing.T) {
	s, _ := bindTLS(t)
	s.neverTimeOut()
	const recordHead, helloOf60KiB = "\x16\x03\x03\x40\x00", "\x01\x00\xf0\x00"
	text := recordHead + helloOf60KiB
	s.run(startNode(t)).send(text + strings.Repeat("x", listen.MaxHandshakeBytes+1-len(text))).wantClosed()
}

func TestStalledHandshakesMakeWay(t *testing.T) {
	s, connect := bindTLS(t)
	s.limits.listen.Connections = 2
	s.neverTimeOut()
	s.run(startNode(t))
	for range 10 {
		s.send("")
		s.send(halfRecord)
	}
	if body := connect().next(request("GET /metrics")).wantOK().body; !strings.Contains(body, "\nfirn_connections 2\n") {
		t.Errorf("want 2 connections, got %s", body)
	}
}
