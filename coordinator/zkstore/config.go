package zkstore

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
)

const (
	defaultRoot  = "/snowflake"
	defaultPort  = "2181"
	maxServers   = 64
	maxRootBytes = 1024
)

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]{0,252}$`)

// Config says where the records live.
type Config struct {
	// Servers is "host:port,...", optionally followed by a "/chroot". The port defaults to 2181.
	Servers string
	// Root is the znode, under the chroot, that holds everything. The default is /snowflake.
	Root string
	// Auth is "user:password" for digest authentication, or "" for none. With it, others may only
	// read the znodes that the store creates, and code spaces not even that. A wrong password, or
	// none for a write to a protected cluster, gives an error that wraps coordinator.ErrIncompatible
	// until the store has written a worker record, and an ordinary error from then on.
	Auth string
	// TLS, unless nil, secures every connection. With no ServerName, each server's certificate must
	// name its host as Servers spells it.
	TLS *tls.Config
	// Log gets a warning if Auth is set and the cluster is open, and the comings and goings of
	// connections at debug level. The zero value is silent.
	Log zerolog.Logger
}

// parse returns the servers, sorted and in one spelling, and the root with the chroot before it:
// the client library knows no chroot.
func (c Config) parse() (servers []string, root string, err error) {
	if strings.Contains(c.Servers, "://") {
		return nil, "", errors.New("the ZooKeeper address is a URL: write host:port,... with no scheme")
	}
	if strings.Contains(c.Servers, "@") && !strings.Contains(strings.Split(c.Servers, "@")[0], "/") {
		return nil, "", errors.New("the ZooKeeper address has credentials in it: write host:port,... only")
	}
	list, chroot, _ := strings.Cut(c.Servers, "/")
	if strings.Count(list, ",") >= maxServers {
		return nil, "", fmt.Errorf("the ZooKeeper address lists more than %d servers", maxServers)
	}
	for text := range strings.SplitSeq(list, ",") {
		server, ok := parseServer(strings.TrimSpace(text))
		if !ok {
			return nil, "", fmt.Errorf("bad ZooKeeper server %.300q: write host:port, such as 127.0.0.1:2181 or [::1]:2181", text)
		}
		servers = append(servers, server)
	}
	slices.Sort(servers)

	if strings.Contains(chroot, ",") {
		return nil, "", fmt.Errorf("bad ZooKeeper chroot %.300q: write it once, after the last server", "/"+chroot)
	}
	for _, part := range []struct{ name, path string }{{"chroot", "/" + chroot}, {"root", cmp.Or(c.Root, defaultRoot)}} {
		if err := checkPath(part.path); err != nil {
			return nil, "", fmt.Errorf("bad ZooKeeper %s %.300q: %w", part.name, part.path, err)
		}
		root += strings.TrimSuffix(part.path, "/")
	}
	if root == "" || strings.HasPrefix(root+"/", "/zookeeper/") {
		return nil, "", fmt.Errorf("bad ZooKeeper root %q: it is ZooKeeper's own; choose one such as %s", cmp.Or(root, "/"), defaultRoot)
	}
	return slices.Compact(servers), root, nil
}

func parseServer(text string) (server string, ok bool) {
	if !strings.Contains(text, ":") || strings.HasSuffix(text, "]") {
		text += ":" + defaultPort
	}
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return "", false
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
	} else if host = strings.ToLower(host); !hostName.MatchString(host) {
		return "", false
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), true
}

// checkPath accepts an absolute znode path, with or without a final slash.
func checkPath(path string) error {
	switch {
	case len(path) > maxRootBytes:
		return fmt.Errorf("it is longer than %d bytes", maxRootBytes)
	case !strings.HasPrefix(path, "/"):
		return errors.New("it must start with /")
	case strings.ContainsFunc(path, forbiddenInPath):
		return errors.New("it has a character that ZooKeeper forbids")
	case strings.Contains(path, "//"), strings.Contains(path+"/", "/./"), strings.Contains(path+"/", "/../"):
		return errors.New(`no part of it may be empty, "." or ".."`)
	}
	return nil
}
