package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

func loadAuthorities(path string) (*x509.CertPool, error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, errors.New("the file holds no certificate: want PEM, which starts with -----BEGIN CERTIFICATE-----")
	}
	return pool, nil
}

// keyPair is a certificate and its key, as last read from the files that two flags name.
type keyPair struct {
	certFlag, certPath string
	keyFlag, keyPath   string
	current            atomic.Pointer[tls.Certificate]
}

// keyPair returns the pair of --PREFIX-cert and --PREFIX-key, or nil if it is not given or is wrong.
func (r *flagReader) keyPair(prefix string) *keyPair {
	cert, key := prefix+"-cert", prefix+"-key"
	if !r.IsSet(cert) && !r.IsSet(key) {
		return nil
	}
	if !r.IsSet(cert) || !r.IsSet(key) {
		r.refuse(fmt.Errorf("--%s and --%s go together: give both", cert, key))
		return nil
	}
	pair := &keyPair{certFlag: r.source(cert), certPath: r.String(cert), keyFlag: r.source(key), keyPath: r.String(key)}
	if err := pair.load(); err != nil {
		r.refuse(err)
		return nil
	}
	return pair
}

// load keeps the old pair if it fails, as when only one of the files has been replaced yet.
func (p *keyPair) load() error {
	cert, err := readSettingsFile(p.certPath)
	if err != nil {
		return fmt.Errorf("%s: %w", p.certFlag, err)
	}
	key, err := readSettingsFile(p.keyPath)
	if err != nil {
		return fmt.Errorf("%s: %w", p.keyFlag, err)
	}
	loaded, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return fmt.Errorf("%s and %s: %w; want a certificate and its own unencrypted key, in PEM", p.certFlag, p.keyFlag, err)
	}
	p.current.Store(&loaded)
	return nil
}

func (p *keyPair) expiry() time.Time { return p.current.Load().Leaf.NotAfter }

func (p *keyPair) serverConfig() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.current.Load(), nil },
	}
}

// clientTLS trusts the authorities in the flag's file, or else the system's.
func (r *flagReader) clientTLS(caFlag string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: read(r, caFlag, nil, loadAuthorities)}
}
