package zkstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
)

func testTLS(t *testing.T, z *storetest.ZooKeeper) {
	s := openWith(t, Config{Servers: z.TLS.Addr, Root: "/tls", Auth: rightAuth, TLS: z.TLS.Config})
	// A cold JVM on a busy machine can outlast the first handshake.
	list(t, s)
	populate(t, s)
	_, err := openWith(t, Config{Servers: z.TLS.Addr, Root: s.root, TLS: z.TLS.Config}).Now(t.Context())
	wantRefusal(t, "the same certificate alone", err, refusals[""])

	with := func(change func(*tls.Config)) *tls.Config {
		config := z.TLS.Config.Clone()
		change(config)
		return config
	}
	byName := strings.Replace(z.TLS.Addr, "127.0.0.1", "localhost", 1)
	for name, test := range map[string]struct {
		server string
		tls    *tls.Config
		want   string
	}{
		"another name":      {byName, z.TLS.Config, "match localhost"},
		"another authority": {z.TLS.Addr, with(func(c *tls.Config) { c.RootCAs = x509.NewCertPool() }), "unknown authority"},
		"no certificate":    {z.TLS.Addr, with(func(c *tls.Config) { c.Certificates = nil }), "TLS handshake: "},
		"a plain port":      {z.Addr(), z.TLS.Config, "secureClientPort"},
		"a plain client":    {z.TLS.Addr, nil, "TLS"},
	} {
		_, err := openWith(t, Config{Servers: test.server, TLS: test.tls}).Now(t.Context())
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, coordinator.ErrIncompatible) {
			t.Errorf("%s: got %v, want an outage that says %q", name, err, test.want)
		}
	}
}

// testAddressesOfAName gives one name to the server, to two that are frozen and to one that is down.
func testAddressesOfAName(t *testing.T, z *storetest.ZooKeeper) {
	_, port, _ := net.SplitHostPort(z.Addr())
	for _, ip := range []string{"127.0.0.2", "127.0.0.3"} {
		frozen, err := net.Listen("tcp", net.JoinHostPort(ip, port))
		check(t, err)
		defer frozen.Close()
	}
	for range 3 { // the order is random
		s := openWith(t, Config{Servers: "localhost:" + port})
		s.connector.lookUp = func(context.Context, string) ([]string, error) {
			return []string{"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.1"}, nil
		}
		_, err := s.connector.session(t.Context())
		check(t, err)
	}
}

// In TLS 1.2 a refusal is part of the handshake. In 1.3 it comes after.
func TestLateRefusalOfCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.TLS = &tls.Config{MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	s := openWith(t, Config{Servers: server.Listener.Addr().String(), TLS: &tls.Config{RootCAs: roots}})
	// If the server's reset beats the client's first write, the alert is never read.
	storetest.Eventually(t, "the alert is reported", func() bool {
		_, err := s.Now(t.Context())
		return err != nil && strings.Contains(err.Error(), "certificate required")
	})
}

// testStalledOpening calls without deadlines: each failure has to come by itself.
func testStalledOpening(t *testing.T, z *storetest.ZooKeeper) {
	silent := storetest.NewProxy(t, z.TLS.Addr)
	silent.Blackhole()
	var calls sync.WaitGroup
	for step, config := range map[string]Config{
		"the TLS handshake": {Servers: silent.Addr(), TLS: z.TLS.Config},
		"authentication":    {Servers: silentAfterGreeting(t), Auth: rightAuth},
	} {
		s := openWith(t, config)
		calls.Go(func() {
			if _, err := s.connector.session(t.Context()); !errors.Is(err, errSilent) {
				t.Errorf("with no answer to %s: got %v", step, err)
			}
		})
	}
	calls.Wait()
}

// silentAfterGreeting returns the address of a server that grants one session and says no more.
func silentAfterGreeting(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { check(t, listener.Close()) })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		greeting := struct {
			Length, Protocol, TimeoutMs int32
			Session                     int64
			PasswordLength              int32
		}{Length: 20, TimeoutMs: 30000, Session: 1}
		if binary.Write(conn, binary.BigEndian, greeting) == nil {
			_, _ = io.Copy(io.Discard, conn) // until the client hangs up
		}
	}()
	return listener.Addr().String()
}
