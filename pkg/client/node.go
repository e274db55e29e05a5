package client

import (
	"errors"
	"net/url"
	"strings"

	"github.com/firn-id/firn/pkg/errcode"
)

// node is one client's view of a firn node. Its breaker counts every failure of that client's calls.
type node struct {
	*endpoint
	breaker
}

// endpoint is what a client shares with those derived from it.
type endpoint struct {
	origin string // scheme://host:port, which is all that an error may show
	prefix string // escaped, with no final slash
	user   *url.Userinfo
	// reach counts only the failures in which the node gave no answer, whoever called.
	reach breaker
	// stores counts those in which it could not use a store. Only a probe clears it, since a node can
	// serve a counter from its buffer. It does not apply to IDs.
	stores breaker
	// stallChecks are those of the client for IDs, and of the clients that need a store.
	stallChecks struct{ ids, stores stallCheck }
}

// record notes what an attempt shows of the node. An error from firn itself is an answer.
func (e *endpoint) record(outcome error) {
	answer, ok := errors.AsType[*Error](outcome)
	if outcome == nil || ok && answer.Code != "" {
		e.reach.served()
	} else {
		e.reach.failed(outcome)
	}
	if ok && answer.Code == errcode.StoreUnavailable {
		e.stores.failed(outcome)
	}
}

// parseNode reads one of the config's URLs. Its errors never quote the text, which may hold a password.
func parseNode(text string) (*node, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	base, err := url.Parse(text)
	switch {
	case err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https"):
		return nil, errors.New("want a URL such as http://127.0.0.1:8080")
	case strings.ContainsAny(text, "?#") || strings.Contains(base.Path, "@"):
		// An unescaped / ? or # cuts a password short, and its first part would be shown as the port.
		return nil, errors.New("want a URL with no query or fragment, and with any / ? # in its password percent-encoded")
	}
	origin := url.URL{Scheme: base.Scheme, Host: base.Host}
	return &node{endpoint: &endpoint{origin: origin.String(), prefix: strings.TrimRight(base.EscapedPath(), "/"), user: base.User}}, nil
}
