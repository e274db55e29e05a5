package storetest

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"testing"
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
	client, serverPEM, err := issueCertificates(z.dir)
	if err != nil {
		return "", err
	}
	z.TLS = &ZooKeeperTLS{Addr: loopback(port), CAFile: client.CAFile, CertFile: client.CertFile, KeyFile: client.KeyFile, Config: client.Config}
	keyStore := filepath.Join(z.dir, "server.pem")
	lines := fmt.Sprintf("secureClientPort=%d\nsecureClientPortAddress=127.0.0.1\n"+
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n"+
		"ssl.keyStore.location=%s\nssl.trustStore.location=%s\n", port, keyStore, z.TLS.CAFile)
	return lines, os.WriteFile(keyStore, serverPEM, 0o600)
}
