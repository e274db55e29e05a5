package redisstore

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const defaultPort = "6379"

// parseURL returns the server and credentials, and the URL in one spelling without the latter.
// Its errors quote nothing: a password that is not percent-encoded can spill into any part.
func parseURL(text string) (options *redis.Options, address string, err error) {
	refuse := func(cause string) (*redis.Options, string, error) {
		return nil, "", fmt.Errorf("bad Redis URL: %s; write redis://[user:password@]host[:port][/database], with the password percent-encoded", cause)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return refuse("it cannot be parsed")
	case u.Scheme != "redis" && u.Scheme != "rediss":
		return refuse("its scheme is neither redis nor rediss")
	case u.Hostname() == "":
		return refuse("it has no host")
	case strings.ContainsAny(text, "?#"):
		return refuse("it takes no parameters after ? or #")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return refuse("its port is not 1 to 65535")
	}
	database, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(u.Path, "/"), "0"), 10, 31)
	if err != nil {
		return refuse("its path is not a database number")
	}
	host := strings.ToLower(u.Hostname())
	options = &redis.Options{Addr: net.JoinHostPort(host, strconv.FormatUint(port, 10)), DB: int(database), Username: u.User.Username()}
	options.Password, _ = u.User.Password()
	if u.Scheme == "rediss" {
		options.TLSConfig = &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	}
	return options, fmt.Sprintf("%s://%s/%d", u.Scheme, options.Addr, database), nil
}
