package storetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// ZooKeeperTLS leads to a server's TLS port, which demands a client certificate. The server's own
// certificate names 127.0.0.1 only.
type ZooKeeperTLS struct {
	Addr string
	// These are PEM files: the authority that signed both sides, and a client's certificate and key.
	CAFile, CertFile, KeyFile string
	// Config holds what the three files do.
	Config *tls.Config
}

// NewTLSZooKeeper is [NewZooKeeper] for a standalone server that also has a TLS port, which
// [ZooKeeper.TLS] describes. Addr and CLI still use its plain port.
func NewTLSZooKeeper(tb testing.TB) *ZooKeeper {
	tb.Helper()
	z, err := startZooKeeper(1, true)
	return closedWithTest(tb, z, err)
}

// configureTLS makes the certificates, and returns the lines of zoo.cfg that use them.
func (z *ZooKeeper) configureTLS(port int) (string, error) {
	authority, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return "", err
	}
	server, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}, authority)
	if err != nil {
		return "", err
	}
	client, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}}, authority)
	if err != nil {
		return "", err
	}
	pair, err := tls.X509KeyPair(client.certPEM, client.keyPEM)
	if err != nil {
		return "", err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.certPEM)
	z.TLS = &ZooKeeperTLS{
		Addr:   loopback(port),
		CAFile: filepath.Join(z.dir, "ca.pem"), CertFile: filepath.Join(z.dir, "client.pem"), KeyFile: filepath.Join(z.dir, "client.key"),
		Config: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12},
	}
	keyStore := filepath.Join(z.dir, "server.pem")
	lines := fmt.Sprintf("secureClientPort=%d\nsecureClientPortAddress=127.0.0.1\n"+
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n"+
		"ssl.keyStore.location=%s\nssl.trustStore.location=%s\n", port, keyStore, z.TLS.CAFile)
	return lines, errors.Join(
		os.WriteFile(keyStore, slices.Concat(server.keyPEM, server.certPEM), 0o600),
		os.WriteFile(z.TLS.CAFile, authority.certPEM, 0o600),
		os.WriteFile(z.TLS.CertFile, client.certPEM, 0o600),
		os.WriteFile(z.TLS.KeyFile, client.keyPEM, 0o600),
	)
}

type certificate struct {
	template        *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue makes a key and its certificate, which is self-signed if signer is nil.
func issue(template *x509.Certificate, signer *certificate) (*certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	issued := &certificate{template: template, key: key}
	if signer == nil {
		signer = issued
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.template, key.Public(), signer.key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	issued.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	issued.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return issued, err
}
