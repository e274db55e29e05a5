package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/server"
)

func securityFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("tokens-file", "", "a `FILE` of lines from firn token new; requests then need a token"),
		valueFlag("tls-cert", "", "a PEM `FILE` with the certificate and its chain, to serve HTTPS"),
		valueFlag("tls-key", "", "a PEM `FILE` with the key of --tls-cert"),
		valueFlag("rate-limit", "none", "the `NUMBER` of requests a second for each token, or else each address"),
		valueFlag("code-miss-limit", "20", "the `NUMBER` of failed code look-ups a minute for each token or address, or none"),
	}
}

// credentials are what SIGHUP reads again. Either may be nil.
type credentials struct {
	tokens      *server.Tokens
	certificate *keyPair
}

// secure adds the security flags to the options.
func (r *flagReader) secure(options *server.Options) credentials {
	loaded := credentials{tokens: read(r, "tokens-file", nil, loadTokens), certificate: r.keyPair("tls")}
	options.Tokens = loaded.tokens
	if loaded.certificate != nil {
		options.TLS = loaded.certificate.serverConfig()
	}
	options.RateLimit = max(0, read(r, "rate-limit", noLimit, parseRate))
	options.CodeMissLimit = read(r, "code-miss-limit", 0, parseRate)
	return loaded
}

func loadTokens(path string) (*server.Tokens, error) {
	if _, err := parseText(path); err != nil {
		return nil, err
	}
	return server.LoadTokens(path)
}

const noLimit = -1

// ratePattern leaves out what else ParseFloat takes: NaN, Inf, hexadecimal and exponents.
var ratePattern = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,6})?$`)

// parseRate refuses 0, which some would mean as no limit and others as no requests.
func parseRate(text string) (float64, error) {
	if text == "none" {
		return noLimit, nil
	}
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || rate == 0 || !ratePattern.MatchString(text) {
		return 0, fmt.Errorf("%.40q is not a limit: want a number above 0 and below a billion, such as 100 or 0.5, or none", text)
	}
	return rate, nil
}

// reloadAt reads the files again at each signal, for as long as the process lives.
func (c credentials) reloadAt(signals <-chan os.Signal, log zerolog.Logger) {
	c.warnIfExpired(log)
	for range signals {
		if c.tokens == nil && c.certificate == nil {
			log.Info().Msg("nothing to reload: SIGHUP is for --tokens-file and --tls-cert")
		}
		if c.tokens != nil {
			if err := c.tokens.Reload(); err != nil {
				log.Error().Err(err).Msg("cannot reload the tokens; keeping the old ones")
			} else {
				log.Info().Msg("reloaded the tokens")
			}
		}
		if c.certificate != nil {
			if err := c.certificate.load(); err != nil {
				log.Error().Err(err).Msg("cannot reload the certificate; keeping the old one")
			} else {
				log.Info().Time("expires", c.certificate.expiry()).Msg("reloaded the certificate")
			}
			c.warnIfExpired(log)
		}
	}
}

// warnIfExpired does not stop the node, whose own clock may be what is wrong.
func (c credentials) warnIfExpired(log zerolog.Logger) {
	if c.certificate != nil && time.Now().After(c.certificate.expiry()) {
		log.Warn().Time("expired", c.certificate.expiry()).Msg("the certificate has expired: replace it, and send SIGHUP")
	}
}
