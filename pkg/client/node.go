package client

import (
	"errors"
	"net/url"
	"strings"
)

type node struct {
	origin string // scheme://host:port, which is all that an error may show
	prefix string // escaped, with no final slash
	user   *url.Userinfo
	breaker
}

// parseNode never quotes the text, which may hold a password.
func parseNode(text string) (*node, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	base, err := url.Parse(text)
	switch {
	case err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https"):
		return nil, errors.New("want a URL such as http://127.0.0.1:8080")
	case strings.ContainsAny(text, "?#") || strings.Contains(base.Path, "@"):
		// One of these in a password would make its first part pass for the host's port.
		return nil, errors.New("want a URL with no query or fragment, and with any / ? # in its password percent-encoded")
	}
	origin := url.URL{Scheme: base.Scheme, Host: base.Host}
	return &node{origin: origin.String(), prefix: strings.TrimRight(base.EscapedPath(), "/"), user: base.User}, nil
}
