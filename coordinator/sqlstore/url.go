package sqlstore

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	errMalformedURL = errors.New("want scheme://user:password@host:port/database, with punctuation in the password and in parameters percent-encoded")
	errNoDatabase   = errors.New("name one database after the host, as in host:port/firn, and put a ? before any parameters")

	// urlParts splits a URL into what comes before its hosts, the hosts, and the rest.
	urlParts    = regexp.MustCompile(`^([^:/?]+://(?:[^/?]*@)?)([^/?]*)(.*)$`)
	hostAndPort = regexp.MustCompile(`^(\[[^\[\]\s]+\]|[^\[\]\s:]*)(:\d*)?$`)
)

// parseURL is [url.Parse], but leaves Host as it is written. PostgreSQL's may be a list, or the
// percent-encoded folder of a socket, and url.Parse refuses both.
func parseURL(address string) (*url.URL, error) {
	parts := urlParts.FindStringSubmatch(address)
	if parts == nil {
		return nil, errMalformedURL
	}
	before, hosts, after := parts[1], parts[2], parts[3]
	// An @ past the host, or a #, shows that a password's punctuation has cut the URL in the wrong place.
	if strings.Contains(after, "@") || strings.Contains(address, "#") {
		return nil, errMalformedURL
	}
	for host := range strings.SplitSeq(hosts, ",") {
		if !hostAndPort.MatchString(host) {
			return nil, errMalformedURL
		}
	}
	parsed, err := url.Parse(before + "host" + after)
	if err == nil {
		_, err = url.ParseQuery(parsed.RawQuery)
	}
	if err != nil {
		return nil, errMalformedURL
	}
	parsed.Host = hosts
	return parsed, nil
}

// checkTLSParameter refuses a parameter that would overrule a TLS config, unless it has one of the values that agree.
func checkTLSParameter(address *url.URL, name string, agreeing ...string) error {
	for _, value := range address.Query()[name] {
		if !slices.Contains(agreeing, value) {
			return fmt.Errorf("TLS is set up apart from the URL, and checks the server's certificate and name: leave out the parameter %s", name)
		}
	}
	return nil
}

func databaseOf(address *url.URL) string { return strings.TrimPrefix(address.Path, "/") }

// isDatabaseName is false for what is more likely a parameter that lacks its ?, and may be a password.
func isDatabaseName(name string) bool { return name != "" && !strings.ContainsAny(name, "/&;=") }
