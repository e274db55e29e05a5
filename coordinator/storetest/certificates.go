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
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// ClientTLS is what a client needs for a server that demands a certificate. The server's own
// certificate names 127.0.0.1 only.
type ClientTLS struct {
	// These are PEM files: the authority that signed both sides, and a client's certificate and key.
	CAFile, CertFile, KeyFile string
	// Config holds what the three files do.
	Config *tls.Config
}

// issueCertificates writes a client's files to a folder, and returns a server's key and certificate in PEM.
func issueCertificates(dir string) (_ *ClientTLS, serverPEM []byte, _ error) {
	authority, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, nil, err
	}
	server, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}, authority)
	if err != nil {
		return nil, nil, err
	}
	client, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}}, authority)
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(client.certPEM, client.keyPEM)
	if err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.certPEM)
	files := &ClientTLS{
		CAFile: filepath.Join(dir, "ca.pem"), CertFile: filepath.Join(dir, "client.pem"), KeyFile: filepath.Join(dir, "client.key"),
		Config: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12},
	}
	return files, slices.Concat(server.keyPEM, server.certPEM), errors.Join(
		os.WriteFile(files.CAFile, authority.certPEM, 0o644),
		os.WriteFile(files.CertFile, client.certPEM, 0o600),
		os.WriteFile(files.KeyFile, client.keyPEM, 0o600),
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
