package flags

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/textfile"
	"github.com/firn-id/firn/pkg/client"
)

const (
	// DefaultAddress is where a node listens, and a client looks for it, unless told otherwise.
	DefaultAddress = "127.0.0.1:8080"
	// TokenVariable has no flag, since other users can see a command line.
	TokenVariable = "FIRN_TOKEN"
)

// Client declares the flags of a command that asks running nodes.
func Client() []cli.Flag {
	return []cli.Flag{
		cli.ListFlag("url", "http://"+DefaultAddress, "a node's `URL`"),
		cli.ValueFlag("token-file", "", "a `FILE` with a token's secret, in place of $"+TokenVariable),
		cli.ValueFlag("ca-file", "the system's", "a PEM `FILE` of the authorities to trust for https"),
	}
}

// ReadClient returns a client's config for the nodes that the flags name.
func ReadClient(c *cli.Context) client.Config {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: readClientTLS(c, "ca-file")}
	config := client.Config{URLs: []string{DefaultAddress}, Token: readToken(c), Transport: transport}
	if c.IsSet("url") {
		config.URLs = c.StringSlice("url")
	}
	for _, url := range config.URLs {
		if c.IsSet("ca-file") && !strings.HasPrefix(strings.ToLower(strings.TrimSpace(url)), "https://") {
			c.Refuse(errors.New("--ca-file is for https: start every --url with https://"))
		}
	}
	return config
}

func readToken(c *cli.Context) string {
	text := os.Getenv(TokenVariable)
	if c.IsSet("token-file") || text == "" {
		return cli.Read(c, "token-file", "", loadSecret)
	}
	secret, err := parseSecret(text)
	if err != nil {
		c.Refuse(fmt.Errorf("%s: %w", TokenVariable, err))
	}
	return secret
}

func loadSecret(path string) (string, error) {
	text, err := textfile.ReadSmall(path)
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

// NewClient returns a client for URLs from --url, or nil if one is wrong.
func NewClient(c *cli.Context, config client.Config) *client.Client {
	nodes, err := client.New(config)
	if err != nil {
		source := "--url"
		if variable := cli.VariableOf("url"); os.Getenv(variable) != "" {
			source += " or " + variable
		}
		c.Refuse(fmt.Errorf("%s: %w", source, err))
	}
	return nodes
}
