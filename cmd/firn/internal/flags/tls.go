package flags

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/textfile"
)

// ReadCertificate loads the files of --PREFIX-cert and --PREFIX-key, and returns a function that
// loads them again. The certificate is nil if the flags are not given or are wrong.
func ReadCertificate(c *cli.Context, prefix string) (certificate *tls.Certificate, reload func() (*tls.Certificate, error)) {
	certFlag, keyFlag := prefix+"-cert", prefix+"-key"
	if hasCert, hasKey := cli.Read(c, certFlag, "", cli.ParseText) != "", cli.Read(c, keyFlag, "", cli.ParseText) != ""; !hasCert || !hasKey {
		if hasCert || hasKey {
			c.Refuse(fmt.Errorf("--%s and --%s go together: give both", certFlag, keyFlag))
		}
		return nil, nil
	}
	reload = func() (*tls.Certificate, error) {
		cert, err := textfile.ReadSmall(c.String(certFlag))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Source(certFlag), err)
		}
		key, err := textfile.ReadSmall(c.String(keyFlag))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Source(keyFlag), err)
		}
		loaded, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w; want a certificate and its own unencrypted key, in PEM", c.Source(certFlag), c.Source(keyFlag), err)
		}
		return &loaded, nil
	}
	certificate, err := reload()
	c.Refuse(err)
	return certificate, reload
}

// givenTLSFile returns one of the flags PREFIX-ca, PREFIX-cert and PREFIX-key that is given, or "".
func givenTLSFile(c *cli.Context, prefix string) string {
	for _, flag := range []string{prefix + "-ca", prefix + "-cert", prefix + "-key"} {
		if c.IsSet(flag) {
			return flag
		}
	}
	return ""
}

// readStoreTLS loads the files of --PREFIX-ca, --PREFIX-cert and --PREFIX-key.
func readStoreTLS(c *cli.Context, prefix string) *tls.Config {
	config := readClientTLS(c, prefix+"-ca")
	if certificate, _ := ReadCertificate(c, prefix); certificate != nil {
		config.Certificates = []tls.Certificate{*certificate}
	}
	return config
}

// readClientTLS trusts the authorities in the flag's file, or else the system's.
func readClientTLS(c *cli.Context, caFlag string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: cli.Read(c, caFlag, nil, loadAuthorities)}
}

func loadAuthorities(path string) (*x509.CertPool, error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, errors.New("the file holds no certificate: want PEM, which starts with -----BEGIN CERTIFICATE-----")
	}
	return pool, nil
}
