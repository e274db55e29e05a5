package daemon

import (
	"crypto/tls"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/server"
)

// credentials are what SIGHUP reads again. A node may have no tokens, and no certificate.
type credentials struct {
	tokens          *server.Tokens
	certificate     atomic.Pointer[tls.Certificate]
	loadCertificate func() (*tls.Certificate, error)
	log             zerolog.Logger
}

func (c *credentials) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.certificate.Load(), nil },
	}
}

// use only warns of a certificate that has expired, as the node's own clock may be what is wrong.
func (c *credentials) use(certificate *tls.Certificate) {
	c.certificate.Store(certificate)
	if expiry := certificate.Leaf.NotAfter; time.Now().After(expiry) {
		c.log.Warn().Time("expired", expiry).Msg("the certificate has expired: replace it, and send SIGHUP")
	}
}

// reloadAt reads the files again at each signal, for as long as the process lives.
func (c *credentials) reloadAt(signals <-chan os.Signal) {
	for range signals {
		if c.tokens == nil && c.loadCertificate == nil {
			c.log.Info().Msg("nothing to reload: SIGHUP is for --tokens-file and --tls-cert")
		}
		if c.tokens != nil {
			if err := c.tokens.Reload(); err != nil {
				c.log.Error().Err(err).Msg("cannot reload the tokens; keeping the old ones")
			} else {
				c.log.Info().Msg("reloaded the tokens")
			}
		}
		if c.loadCertificate != nil {
			if certificate, err := c.loadCertificate(); err != nil {
				c.log.Error().Err(err).Msg("cannot reload the certificate; keeping the old one")
				c.use(c.certificate.Load()) // repeats the warning if it has expired
			} else {
				c.use(certificate)
				c.log.Info().Time("expires", certificate.Leaf.NotAfter).Msg("reloaded the certificate")
			}
		}
	}
}
