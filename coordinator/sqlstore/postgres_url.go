package sqlstore

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// pgx sends the parameters that it does not know to the server, which refuses those that are meant
// for libpq. So firn takes them out: it obeys some, and these two lists have the rest.
var (
	// ignoredParameters change nothing, as firn has its own timeouts and uses one primary.
	ignoredParameters = []string{
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
		"load_balance_hosts", "sslcompression", "gsslib", "gssdelegation", "client_encoding",
	}
	// unsupportedParameters ask for a protection or a mode that pgx lacks, unless they turn it off.
	unsupportedParameters = []string{
		"gssencmode", "requirepeer", "requiressl", "sslcrl", "sslcrldir", "sslkeylogfile", "replication",
		"scram_client_key", "scram_server_key", "oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope",
	}
	offValues = []string{"", "0", "off", "false", "no", "disable", "prefer"}

	tlsVersions = map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
)

func openPostgres(address *url.URL, tlsConfig *tls.Config) (*Store, error) {
	config, err := parsePostgres(address, tlsConfig != nil)
	if err != nil {
		return nil, err
	}
	connector := &postgresConnector{config: config, hosts: hostsOf(config)}
	if tlsConfig != nil {
		if err := setTLS(connector.hosts, tlsConfig); err != nil {
			return nil, err
		}
	}
	if err := takeLibpqParameters(config.RuntimeParams, connector.hosts); err != nil {
		return nil, err
	}
	public := url.URL{Scheme: "postgres", Path: "/" + config.Database}
	public.Host = strings.Join(slices.Compact(slices.Sorted(slices.Values(connector.hostNames()))), ",")
	// Another schema is another store.
	if schemas := config.RuntimeParams["search_path"]; schemas != "" {
		public.RawQuery = url.Values{"search_path": {schemas}}.Encode()
	}
	return serverStore(sql.OpenDB(connector), postgresDialect, public), nil
}

func parsePostgres(address *url.URL, hasTLSConfig bool) (*pgx.ConnConfig, error) {
	query := address.Query()
	if !isDatabaseName(cmp.Or(databaseOf(address), query.Get("dbname"), query.Get("service"))) {
		return nil, errNoDatabase
	}
	parameters := []string{strings.TrimSuffix(address.RawQuery, "&")}
	if query.Has("hostaddr") && !query.Has("host") && address.Hostname() == "" {
		parameters = append(parameters, "host="+url.QueryEscape(query.Get("hostaddr")))
	}
	if hasTLSConfig {
		err := cmp.Or(checkTLSParameter(address, "sslmode", "require", "verify-full"),
			checkTLSParameter(address, "sslrootcert"), checkTLSParameter(address, "sslcert"), checkTLSParameter(address, "sslkey"))
		if err != nil {
			return nil, err
		}
		parameters = append(parameters, "sslmode=verify-full") // leaves no way without TLS, whatever PGSSLMODE says
	}
	text := "postgres://"
	if address.User != nil {
		text += address.User.String() + "@"
	}
	config, err := pgx.ParseConfig(text + address.Host + address.EscapedPath() + "?" + strings.TrimPrefix(strings.Join(parameters, "&"), "&"))
	if err != nil {
		return nil, errors.New("check its port, its parameters (such as sslmode) and the files that they name, and the PG* environment variables")
	}
	if config.Database == "" {
		return nil, errNoDatabase
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	return config, nil
}

// postgresHost is one of the hosts that a URL lists.
type postgresHost struct {
	// ways differ only in TLS, and are tried in order: sslmode=prefer gives one with it and one without.
	ways []*pgconn.FallbackConfig
	// ip, unless empty, is used in place of the addresses that the host's name has.
	ip string
}

func (h *postgresHost) String() string {
	return net.JoinHostPort(h.ways[0].Host, strconv.Itoa(int(h.ways[0].Port)))
}

// hostsOf groups pgx's flat list of ways to connect by host.
func hostsOf(config *pgx.ConnConfig) []*postgresHost {
	hosts := []*postgresHost{{ways: []*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}}}
	for _, way := range config.Fallbacks {
		last := hosts[len(hosts)-1]
		if first := last.ways[0]; len(last.ways) == 1 && way.Host == first.Host && way.Port == first.Port && (way.TLSConfig == nil) != (first.TLSConfig == nil) {
			last.ways = append(last.ways, way)
		} else {
			hosts = append(hosts, &postgresHost{ways: []*pgconn.FallbackConfig{way}})
		}
	}
	return hosts
}

// setTLS replaces pgx's own TLS settings.
func setTLS(hosts []*postgresHost, config *tls.Config) error {
	for _, host := range hosts {
		for _, way := range host.ways {
			if way.TLSConfig == nil {
				return errors.New("PostgreSQL has no TLS on a Unix socket: name a host")
			}
			protocols := way.TLSConfig.NextProtos // which sslnegotiation=direct needs
			way.TLSConfig = config.Clone()
			way.TLSConfig.ServerName, way.TLSConfig.NextProtos = cmp.Or(config.ServerName, way.Host), protocols
		}
	}
	return nil
}

// takeLibpqParameters leaves only the parameters that are meant for the server.
func takeLibpqParameters(parameters map[string]string, hosts []*postgresHost) error {
	take := func(name string) string {
		defer delete(parameters, name)
		return parameters[name]
	}
	for _, name := range ignoredParameters {
		take(name)
	}
	for _, name := range unsupportedParameters {
		if !slices.Contains(offValues, take(name)) {
			return fmt.Errorf("firn's PostgreSQL driver cannot do what %s asks for", name)
		}
	}
	if name := take("fallback_application_name"); name != "" {
		parameters["application_name"] = cmp.Or(parameters["application_name"], name)
	}
	return cmp.Or(setIPs(hosts, take("hostaddr")), limitTLS(hosts, take("ssl_min_protocol_version"), take("ssl_max_protocol_version")))
}

func setIPs(hosts []*postgresHost, hostaddr string) error {
	if hostaddr == "" {
		return nil
	}
	ips := strings.Split(hostaddr, ",")
	for i, ip := range ips {
		if _, err := netip.ParseAddr(ip); (err != nil && ip != "") || len(ips) != len(hosts) {
			return errors.New("hostaddr must list one IP address for each host")
		}
		hosts[i].ip = ip
	}
	return nil
}

func limitTLS(hosts []*postgresHost, oldest, newest string) error {
	minVersion, minKnown := tlsVersions[strings.ToLower(oldest)]
	maxVersion, maxKnown := tlsVersions[strings.ToLower(newest)]
	if !minKnown || !maxKnown {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version take a version such as TLSv1.2 or TLSv1.3")
	}
	for _, host := range hosts {
		for _, way := range host.ways {
			if way.TLSConfig != nil {
				way.TLSConfig.MinVersion, way.TLSConfig.MaxVersion = cmp.Or(minVersion, way.TLSConfig.MinVersion), cmp.Or(maxVersion, way.TLSConfig.MaxVersion)
			}
		}
	}
	return nil
}
