package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/client"
)

// tokenVariable has no flag, since other users can see a command line.
const tokenVariable = variablePrefix + "TOKEN"

func remoteFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("url", "http://"+defaultListen, "a node's `URL`"),
		valueFlag("token-file", "", "a `FILE` with a token's secret, in place of $"+tokenVariable),
		valueFlag("ca-file", "the system's", "a PEM `FILE` of the authorities to trust for https"),
	}
}

// remote returns a client's config for the nodes that the flags name.
func (r *flagReader) remote() client.Config {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: r.clientTLS("ca-file")}
	config := client.Config{URLs: []string{defaultListen}, Token: r.token(), Transport: transport}
	if r.IsSet("url") {
		config.URLs = r.StringSlice("url")
	}
	for _, url := range config.URLs {
		if r.IsSet("ca-file") && !strings.HasPrefix(strings.ToLower(strings.TrimSpace(url)), "https://") {
			r.refuse(errors.New("--ca-file is for https: start every --url with https://"))
		}
	}
	return config
}

func (r *flagReader) token() string {
	text := os.Getenv(tokenVariable)
	if r.IsSet("token-file") || text == "" {
		return read(r, "token-file", "", loadSecret)
	}
	secret, err := parseSecret(text)
	if err != nil {
		r.refuse(fmt.Errorf("%s: %w", tokenVariable, err))
	}
	return secret
}

func loadSecret(path string) (string, error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return "", err
	}
	return parseSecret(text)
}

var secretShape = regexp.MustCompile(`^[!-~]+$`)

func parseSecret(text string) (string, error) {
	if text = strings.TrimSpace(text); !secretShape.MatchString(text) {
		return "", errors.New("want only the secret that firn token new printed to stderr, not the line for the tokens file")
	}
	return text, nil
}

// client returns a client for URLs from --url, or nil if one is wrong.
func (r *flagReader) client(config client.Config) *client.Client {
	nodes, err := client.New(config)
	if err != nil {
		source := "--url"
		if variable := variableOf("url")[0]; os.Getenv(variable) != "" {
			source += " or " + variable
		}
		r.refuse(fmt.Errorf("%s: %w", source, err))
	}
	return nodes
}

// withAdvice adds the fix to a client's error, unless a node has explained itself.
func withAdvice(err error) error {
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w; give the secret in %s or --token-file", err, tokenVariable)
	case refused && refusal.Code != "":
		return err
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w: check the host in --url, and give its authority as --ca-file", err)
	case errors.Is(err, client.ErrBadAnswer), errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%w: check --url", err)
	}
	return fmt.Errorf("%w: start a node with firn serve, or give --url, with https:// for a node that has TLS", err)
}
