package redisstore

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	defaultPort         = "6379"
	defaultSentinelPort = "26379"
	maxSentinels        = 16

	serverForm   = "redis://[user:password@]host[:port][/database]"
	sentinelForm = "redis+sentinel://[user:password@]host[:port],.../name[/database][?sentinel_password=...]"
)

// sentinelURL splits a URL around its list of hosts, which [url.Parse] refuses.
var sentinelURL = regexp.MustCompile(`^(rediss?\+sentinel://(?:[^/?#]*@)?)([^/?#]*)(.*)$`)

// target is what a URL says.
type target struct {
	// server has the credentials and the database, and Addr unless Sentinels tell it.
	server redis.Options
	useTLS bool
	// sentinels have Addr and the credentials. They know the primary by primaryName.
	sentinels   []*redis.Options
	primaryName string
	// address is the URL in one spelling, without credentials.
	address string
}

// parseURL quotes nothing in its errors: a password that is not percent-encoded can spill into any part.
func parseURL(text string) (*target, error) {
	t, form, parse := &target{useTLS: strings.HasPrefix(strings.ToLower(text), "rediss")}, serverForm, (*target).parseServer
	if sentinelURL.MatchString(text) {
		form, parse = sentinelForm, (*target).parseSentinels
	}
	if err := parse(t, text); err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w; write %s, with the password percent-encoded", err, form)
	}
	return t, nil
}

var errUnparsable = errors.New("it cannot be parsed")

func (t *target) parseServer(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return errUnparsable
	case u.Scheme != "redis" && u.Scheme != "rediss":
		return errors.New("its scheme is not redis, rediss, redis+sentinel or rediss+sentinel")
	case strings.ContainsAny(text, "?#"):
		return errors.New("it takes no parameters after ? or #")
	}
	if t.server.Addr, err = hostAndPort(u, defaultPort); err != nil {
		return err
	}
	err = t.setLogin(u.User, strings.TrimPrefix(u.Path, "/"))
	t.address = fmt.Sprintf("%s://%s/%d", u.Scheme, t.server.Addr, t.server.DB)
	return err
}

func (t *target) parseSentinels(text string) error {
	parts := sentinelURL.FindStringSubmatch(text)
	before, hosts, after := parts[1], parts[2], parts[3]
	u, err := url.Parse(before + "host" + after)
	if err != nil || strings.ContainsAny(after, "@#") {
		return errUnparsable
	}
	addrs, err := sentinelAddrs(hosts)
	if err != nil {
		return err
	}
	query, err := url.ParseQuery(u.RawQuery)
	for name := range query {
		if name != "sentinel_username" && name != "sentinel_password" {
			return errors.New("its only parameters are sentinel_username and sentinel_password")
		}
	}
	if err != nil {
		return errUnparsable
	}
	for _, addr := range addrs {
		t.sentinels = append(t.sentinels, &redis.Options{Addr: addr, Username: query.Get("sentinel_username"), Password: query.Get("sentinel_password")})
	}
	name, database, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if t.primaryName = name; name == "" || strings.ContainsAny(name, "&= ") {
		return errors.New("its path does not start with the name by which the Sentinels know the primary")
	}
	err = t.setLogin(u.User, database)
	t.address = fmt.Sprintf("%s://%s/%s/%d", u.Scheme, strings.Join(addrs, ","), url.PathEscape(name), t.server.DB)
	return err
}

func sentinelAddrs(hosts string) (addrs []string, _ error) {
	if strings.Count(hosts, ",") >= maxSentinels {
		return nil, fmt.Errorf("it lists more than %d Sentinels", maxSentinels)
	}
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("//" + host)
		if err != nil {
			return nil, errUnparsable
		}
		addr, err := hostAndPort(u, defaultSentinelPort)
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, addr)
	}
	slices.Sort(addrs)
	return slices.Compact(addrs), nil
}

func hostAndPort(u *url.URL, fallbackPort string) (string, error) {
	if u.Hostname() == "" {
		return "", errors.New("it has no host")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), fallbackPort), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("its port is not 1 to 65535")
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), strconv.FormatUint(port, 10)), nil
}

func (t *target) setLogin(user *url.Userinfo, database string) error {
	number, err := strconv.ParseUint(cmp.Or(database, "0"), 10, 31)
	if err != nil {
		return errors.New("its path does not end in a database number")
	}
	t.server.DB, t.server.Username = int(number), user.Username()
	t.server.Password, _ = user.Password()
	return nil
}
